"""A family, a dataset and an attention kind from a user's package work from a config and the commands."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import pcloud
from pcloud import InputError, core, registry
from pcloud.nn import Block
from pcloud.nn.attention import ATTENTIONS
from pcloud.shapes.datasets.generated import generate

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "plugin"
REGISTRIES = [core.FAMILIES, ATTENTIONS, *(family.datasets for family in core.FAMILIES.values())]


def rescan():
    """As a new process would."""
    registry._installed.cache_clear()
    for own in REGISTRIES:
        vars(own).pop("data", None)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages.

    It shares the test's patch: a second one would restore a path that holds the folder, and later tests'
    worker processes would find its plugins.
    """
    (folder := tmp_path / "site").mkdir()
    before = sys.path.copy()
    monkeypatch.syspath_prepend(folder)
    yield folder
    monkeypatch.undo()
    rescan()
    assert sys.path == before


def register(site, group, name, target):
    (folder := site / f"{name}-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    rescan()


def test_the_example_adds_a_dataset_and_an_attention_kind_with_an_option(site, command):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={site}"]
    subprocess.run(build, cwd=EXAMPLE, check=True, capture_output=True)
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    rescan()
    Path("data").mkdir()
    for split in ("train", "test"):
        shapes = generate(split).select(np.arange(16))
        np.savez(
            f"data/shapes-{split}.npz", points=shapes.sources, labels=shapes.labels, classes=shapes.classes
        )

    described = json.loads(command("info", "data", "--json").out)
    assert (described["name"], described["shapes"]) == ("shape-arrays", {"train": 16, "test": 16})
    train = ["train", f"--config={EXAMPLE / 'cosine.yaml'}", "--data.root=data", "--trainer.max_epochs=1"]
    command(*train, "--out=run")
    assert pcloud.load("run").network.blocks[0].attention.temperature == 0.2
    assert "16 test shapes of shape-arrays" in command("eval", "score", "run", "--data.root=data").out
    other = "--model.network.attention_options"
    assert (
        "other model.network.attention_options"
        in command(*train, "--out=run", f"{other}.temperature=1", status=2).err
    )
    assert "takes temperature" in command(*train, f"{other}.heat=2", status=2).err
    assert "shapes-train.npz" in command(*train, "--data.root=run", status=2).err

    sys.path.remove(str(site))
    rescan()
    with pytest.raises(InputError, match=r"'cosine'.*install the plugin"):
        pcloud.load("run")


def test_a_family_gets_every_command(site, command, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "plugins")
    register(site, "pcloud.families", "sizes", "sizes:FAMILY")
    command("train", f"--config={ROOT / 'tests/plugins/sizes.yaml'}", "--data.geometry.power=1", "--out=run")
    command("train", "--init=run", "--model.rate=0", "--trainer.max_epochs=1")
    assert json.loads(command("info", "runs/sizes", "--json").out)["power"] == 1

    np.save("ball.npy", core.Source("spheres").open("test")[0][0])
    (answer,) = json.loads(command("predict", "runs/sizes", "ball.npy", "--diameter", "--json").out)[
        "results"
    ]
    assert answer["size"] == pytest.approx(2 * np.linalg.norm(np.load("ball.npy")[0]), rel=0.05)
    assert "Radii of spheres" in command("eval", "fit", "run").out
    command("eval", "fit", "run", "--limit=0", status=1)
    assert "<h2>Fit</h2>" in Path("run/report.html").read_text()
    assert "use eval fit or" in command("eval", "score", "run", status=2).err
    assert "for models of sizes" in command("predict", "modelnet40", "ball.npy", "--diameter", status=2).err


def test_an_option_that_is_not_given_keeps_its_default(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setitem(ATTENTIONS, "cosine", "pcloud_example:CosineAttention")
    assert Block(8, 2, "none", "cosine").attention.temperature == 0.1
    with pytest.raises(InputError, match="'top_k', but KmipAttention takes none"):
        Block(8, 2, "none", "kmip", attention_options={"top_k": 3})


def test_a_plugin_that_does_not_load_is_named_and_none_replaces_a_part_of_pcloud(site):
    register(site, "pcloud.attentions", "broken", "no_such_module:Kind")
    register(site, "pcloud.attentions", "softmax", "no_such_module:Kind")
    assert ATTENTIONS["softmax"].__name__ == "SoftmaxAttention"
    with pytest.raises(InputError, match="broken is registered as no_such_module:Kind"):
        Block(8, 2, "none", "broken")


def test_an_unknown_dataset_is_no_family_by_default(command):
    refusal = command("train", "--config=demo", "--data.name=episode", status=2).err
    assert all(name in refusal for name in ("'episode'", "episodes", "modelnet40", "s3dis", "graphs"))


@pytest.mark.parametrize("name", core.FAMILIES)
def test_every_import_string_leads_somewhere(name):
    family = core.FAMILIES[name]
    records = [*family.architectures.values(), *family.datasets.values(), *family.checks.values()]
    parts = [*vars(family).values(), *(part for record in records for part in record)]
    strings = [part for part in parts if isinstance(part, str) and part.startswith("pcloud.")]
    assert family.name == name and len(strings) > 5 and all(map(callable, map(registry.resolve, strings)))
    for stored, architecture in family.architectures.items():
        assert registry.resolve(architecture.network).architecture == stored
        hints = registry.resolve(architecture.predictor).__annotations__
        assert issubclass(registry.resolve(architecture.network), hints["network"]) and "geometry" in hints


def test_help_imports_no_torch_and_prediction_no_other_family():
    script = """
import contextlib, sys, numpy
from pcloud.cli import main
for words in (["predict"], ["eval", "score"], ["eval", "rollout"], ["plan"], ["info"]):
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
assert "torch" not in sys.modules
numpy.save("a.npy", numpy.random.rand(50, 3))
assert main(["predict", "modelnet40", "a.npy"]) == 0
assert not {"lightning", "mujoco", "matplotlib", "pcloud.scenes.model"} & {*sys.modules}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_plugins_dataset_neither_takes_a_name_nor_spoils_other_files(site, command):
    register(site, "pcloud.datasets.scenes", "modelnet40", "no_such_module:DATA")
    register(site, "pcloud.datasets.scenes", "broken", "no_such_module:DATA")
    assert core.Source("modelnet40").dataset is pcloud.shapes.FAMILY.datasets["modelnet40"]
    np.save("a.npy", np.eye(3))
    assert json.loads(command("info", "a.npy", "--json").out)["points"] == 3
