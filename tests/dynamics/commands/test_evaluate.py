import json
from pathlib import Path

import numpy as np
import pytest
import torch

from pcloud.core.model_file import ModelFile
from pcloud.dynamics.geometry import Motion, ParticleSettings
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
from pcloud.io.episodes import Episode, write_episodes
from tests.support import CUBE

ROLLOUT = ("eval", "rollout", "model.safetensors", "--data.root", "slides")


def save_model(push=0.0, **motion):
    settings = InterlacerSettings(local="unmasked", width=16, depth=1)
    network = Interlacer(settings, ParticleSettings(history=3), Motion(dimensions=2, dt=0.1, **motion))
    torch.nn.init.constant_(network.output.bias[:3], push)
    training = {"config": {"data": {"name": "episodes", "start": 0, "horizon": 3}}}
    ModelFile(network, {}, training).save(Path("model.safetensors"))


def sliding(frames, speed, dt=0.1):
    points = np.random.default_rng(0).random((12, 2))
    return Episode(points + speed * np.arange(frames)[:, None, None] * [1, 0], [2] + [0] * 11, dt=dt)


@pytest.fixture(autouse=True)
def _files(_in_a_scratch_folder):
    save_model()
    write_episodes("slides/test.h5", [sliding(8, 0.0), sliding(4, 0.1), sliding(8, 0.1)])


def test_json_and_files_with_the_models_own_horizon(command):
    found = json.loads(command(*ROLLOUT, "--json").out)
    assert (found["start"], found["steps"], found["episodes"], found["too_short"]) == (2, 3, 2, ["00001"])
    assert found["particles"] == {"free": 22, "moved": 11, "still": 11}
    assert found["moved_error"]["nothing_moves"]["curve"] == pytest.approx([0.1, 0.2, 0.3])
    assert found["shown"] == "00002"
    assert (Path(found["files"]["frames"]) / "prediction-00005.vtp").is_file()
    page = Path(found["report"]).read_text()
    assert "data:image/gif" in page and "data:image/png" in page and "nothing moves 0.3," in page


def test_table_for_a_split_that_is_shorter_than_the_horizon(command):
    write_episodes("slides/valid.h5", [sliding(5, 0.1), sliding(4, 0.1)])
    printed = command(*ROLLOUT, "--split", "validation", "--moved", 5, "--out", "out")
    rows = [" ".join(line.split()) for line in printed.out.splitlines()]
    assert "error, moved 0 last step none none none none none" in rows
    assert "Left out: 1 episode of fewer than 5 frames." in rows
    assert "No particle moved by 5" in printed.out and "nothing moves 0.2," in printed.out
    assert "Taking 2 steps" in printed.err and Path("out/rollout-valid.gif").is_file()


def test_a_diverging_model_fails_and_leaves_no_older_animation(command):
    Path("rollout.gif").touch()
    save_model(push=1e4, speed=1e36, acceleration=1e36)
    printed = command(*ROLLOUT, status=1)
    assert "Episode 00002 diverged" in printed.out and "at step 1" in printed.out
    assert "DIVERGED in 2" in Path("report.html").read_text()
    assert not Path("rollout.gif").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("eval", "score", "model.safetensors"), "use eval rollout"),
        (("eval", "invariance", "model.safetensors"), "use eval rollout"),
        (("predict", "model.safetensors", "cube.off"), "use pcloud eval rollout"),
        (("eval", "rollout", "modelnet40"), "use eval score"),
        (ROLLOUT[:3], "point --data.root"),
        ((*ROLLOUT, "--data.geometry.table", 0), "is for models of video"),
        ((*ROLLOUT, "--steps", 6), "need 9 frames"),
        ((*ROLLOUT, "--start", 7), "need 9 frames"),
        ((*ROLLOUT, "--start", -1), "--start: must be"),
        ((*ROLLOUT, "--show", "00001"), "one of 00000, 00002"),
        ((*ROLLOUT, "--split", "train"), "train.h5, episode 00000: the frames are 0.5 s apart"),
    ],
)
def test_refusals(command, arguments, message):
    Path("cube.off").write_text(CUBE)
    write_episodes("slides/train.h5", [sliding(8, 0.1, dt=0.5)])
    printed = command(*arguments, status=2)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out


def test_info_describes_a_dynamics_model(command):
    found = json.loads(command("info", "model.safetensors", "--json").out)
    expected = {"task": "dynamics", "local": "unmasked", "dimensions": 2, "dt": 0.1, "history": 3}
    assert expected.items() <= found.items() and "classes" not in found
