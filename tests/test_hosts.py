"""Inside other programs, and on other machines."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib import font_manager

import pcloud
from pcloud.cli.training_config import parse
from pcloud.core.report import fonts
from pcloud.core.report.figures import picture
from pcloud.ops.kernels import gpu
from tests.support import TASKS, TINY, assert_same_weights, blob, write_task_data


def python(script, **environment):
    Path("script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return done


def answers(name, filmed):
    model = pcloud.load(name)
    if name == "tabletop-visual":
        return model.rollout(filmed[14:16], filmed.robot[16:17]).depths
    if name == "rope":
        past = np.linspace(0, 1, 13)[:, None] + np.linspace(0, 0.01, model.history)[:, None, None] + [0, 0, 0]
        kinds = np.array([2, *[0] * 11, 2])
        return model.rollout(past, kinds, past[-1:, kinds == 2])
    return model.predict(blob(300)).scores


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["modelnet40-invariant", "shapenetpart", "airborne", "rope", "tabletop-visual"]
)
def test_a_callers_autocast_and_default_type_change_nothing(name, filmed):
    wanted = answers(name, filmed)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            found = answers(name, filmed)
            assert torch.get_default_dtype() == torch.float64 and torch.is_autocast_enabled("cpu")
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(found, wanted)


FORKS = """
import multiprocessing, os, signal, numpy, torch, pcloud

def work(_):
    signal.alarm(60)
    return model.predict(pcloud.read("a.laz").points[:2000]).name

torch.set_num_threads(2)
pcloud.write("a.laz", pcloud.PointCloud(numpy.random.default_rng(0).random((120_000, 3))))
model = pcloud.load("modelnet40")
torch.ones(2000, 2000).exp()
label = work(0)
if (child := os.fork()) == 0:
    os._exit(work(0) != label)
assert os.waitpid(child, 0)[1] == 0
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0]).get(70) == [label]
print(torch.get_num_threads())
"""


def test_reading_and_predicting_after_a_fork():
    assert python(FORKS).stdout == "2\n"


SPAWNING = """
import json, multiprocessing, pathlib
if __name__ == "__main__":
    from pcloud.cli import main, train
    multiprocessing.set_forkserver_preload(["pcloud.cli.train"])
    train.draw_curves = lambda *arguments: None
    for name, arguments in json.loads(pathlib.Path("tasks.json").read_text()).items():
        # Python 3.14's server hands its workers the same pickles, and imports only once.
        multiprocessing.set_start_method("spawn" if name == "scenes" else "forkserver", force=True)
        for workers in (0, 1):
            assert main([*arguments, f"--data.workers={workers}", f"--out={name}{workers}"]) == 0
"""


def test_every_family_trains_with_spawned_workers(tmp_path, filmed):
    write_task_data(tmp_path, filmed)
    short = ["--trainer.max_epochs=1", "--trainer.limit_val_batches=0"]
    tasks = {name: [*own, *short] for name, own in TASKS.items() if name != "parts"}
    Path("tasks.json").write_text(json.dumps(tasks))
    python(SPAWNING, OMP_NUM_THREADS="1")
    for name in tasks:
        assert_same_weights(f"{name}0", f"{name}1")


READ_ONLY = """
import numba.core.caching, torch

def refuse(locator):
    raise PermissionError

numba.core.caching._CacheLocator.ensure_cache_path = refuse
from pcloud import ops
print(ops.farthest_points(torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0]]), 2).tolist())
"""


def test_kernels_need_no_cache_folder():
    done = python(READ_ONLY)
    assert done.stdout == "[2, 0]\n" and done.stderr.count("set NUMBA_CACHE_DIR") == 1


def test_triton_gives_way_without_a_compiler_or_on_request(monkeypatch):
    pytest.importorskip("triton")
    on_card = SimpleNamespace(is_cuda=True)
    monkeypatch.setattr(
        "triton.runtime.driver", SimpleNamespace(active=SimpleNamespace(get_current_target=str))
    )
    monkeypatch.setattr(gpu, "_works", gpu._works.__wrapped__)
    monkeypatch.setenv("CC", sys.executable)
    assert gpu.serves(on_card)
    with monkeypatch.context() as patch:
        patch.setenv("PCLOUD_TRITON", "0")
        assert not gpu.serves(on_card)
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(UserWarning, match="no C compiler.*plain torch"):
        assert not gpu.serves(on_card)


def test_a_mac_trains_on_its_cpu_unless_asked(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("lightning.pytorch.accelerators.MPSAccelerator.is_available", lambda: True)
    assert parse(TINY[1:])[0].trainer.strategy.root_device.type == "cpu"


def test_e57_says_what_it_needs(monkeypatch):
    Path("a.e57").write_bytes(b"ASTM-E57")
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(pcloud.InputError, match="unsupported without pye57"):
        pcloud.read("a.e57")


@pytest.mark.filterwarnings("error:Glyph")
def test_names_get_a_font_that_has_them_or_else_their_codes(monkeypatch):
    other = font_manager.findfont("STIXGeneral")
    monkeypatch.setattr(fonts, "_installed", lambda: {"STIXGeneral": other})
    monkeypatch.setattr(fonts, "_family", fonts._family.__wrapped__)
    with pytest.warns(UserWarning, match="no installed font"), picture(Path("a.png"), 3, 3) as figure:
        axes = figure.subplots()
        axes.set_xticks([0, 1, 2, 3], ["стул", "\u306e", "椅", "caf\udce9"])
    labels = axes.get_xticklabels()
    assert [label.get_text() for label in labels] == ["стул", "\u306e", "\\u6905", "caf\\udce9"]
    assert "STIXGeneral" in labels[1].get_fontfamily()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_class_folders_in_any_script_or_encoding_reach_the_report(command):
    for place, name in enumerate(["椅子", "стол", os.fsdecode(b"caf\xe9")]):
        for item in range(4):
            pcloud.write(f"data/{name}/{item}.ply", pcloud.PointCloud(blob(64, 9 * place + item)))
    command(*TINY, "--data.name=class-folders", "--data.root=data", "--trainer.max_epochs=1", "--out=run")
    assert "Glyph" not in command("eval", "score", "run", "--data.root=data").err
    assert "椅子" in Path("run/report.html").read_text(encoding="utf-8")
    command("predict", "run", "data", "-o", "answers.csv", "--picture", "answers.png")
    assert Path("answers.png").exists() and len(Path("answers.csv").read_bytes().splitlines()) == 13
