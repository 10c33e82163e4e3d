"""What a sensor and a tracker give a model: lost tracks, noise, no table, and objects that touch."""

from pathlib import Path

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.cli.retrained import RETRAINED
from pcloud.core import ModelFile
from pcloud.core.loading import SHIPPED
from pcloud.dynamics import Interlacer, InterlacerSettings, Motion, ParticleSettings
from pcloud.dynamics.datasets.perception import seen_from_above
from pcloud.dynamics.geometry import State
from pcloud.dynamics.geometry.start import ground_level, smoothed_history
from pcloud.dynamics.solids import split_solids
from pcloud.dynamics.tracks import fill_gaps
from pcloud.sim import Simulation
from tests.dynamics.test_model import model_of, scene


def box(count, sides, corner=(0, 0, 0), seed=0):
    """Random points on its faces."""
    random, sides = np.random.default_rng(seed), np.array(sides)
    points = random.random((count, 3))
    points[np.arange(count), random.choice(3, count, p=1 / sides / (1 / sides).sum())] = random.integers(
        2, size=count
    )
    return points * sides + corner


def state_of(history, kinds):
    return State(torch.tensor(np.array(history))[None].float(), torch.tensor(kinds)[None], torch.empty(0))


@pytest.fixture(scope="module")
def pushing():
    episode = Simulation("valid", particles=4096).episode(3)
    return episode.positions[:13], episode.kinds, episode.positions[13:23, episode.kinds == 2], episode


@pytest.mark.parametrize("count", [600, 5000])
@pytest.mark.parametrize("corner", [(0.05, 0, 0), (0.01, 0.005, 0.04)])
def test_boxes_side_by_side_or_stacked_are_split(count, corner):
    points = np.concatenate([box(count, (0.05, 0.05, 0.04)), box(count, (0.05, 0.05, 0.04), corner, seed=1)])
    first, second = split_solids(points + 5e5, np.zeros(2 * count)).reshape(2, -1)
    assert np.median(first) != np.median(second)
    assert min((ids == np.median(ids)).mean() for ids in (first, second)) > 0.8  # a shared face is either's


def test_one_object_with_a_neck_and_an_open_surface_are_not_split():
    bar, stem = box(3000, (0.03, 0.09, 0.03)), box(2000, (0.06, 0.03, 0.03), (0.03, 0.03, 0))
    tee = np.concatenate([bar, stem])
    tee = tee[~(np.isclose(tee[:, 0], 0.03) & (np.abs(tee[:, 1] - 0.045) < 0.015))]
    pair = np.concatenate([box(2000, (0.05,) * 3, (shift, 0, 0)) for shift in (0, 0.05)])
    for points in (tee, pair[pair[:, 2] > 0], np.zeros((100, 3)), tee * [1, 0, 0]):
        assert not split_solids(points, np.zeros(len(points))).any()


def test_the_ground_is_the_tables_top_or_else_under_the_objects():
    block, top = box(500, (0.05,) * 3, (0, 0, 0.8)), box(900, (1, 1, 1e-4), (0, 0, 0.72))
    others = np.r_[box(400, (0.03, 0.03, 2)), box(2000, (3, 3, 1e-4))]  # a post, and the floor
    kinds = [0] * 500 + [1] * 3300
    assert ground_level(state_of([np.r_[block, top, others]], kinds), 2, 0.01) == pytest.approx(
        0.72, abs=1e-3
    )
    assert ground_level(state_of([block], kinds[:500]), 2, 0.01) == pytest.approx(0.8, abs=1e-3)


def test_smoothing_keeps_a_turn_and_takes_most_noise_away():
    block = box(3000, (0.08,) * 3)
    turn = np.array([[np.cos(0.1), np.sin(0.1), 0], [-np.sin(0.1), np.cos(0.1), 0], [0, 0, 1]])
    clean = np.array([block @ turn + 0.01, block])
    noisy = clean + np.random.default_rng(0).normal(0, 0.001, clean.shape)
    for history, most in ((clean, 3e-5), (noisy, 3e-4)):
        found = smoothed_history(state_of(history, [0] * 3000), torch.zeros(1, 3000).long(), 0.05)[0].numpy()
        assert np.abs(np.diff(found, axis=0) - np.diff(clean, axis=0)).mean() < most


def test_a_camera_sees_the_top_of_a_box_and_not_its_bottom():
    block = box(6000, (0.1,) * 3)
    seen = seen_from_above(torch.tensor(block), 0.01, np.random.default_rng(0)).numpy()
    assert seen[block[:, 2] == 0.1].mean() > 0.9 and seen[block[:, 2] == 0].mean() < 0.3


def test_gaps_are_filled_from_neighbours_of_the_same_group():
    groups = np.arange(200) % 2
    history = box(200, (1, 1, 1)) + np.arange(3)[:, None, None] * np.outer(groups - 0.5, [0.1, 0, 0.2])
    visible = np.random.default_rng(0).random((3, 200)) < 0.7
    filled = fill_gaps(np.where(visible[..., None], history, np.inf), visible, groups)
    np.testing.assert_allclose(filled, np.where(visible.any(0)[:, None], history, np.nan), atol=1e-12)


