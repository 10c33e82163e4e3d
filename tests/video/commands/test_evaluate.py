import json
from pathlib import Path

import numpy as np
import pytest

from pcloud.core.model_file import ModelFile
from pcloud.dynamics.geometry import Motion
from pcloud.errors import DivergenceError
from pcloud.io.rgbd import Video, write_video
from pcloud.video.geometry import RgbdSettings
from pcloud.video.model.network import VisualNetwork, VisualSettings
from pcloud.video.predictor import VisualDynamicsModel

ROLLOUT = ("eval", "rollout", "model.safetensors", "--data.root", "pushes")
FRAMES, SIZE = 5, 24


def push(speed):
    """From 0.5 m above a table, where a pixel is 1 cm wide: a robot's block pushes a red one."""
    colors = np.full((FRAMES, 1, SIZE, SIZE, 3), 170, np.uint8)
    depths, kinds = np.full(colors.shape[:-1], 0.5), np.ones(colors.shape[:-1], np.uint8)
    robot = []
    for frame in range(FRAMES):
        left = 2 + speed * frame
        for column, color, kind in ((left, (40, 40, 40), 2), (left + 6, (220, 30, 30), 0)):
            block = np.s_[frame, 0, 10:14, column : column + 4]
            colors[block], depths[block], kinds[block] = color, 0.46, kind
        rows, columns = np.nonzero(kinds[frame, 0] == 2)
        robot.append(np.column_stack([(columns - 12) * 0.46 / 50, (12 - rows) * 0.46 / 50, [0.04] * 16]))
    pose = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0.5], [0, 0, 0, 1.0]]
    return Video(colors, depths, [[[50.0, 0, 12], [0, 50, 12], [0, 0, 1]]], [pose], robot, kinds, 0.1)


@pytest.fixture(autouse=True)
def _files(_in_a_scratch_folder):
    settings = VisualSettings(local="unmasked", width=16, depth=1, encoder=(4,))
    network = VisualNetwork(settings, RgbdSettings(), Motion(dimensions=3, dt=0.1))
    ModelFile(network, {}, {"config": {"data": {"start": 2, "horizon": 2}}}).save(Path("model.safetensors"))
    for row, speed in enumerate((1, 2, 0)):
        write_video(f"pushes/test/{row:05d}", push(speed))


def test_json_pictures_and_report(command):
    found = json.loads(command(*ROLLOUT, "--episodes", 2, "--json").out)
    assert (found["start"], found["steps"], found["episodes"], found["shown"]) == (2, 2, 2, "00001")
    assert (found["dataset"], found["split"]) == ("pushes", "test")
    error = np.mean(np.square([50, 140, 140])) / 255**2  # red against the table
    assert found["changed_psnr_frozen"] == pytest.approx(-10 * np.log10(error))
    assert found["ssim_frozen"] < found["ssim_robot_only"] and found["ssim_other_actions"] < found["ssim"]
    assert list(found["files"]) == ["curves", "animation", "viewpoint"]
    page = Path(found["report"]).read_text()
    assert page.count("data:image/gif") == 2 and f"{found['changed_psnr']:.2f} dB" in page


def test_recordings_shorter_than_the_model_s_start_are_scored(command):
    write_video("short/only", push(1)[:3])
    printed = command(*ROLLOUT[:4], "short", "--json")
    assert json.loads(printed.out)["start"] == 1 and "Starting from frame 1" in printed.err


def test_a_diverging_model_fails_and_leaves_no_older_animation(command, monkeypatch):
    def diverge(*arguments, **options):
        raise DivergenceError("the rollout is no longer finite at step 1")

    monkeypatch.setattr(VisualDynamicsModel, "rollout", diverge)
    Path("rollout-view.gif").touch()
    printed = command(*ROLLOUT[:4], "pushes/test/00002", status=1).out
    assert "DIVERGED in 1" in printed and "of 00002 (all)" in printed and "needs a second video" in printed
    assert not list(Path().glob("*.gif"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("eval", "score", "model.safetensors"), "use eval rollout"),
        (("eval", "invariance", "model.safetensors"), "use eval rollout"),
        (ROLLOUT[:3], "point --data.root"),
        ((*ROLLOUT, "--moved", 0.01), "--moved is for models of dynamics"),
        ((*ROLLOUT, "--data.up", "z"), "--data.up is for models of dynamics"),
        ((*ROLLOUT, "--data.geometry.within", 0.001), "no pixel lies within 0.001 m"),
        ((*ROLLOUT, "--steps", 3), "need 6 frames"),
        ((*ROLLOUT, "--show", "00002", "--episodes", 2), "one of 00000, 00001"),
    ],
)
def test_refusals(command, arguments, message):
    printed = command(*arguments, status=2)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
