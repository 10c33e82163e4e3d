import json
import warnings

import numpy as np
import pytest

import pcloud
from pcloud.io.episodes import Episode, write_episodes
from pcloud.sim import Simulation


@pytest.fixture(scope="module", params=["tabletop", "rope"])
def case(request):
    model = pcloud.load(request.param)
    if request.param == "tabletop":
        episode = Simulation("valid", particles=2048).episode(0)
        return model, episode.positions[:12], episode.kinds
    along = np.linspace(0, 1, 13)
    rope = np.column_stack([0.6 * along, 0 * along, -0.1 * np.sin(np.pi * along)])
    return model, rope + np.arange(12)[:, None, None] * [0, 0.004, 0], np.array([2, 2] + [0] * 9 + [2, 2])


def roll(model, frames, kinds):
    return model.rollout(frames[:10], kinds, frames[10:, kinds == 2])


def test_a_scene_like_the_training_data_gets_no_warning(case):
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(roll(*case)).all()


@pytest.mark.parametrize("unit", [1000, 100, 0.001])
def test_another_unit_is_named(case, unit):
    model, frames, kinds = case
    with pytest.warns(UserWarning, match="another unit"):
        roll(model, frames * unit, kinds)


def test_frames_in_different_orders_are_no_tracks(case):
    model, frames, kinds = case
    frames = frames.copy()
    random = np.random.default_rng(0)
    for frame in frames:
        frame[kinds == 0] = random.permutation(frame[kinds == 0])
    with pytest.warns(UserWarning, match="does not seem to be tracks"):
        roll(model, frames, kinds)


def test_steps_that_are_far_too_long_are_named(case):
    model, frames, kinds = case
    with pytest.warns(UserWarning, match="time between frames"):
        roll(model, frames + np.arange(12)[:, None, None] * [0.5, 0, 0], kinds)


@pytest.mark.parametrize(("speed", "refused"), [(0.02, True), (0.0001, False)])
def test_particles_that_cross_a_periodic_boundary_are_refused(command, tmp_path, speed, refused):
    start = np.random.default_rng(0).uniform(0.05, 0.95, (50, 3))
    flow = (start + np.arange(12)[:, None, None] * [0, speed, 0]) % 1
    for split in ("train", "test"):
        write_episodes(tmp_path / f"{split}.h5", [Episode(flow, np.zeros(50))])
    (tmp_path / "metadata.json").write_text(json.dumps({"periodic_boundary_conditions": [True] * 3}))
    quick = ["--config=dynamics", "--trainer.max_epochs=1", "--data.steps=1"]
    for words in (["train", *quick], ["eval", "rollout", "rope", "--start=5"]):
        result = command(*words, f"--data.root={tmp_path}", status=2 if refused else 0)
        assert ("periodic boundary along y" in result.err) == refused
    assert len(pcloud.open_episodes(tmp_path)[0]) == 12
