import json
from pathlib import Path

import numpy as np
import pytest

from pcloud.shapes.datasets.generated import generate, generate_parts
from pcloud.shapes.scoring.robustness import CONDITIONS, spoiled

SPHERE = generate("test").select(np.array([5]))


def test_each_condition_does_what_it_says():
    clean, found = (
        spoiled(SPHERE, "clean").sources[0],
        {name: spoiled(SPHERE, name).sources[0] for name in CONDITIONS},
    )
    radii = {name: np.linalg.norm(points, axis=1) for name, points in found.items()}
    assert radii["clean"].max() == pytest.approx(1)
    np.testing.assert_allclose(found["heading"][:, 2], clean[:, 2], atol=1e-12)
    assert np.abs(found["heading"] - clean).max() > 0.1
    assert 0.25 < len(found["view"]) / len(clean) < 0.6 and found["view"][:, 2].mean() > 0.05
    assert (found["noise"] - clean).std() == pytest.approx(0.02, rel=0.1)
    assert len(found["strays"]) == len(clean) + 10 and 1 < radii["strays"].max() < 2
    assert (radii["far_strays"] > 3).sum() == 10 and (radii["zero_rows"] == 0).sum() == 400
    assert (found["floor"][:, 2] == clean[:, 2].min()).sum() == 257 and len(found["sparse"]) == 256


def test_parts_follow_their_points():
    shapes = generate_parts("test").select(np.array([0]))
    clean, seen, floored = (spoiled(shapes, name) for name in ("clean", "view", "floor"))
    rows = [np.flatnonzero((clean.sources[0] == point).all(1))[0] for point in seen.sources[0]]
    np.testing.assert_array_equal(seen.parts[0], clean.parts[0][rows])
    assert (floored.parts[0][-256:] == -1).all()


def test_the_command_prints_and_plots(tiny_run, segmenter_run, command):
    arguments = ["eval", "robustness", tiny_run, "-o", "report"]
    figures = json.loads(command(*arguments, "--conditions=clean,far_strays", "--json").out)["conditions"]
    score = json.loads(command("eval", "score", tiny_run, "-o", "other", "--json").out)
    assert figures["clean"]["accuracy"] == pytest.approx(score["accuracy"], abs=0.011)
    assert figures["far_strays"]["same_label"] == 1
    assert Path("report/report.html").read_text().count("<img") == 2
    printed = command("eval", "robustness", segmenter_run, "--shapes=2", "-o", "parts").out
    assert "instance mIoU" in printed and all(title in printed for title, _ in CONDITIONS.values())
    assert "choose one of clean" in command(*arguments, "--conditions=fog", status=2).err
