import json
from pathlib import Path

import pytest
from PIL import Image

from pcloud.core.model_file import ModelFile
from pcloud.dynamics.geometry import Motion
from pcloud.sim import SCENES
from pcloud.video.geometry import RgbdSettings
from pcloud.video.model.network import VisualNetwork, VisualSettings


def test_the_shipped_model_pushes_a_thing_to_its_goal(command):
    result = json.loads(command("plan", "tabletop", "--trials", 1, "--seed", 3, "--json").out)
    assert result["start_distances"][0] >= 0.1 and result["distances"][0] <= 0.03
    assert (result["success_rate"], result["success_rate_random"]) == (1, 0)
    assert "success_rate_untrained" not in result and result["frames"][0] < 120
    assert 0 < result["replanning_seconds"]["median"] <= result["replanning_seconds"]["largest"]
    with Image.open(result["animation"]) as animation:
        assert animation.n_frames > 10


def test_a_visual_model_plans_from_cameras_beside_all_baselines(command):
    settings = VisualSettings(local="unmasked", width=16, depth=1, encoder=(4,))
    network = VisualNetwork(settings, RgbdSettings(), Motion(speed=0.005, gap=0.02, dt=0.1))
    ModelFile(network, {}, {}).save(Path("eyes.safetensors"))
    printed = command("plan", "eyes.safetensors", "--trials", 1, "--frames", 1, "--baselines", "-o", "here")
    assert printed.out.count(" 0% ") == 5 and "untrained" in printed.out and Path("here/plan.gif").is_file()
    assert "took 0.00 s" not in printed.out  # the object was seen, or nothing would have been planned


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["modelnet40"], "needs a model of dynamics"),
        (["rope"], "not a model of the tabletop"),
        (["tabletop", "--seed", "-1"], "--seed: must be"),
        (["tabletop", "--out", __file__], "this is a file"),
    ],
)
def test_refusals(command, arguments, message):
    assert message in command("plan", *arguments, status=2).err


@pytest.mark.parametrize(
    ("arguments", "helped"),
    [
        (["tabletop", "--task=pose"], lambda result: result["distances"][0] < 0.07),
        (["tabletop", "--scene", SCENES / "rod.xml"], lambda result: result["degrees"][0] < 40),
        (["sand", "--frames=36"], lambda result: result["inside"][0] > 0.1),
        (["pusht"], lambda result: result["overlap"][0] > 0.1),
    ],
)
def test_a_task_is_run_beside_its_baselines(command, arguments, helped):
    result = json.loads(command("plan", "--trials=1", "--frames=24", *arguments, "--json").out)
    assert result["task"] in ("pose", arguments[0])
    assert helped(result)
    for baseline in ("_touch", "_script"):
        assert result["frames" + baseline][0] >= 24 and result["success_rate" + baseline] == 0
    assert Image.open(result["animation"]).n_frames > 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pusht", "--task=pose"], "not a model of the tabletop"),
        (["tabletop", "--task=sand"], "at 20 Hz"),
        (["tabletop-visual", "--task=pose"], "reads videos"),
        (["tabletop", "--object=box"], "are for --scene"),
        (["tabletop", "--scene", SCENES / "rod.xml", "--object=cup"], "choose among box"),
        (["tabletop", "--scene", SCENES / "arm.xml"], "needs a loose body"),
    ],
)
def test_a_task_that_does_not_fit_is_refused(command, arguments, message):
    assert message in command("plan", *arguments, status=2).err
