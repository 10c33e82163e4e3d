"""The README and the tutorials run as they are written, and do what they say."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio

import pcloud
from pcloud.cli import train
from pcloud.samples import survey
from tests.support import TINY

ROOT = Path(__file__).parents[1]


@pytest.fixture
def follow(command):
    """Run a page's commands and Python in order. Gives what was printed, and the Python's variables."""

    def run(page):
        printed = ""
        variables = {}
        for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
            if language == "python":
                exec(code, variables)
            for line in re.findall(r"(?m)^pcloud (.+)", code):
                words = shlex.split(line, comments=True)
                globbed = (sorted(Path().glob(word)) if "*" in word else [word] for word in words)
                printed += "".join(command(*(word for own in globbed for word in own)))
        return printed, variables

    return run


def test_the_readme(follow, monkeypatch):
    run = train.run  # with a smaller network; make demo trains the real one
    monkeypatch.setattr(
        train, "run", lambda arguments: run([*arguments, *TINY[2:], "--trainer.max_epochs=1"])
    )
    printed, _ = follow("README.md")
    page = Path("runs/demo/report.html").read_text(encoding="utf-8")
    assert "calls it: chair" in page and "A survey, classified" in page and "data:image/gif" in page
    assert "Test score" in page and "chair_seat" in printed and Path("try/parts.png").exists()


def test_a_scan_to_labels(follow):
    printed, variables = follow("docs/tutorials/scan.md")
    assert re.search(r"chair.ply +chair +[78]\d\.\d%", printed) and "5 stray" in printed
    assert (pcloud.read("labelled.ply").fields["label"][-5:] == -1).all()
    assert variables["seat_height"] == pytest.approx(0.46, abs=0.015)


def test_a_survey_to_a_terrain_model(follow):
    _, variables = follow("docs/tutorials/survey.md")
    assert abs(variables["error"]) < 0.1
    with rasterio.open("dtm.tif") as dtm:
        places = np.stack(dtm.xy(*np.indices(dtm.shape).reshape(2, -1)), axis=1) - survey.CORNER[:2]
        errors = dtm.read(1, masked=True).ravel() - survey.CORNER[2] - survey.terrain(places)
        assert dtm.crs.to_string() == survey.SYSTEM
    assert errors.count() >= survey.SIDE**2 and abs(errors).mean() < 0.05


def test_a_robot_log_to_a_plan(follow):
    printed, variables = follow("docs/tutorials/robot.md")
    before, after = (
        json.loads(Path(folder, "rollout.json").read_text())["moved_error"]["model"]["last_step"]
        for folder in ("reports/tabletop", "runs/gantry")
    )
    assert after < 0.7 * before
    assert "touch rule" in printed and Path("runs/gantry/plan.gif").exists()
    shifts = variables["shifts"]
    assert shifts.shape[1] == 3 and shifts[-1, 0] > 0  # it ends by pushing towards the goal


def test_a_sample_never_replaces_files(command):
    command("sample", "scan")
    assert "name a new or empty folder" in command("sample", "survey", "-o", "scan", status=2).err
    assert [path.name for path in Path("scan").iterdir()] == ["chair.ply"]
