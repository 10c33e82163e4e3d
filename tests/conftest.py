import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from pcloud.cli import main
from tests.support import TINY, TINY_PARTS, TINY_SCENES

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported, which Lightning does

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection():
    gc.disable()  # what is imported stays, and is searched for garbage neither now nor later


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PCLOUD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """The folder with modelnet40/, shapenetpart/, formats/ and so on, which is not part of the repository."""
    root = Path(os.environ.get("PCLOUD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (root / "modelnet40").is_dir():
        pytest.skip("needs the real datasets; set PCLOUD_TEST_DATA to their folder")
    return root


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, _private_cache):
    """The folder of a finished run of a very small invariant model."""
    folder = tmp_path_factory.mktemp("run")
    assert main([*TINY, f"--out={folder}"]) == 0
    return folder


@pytest.fixture(scope="session")
def segmenter_run(tmp_path_factory, _private_cache):
    """The same for a segmenter of generated chairs, lamps and tables."""
    folder = tmp_path_factory.mktemp("parts")
    assert main([*TINY_PARTS, f"--out={folder}"]) == 0
    return folder


@pytest.fixture(scope="session")
def scene_run(tmp_path_factory, _private_cache):
    """The same for a segmenter of generated outdoor scenes, one of which is held out for validation."""
    folder = tmp_path_factory.mktemp("scenes")
    assert main([*TINY_SCENES, f"--out={folder}"]) == 0
    return folder


@pytest.fixture(scope="session")
def filmed():
    """An unseen episode from two cameras. Both grippers move objects between frames 12 and 22."""
    from pcloud.sim import Simulation

    return Simulation("valid", particles=4096, cameras=2).video(0)


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    """The folder of an untrained GPT-2 of two layers, whose tokens are the language example's words."""
    pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    from examples.graph_language.task import ANIMALS, COLOURS

    folder, words = tmp_path_factory.mktemp("gpt2"), ["?", "Links", ":", ",", *ANIMALS, *COLOURS]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"vocab_size": len(words), "n_positions": 64, "n_embd": 16, "n_layer": 2, "n_head": 2}
    GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run a command, check its exit code, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        found, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