@pytest.mark.parametrize("junk", [np.nan, 0.0, 1e30])
def test_what_is_not_visible_is_never_read(junk):
    model, (history, kinds, script) = model_of(spacing=0.5), scene()
    visible = np.random.default_rng(0).random(history.shape[:2]) < 0.6
    seen = visible[-3:].any(0) | (kinds == 2)
    wanted = model.rollout(history, kinds, script, visible=visible)
    spoiled = np.where(visible[..., None], history, junk)
    found = model.rollout(spoiled, kinds, script, visible=visible)
    np.testing.assert_array_equal(found[:, seen], wanted[:, seen])
    assert not seen.all() and np.isnan(found[:, ~seen]).all() == np.isnan(junk)

    spoiled = torch.tensor(spoiled, requires_grad=True)
    tensor = model.rollout_torch(spoiled, kinds, torch.tensor(script), visible=visible)[:, seen]
    np.testing.assert_allclose(tensor.detach(), wanted[:, seen], atol=1e-5)
    (gradient,) = torch.autograd.grad(tensor.sum(), spoiled)
    assert gradient.isfinite().all() and gradient[visible].any() and not gradient[~visible].any()


def test_a_scene_of_which_nothing_is_seen_stays():
    history, kinds, script = scene()
    future = model_of().rollout(history, kinds, script, visible=np.zeros(60, bool))
    np.testing.assert_array_equal(future[-1, kinds != 2], history[-1, kinds != 2])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"visible": np.ones((2, 60))}, r"\(60,\) or \(4, 60\)"),
        ({"visible": np.full(60, 0.5)}, "true or false"),
        ({"instances": np.zeros(59)}, "instances are"),
        ({"instances": np.full(60, np.nan)}, "not whole numbers"),
        ({"materials": ["sand"] * 60}, "materials must be"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        model_of().rollout(*scene(), **labels)


def test_the_shipped_model_minds_neither_colour_nor_the_tables_points(pushing):
    history, kinds, script, episode = pushing
    model, free, kept = pcloud.load("tabletop"), kinds == 0, kinds != 1
    clean = model.rollout(history, kinds, script, features=episode.colors)[-1, free]
    np.testing.assert_array_equal(model.rollout(history, kinds, script)[-1, free], clean)
    bare = model.rollout(history[:, kept], kinds[kept], script)[-1, free[kept]]
    moved = np.linalg.norm(clean - history[-1, free], axis=1).mean()
    assert moved > 0.005 and np.linalg.norm(bare - clean, axis=1).mean() < 0.1 * moved


def test_instances_decide_what_moves_as_one_and_hidden_particles_go_along(pushing):
    history, kinds, script, episode = pushing
    model, free = pcloud.load("tabletop"), kinds == 0
    apart, as_one = (
        model.rollout(history, kinds, script, instances=ids)[-1]
        for ids in (episode.bodies * 10**12, 0 * kinds)
    )
    assert np.abs(apart - as_one).max() > 0.01
    hidden = free & (np.arange(len(kinds)) % 4 == 0)
    carried = model.rollout(history, kinds, script, instances=episode.bodies, visible=~hidden)[-1]
    gaps = [np.linalg.norm(apart - other, axis=1)[hidden].mean() for other in (carried, history[-1])]
    assert gaps[0] < 0.25 * gaps[1]


def test_objects_that_are_let_go_fall_to_the_table(pushing):
    history, kinds, _, episode = pushing
    now = history[0] + np.outer(np.choose(kinds, [0.08, 0, 0.3]), [0, 0, 1])
    last = pcloud.load("tabletop").rollout([now] * 3, kinds, [now[kinds == 2]] * 10)[-1]
    for body in np.unique(episode.bodies[kinds == 0]):
        assert abs(last[episode.bodies == body, 2].min()) < 0.01


def test_a_run_from_the_earlier_tabletop_weights_resumes_and_a_new_one_takes_todays(command, monkeypatch):
    for folder in ("pushes", "others"):
        Simulation(particles=512).record(folder, 1)
    words = ["train", "--init=tabletop", "--trainer.max_epochs=1", "--data.steps=1"]
    with monkeypatch.context() as before:
        earlier = Interlacer(
            InterlacerSettings(heads=2),
            ParticleSettings(spacing=0.025, pieces=0.02),
            Motion(0.008, 0.002, 0.025, 0.1),
        )
        ModelFile(earlier).save(Path("earlier.safetensors"))
        before.setitem(SHIPPED, "tabletop", Path("earlier.safetensors"))
        before.delitem(RETRAINED, "tabletop")
        command(*words, "--data.root=pushes")
    assert "Resuming in runs/dynamics:" in command(*words, "--data.root=pushes").err
    assert (
        "holds a run with other" in command(*words, "--data.root=others", "--out=runs/dynamics", status=2).err
    )
    assert "Training in runs/dynamics-2" in command(*words, "--data.root=pushes", "--data.batch_size=2").err
    assert [pcloud.load(f"runs/{name}").geometry.contacts for name in ("dynamics", "dynamics-2")] == [
        False,
        True,
    ]
