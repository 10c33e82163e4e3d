import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pcloud import InputError
from pcloud.dynamics.scoring import MEASURES, METHODS, score_rollouts
from pcloud.errors import DivergenceError
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode, open_episodes, write_episodes

START, STEPS = 3, 4


class StandIn:
    """Gives the answers in turn, or else holds the last frame. It remembers what it was told."""

    history = 3

    def __init__(self, *answers, dimensions=3):
        self.answers, self.dimensions, self.told = list(answers), dimensions, []

    def rollout(self, history, kinds, script, *, features=None, dt=None, track=None):
        self.told.append((history, kinds, script, features, dt))
        answer = self.answers.pop(0) if self.answers else np.repeat(history[-1:], len(script), 0)
        if isinstance(answer, Exception):
            raise answer
        return answer


def wandering(seed, frames=10, dimensions=3):
    random = np.random.default_rng(seed)
    kinds = np.tile([FREE, DRIVEN, FREE, STATIC, FREE], 5)
    steps = random.normal(size=(frames, len(kinds), dimensions))
    steps[1:, 3::5] = steps[1:, 4::5] = 0
    return Episode(steps.cumsum(axis=0), kinds, random.random((len(kinds), 3)), dt=0.1)


def along_x(*tracks):
    positions = np.zeros((len(tracks[0]), len(tracks), 3))
    positions[..., 0], positions[..., 1] = np.transpose(tracks), 100 * np.arange(len(tracks))
    return Episode(positions, np.zeros(len(tracks)))


def future(episode):
    return episode.positions[START + 1 : START + STEPS + 1].copy()


def score(model, episodes, **options):
    return score_rollouts(model, episodes, **{"start": START, "steps": STEPS} | options)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_replaying_the_truth_scores_zero(dimensions, tmp_path):
    episodes = [wandering(seed, dimensions=dimensions) for seed in range(2)]
    write_episodes(tmp_path / "test.h5", episodes)
    result = score(StandIn(*map(future, episodes), dimensions=dimensions), open_episodes(tmp_path, "test"))
    assert result.total.particles == {"free": 30, "moved": 20, "still": 10}
    for measure in MEASURES:
        assert result.total.curve(measure).tolist() == [0] * STEPS
    assert result.total.curve("error", "nothing_moves").min() > 0.5


def test_the_model_is_not_told_the_future_of_free_particles():
    episode, model = wandering(0), StandIn()
    noisy = replace(episode, positions=episode.positions.copy())
    noisy.positions[START + 1 :, episode.kinds == FREE] = np.random.default_rng(1).normal(size=(6, 15, 3))
    score(model, [episode, noisy])
    np.testing.assert_equal(*model.told)
    script = future(episode)[:, episode.kinds == DRIVEN]
    np.testing.assert_equal(
        model.told[0], (episode.positions[: START + 1], episode.kinds, script, episode.colors, 0.1)
    )
    assert not any(np.shares_memory(told, episode.positions) for told in model.told[0][:3])


def test_figures_worked_by_hand():
    episode = along_x(
        [9, 9, 0, 1, 2, 3, 4, 5],  # keeps its speed
        [0, 0, 0, 0, 0, 1, 0, 0],  # just counts as moved, though it comes back
        [0, 0, 0, 0, 0, 0, 0, 0.5],  # neither moved nor still
        [9, 9, 0, 0, 0.1, 0.1, 0.1, 0.1],  # just counts as still
    )
    found = score(StandIn(future(episode) + np.array([0, 0, 2])), [episode], moved=1).summary()
    assert found["particles"] == {"free": 4, "moved": 2, "still": 1}
    assert found["moved_error"]["nothing_moves"] == {
        "last_step": 2,
        "mean_over_steps": 1.375,
        "curve": [0.5, 1.5, 1.5, 2],
    }
    assert found["moved_error"]["constant_velocity"]["curve"] == [0, 0.5, 0, 0]
    assert found["error"]["nothing_moves"]["last_step"] == pytest.approx(4.6 / 4)
    assert found["error"]["model"]["curve"] == [2] * STEPS
    assert found["still_drift"]["model"]["last_step"] == pytest.approx(np.hypot(2, 0.1))
    assert found["still_drift"]["nothing_moves"]["last_step"] == 0


