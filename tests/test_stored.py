"""Files that users stored with an earlier release open whole, and mean what they meant."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcloud
from pcloud.cli import main

STORED = Path(__file__).parent / "stored"
TURNS = np.linspace(0, 9, 200)
SPIRAL = np.column_stack([TURNS * np.cos(TURNS), np.sin(TURNS), 0.1 * TURNS**2])


def part_scores(model):
    result = model.predict(SPIRAL, "Lamp")
    assert result.names[result.labels[0]].startswith("lamp_")
    return result.scores[::10]


def scene_scores(model):
    assert (model.votes, model.strata.heights) == (2, [1.5])
    grid = np.mgrid[:20, :20].reshape(2, -1).T * 0.71
    terrain = np.column_stack([grid, np.sin(grid[:, 0] * grid[:, 1] / 30)])
    return model.predict(np.vstack([terrain + 0.1 * np.cos(terrain[::-1] * 7), SPIRAL + 4])).scores[::20]


def particle_steps(model):
    episode = pcloud.open_episodes(STORED / "pushes-1.h5")[0]
    script = episode.positions[3:6, episode.kinds == 2]
    return model.rollout(episode.positions[:3], episode.kinds, script, features=episode.colors)


def pixel_steps(model):
    video = pcloud.open_videos(STORED / "video-1")[0]
    prediction = model.rollout(video[:2], video.robot[2:])
    return prediction.positions[:, prediction.kinds == 0]


def graph_scores(model):
    links = np.array([[0, 1, 2, 3, 3, 4, 5], [1, 2, 3, 0, 4, 5, 6]])
    features = np.sin(np.arange(7 * 64)).reshape(7, 64)
    return model.predict(np.hstack([links, links[::-1]]), features=features).scores


ANSWERS = {
    "segmenter": part_scores,
    "scenes": scene_scores,
    "dynamics": particle_steps,
    "visual": pixel_steps,
    "graphs": graph_scores,
}
# What each run's config leaves to the command line.
RUNS = {"shapes": [], "dynamics": [f"--data.root={STORED / 'pushes-1.h5'}"]}


def test_a_model_file_of_format_1():
    result = pcloud.load(STORED / "classifier-1.safetensors").predict(SPIRAL)
    assert result.names[result.labels] == "helix"
    expected = [0.0584, 0.1924, 0.123, 0.045, 0.2438, 0.119, 0.0952, 0.1234]
    np.testing.assert_allclose(result.scores, expected, atol=1e-3)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_of_each_family_answers_as_it_did(name):
    answer = ANSWERS[name](pcloud.load(STORED / f"{name}-1.safetensors"))
    tolerance = 1e-5 if name in ("dynamics", "visual") else 1e-3  # metres, or probabilities
    np.testing.assert_allclose(answer, np.load(STORED / "answers-1.npz")[name], atol=tolerance)


def test_a_video_of_format_1():
    (video,), expected = pcloud.open_videos(STORED / "video-1"), np.load(STORED / "answers-1.npz")
    assert video.dt == 0.1
    for name in ("colors", "depths", "intrinsics", "poses", "robot", "kinds"):
        np.testing.assert_array_equal(getattr(video, name), expected[f"video_{name}"])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_that_was_stopped_after_one_epoch_resumes(name, tmp_path, capsys):
    run = shutil.copytree(STORED / f"run-{name}-1", tmp_path / "run")
    first = (run / "metrics.csv").read_text().splitlines()[1]
    assert main(["train", f"--config={run / 'config.yaml'}", f"--out={run}", *RUNS[name]]) == 0
    assert f"Resuming in {run}" in capsys.readouterr().err
    assert (run / "metrics.csv").read_text().splitlines()[1] == first
    with (run / "metrics.csv").open() as file:
        losses = [float(row["train_loss"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(losses, np.load(STORED / "answers-1.npz")[f"run_{name}"], rtol=0.01)


def test_a_stored_score_stays_in_the_report(tmp_path):
    run = shutil.copytree(STORED / "run-shapes-1", tmp_path / "run")
    main(["eval", "invariance", str(run), "--shapes=1"])
    accuracy = json.loads((run / "score.json").read_bytes())["accuracy"]
    assert f"Accuracy {accuracy:.2%}" in (run / "report.html").read_text(encoding="utf-8")


def test_an_episode_file_of_format_1():
    (episode,) = pcloud.open_episodes(STORED / "episodes-1.h5")
    np.testing.assert_array_equal(episode.positions, np.arange(60).reshape(4, 5, 3) / 8)
    np.testing.assert_array_equal(episode.colors, np.eye(3)[[0, 1, 2, 0, 1]])
    np.testing.assert_array_equal(episode.actions, np.arange(8).reshape(4, 2))
    assert (episode.kinds.tolist(), episode.bodies.tolist(), episode.dt) == (
        [0, 0, 0, 1, 2],
        [*range(5)],
        0.1,
    )