def test_chamfer_distance_matches_all_pairs_of_free_particles():
    episode, guess = wandering(0), future(wandering(1))
    free = episode.kinds == FREE
    pairs = [cdist(ours[free], true[free]) for ours, true in zip(guess, future(episode), strict=True)]
    expected = [(table.min(axis=0).mean() + table.min(axis=1).mean()) / 2 for table in pairs]
    np.testing.assert_allclose(score(StandIn(guess), [episode]).total.curve("chamfer"), expected)


def test_each_particle_counts_once_and_an_empty_group_is_null():
    far, near = [0, 0, 0, 0, 5, 5, 5, 5], [0, 0, 0, 0, 1, 1, 1, 1]
    scenery = replace(along_x(far), kinds=[DRIVEN])
    found = score(StandIn(), [along_x(far), along_x(near, near, near), scenery]).summary()
    assert found["moved_error"]["model"]["last_step"] == 2
    assert [own["error"]["model"]["last_step"] for own in found["per_episode"].values()] == [5, 1, None]
    empty = {"last_step": None, "mean_over_steps": None, "curve": None}
    assert found["still_drift"] == dict.fromkeys(METHODS, empty)


def test_short_episodes_are_listed():
    episodes = [wandering(0, frames) for frames in (7, 8, 9, 10)]
    result = score(StandIn(), episodes, most=2)
    assert (result.too_short, list(result.per_episode)) == (["00000"], ["00001", "00002"])


@pytest.mark.parametrize(
    "value", [np.nan, 1e200, DivergenceError("the rollout is no longer finite at step 2")]
)
def test_a_divergence_is_reported_and_voids_the_overall_figures(value):
    episodes = [wandering(0), wandering(1)]
    answer = value if isinstance(value, InputError) else future(episodes[0])
    if answer is not value:
        answer[1:, 0] = value
    found = json.loads(json.dumps(score(StandIn(answer), episodes).summary(), allow_nan=False))
    assert list(found["diverged"]) == ["00000"] and "step 2" in found["diverged"]["00000"]
    assert found["error"]["model"]["last_step"] is None
    assert found["per_episode"]["00001"]["error"]["model"]["last_step"] > 0
    assert found["error"]["nothing_moves"] == score(StandIn(), episodes).summary()["error"]["nothing_moves"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (StandIn(), {"steps": 7}, r"test\.h5: .*need 11 frames.*has 10; lower --steps"),
        (StandIn(), {"start": 1}, "raise --start to 2"),
        (StandIn(), {"steps": 0}, "steps must be"),
        (StandIn(), {"moved": np.nan}, "moved is nan"),
        (StandIn(dimensions=2), {}, "episode 00000: it is in 3-D and the model in 2-D"),
        (StandIn(InputError("another dt")), {}, r"test\.h5, episode 00000: another dt"),
        (StandIn(np.zeros((1, 25, 3))), {}, r"must return \(4, 25, 3\)"),
    ],
)
def test_refusals(model, options, message, tmp_path):
    write_episodes(tmp_path / "test.h5", [wandering(0)])
    with pytest.raises(InputError, match=message):
        score(model, open_episodes(tmp_path, "test"), **options)


def test_nothing_moves_on_the_real_rope(real_data):
    episodes = open_episodes(real_data / "trajectories" / "rope_mocap", "test")
    curve = score_rollouts(StandIn(), episodes, start=59, steps=50).total.curve("error", "nothing_moves")
    assert curve[-1] == pytest.approx(0.150, abs=5e-4)
