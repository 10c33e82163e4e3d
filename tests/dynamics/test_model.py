import numpy as np
import pytest
import torch

from pcloud import InputError
from pcloud.core.model_file import ModelFile
from pcloud.dynamics.geometry import PADDING, Motion, ParticleSettings, build_frame
from pcloud.dynamics.geometry.clusters import find_clusters
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.integrator import roll
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
from pcloud.dynamics.predictor import DynamicsModel
from tests.support import blob, lattice

MOTION = Motion(speed=0.05, acceleration=0.01, gap=0.3, extent=1.0, dt=0.1)
VARIANTS = [
    ({"local": "grf", "features": "favor", "resting": True}, 0.0),
    ({"local": "grf", "encoding": "wire"}, 0.5),
    ({"local": "message", "encoding": "rope", "forces": True}, 0.0),
    ({"local": "message"}, 0.5),
    ({"local": "unmasked"}, 0.0),
    ({"wide": "mesh", "resting": True, "geometry": {"fields": (0.5, 1.2), "ground": "z"}}, 0.0),
    ({"forces": True, "geometry": {"contacts": True, "ground": "z", "smoothing": 1.0}}, 0.5),
]


def network_of(settings=None, spacing=0.0, motion=MOTION):
    settings = dict(settings or {})
    geometry = ParticleSettings(spacing=spacing, pieces=1.5 * spacing, **settings.pop("geometry", {}))
    network = Interlacer(InterlacerSettings(width=16, depth=1, key_width=8, **settings), geometry, motion)
    torch.nn.init.normal_(network.output.weight, std=0.3)
    if network.forces:
        torch.nn.init.normal_(network.forces.strengths.weight, std=0.1)
    return network


def model_of(*arguments, **options):
    return DynamicsModel(ModelFile(network_of(*arguments, **options), {}, {}), torch.device("cpu"))


def scene(count=60, steps=3, seed=0):
    """History, kinds and script of a drifting cloud."""
    kinds, random = np.arange(count) % 5 % 3, np.random.default_rng(seed)
    frames = blob(count, seed) + np.arange(4 + steps)[:, None, None] * random.normal(0, 0.03, (count, 3))
    frames[:, kinds == 1] = frames[0, kinds == 1]
    return frames[:4], kinds, frames[4:, kinds == 2]


def state_of(count, rows=None, seed=0):
    history, kinds, _ = scene(count, seed=seed)
    more = (rows or count) - count
    history = torch.tensor(np.pad(history[1:], [(0, 0), (0, more), (0, 0)])).float()
    kinds = torch.tensor(np.pad(kinds, (0, more), constant_values=PADDING))
    return State(history[None], kinds[None], torch.zeros(1, count + more, 4))


@pytest.mark.parametrize(("settings", "spacing"), VARIANTS)
def test_a_rollout_obeys_the_kinds_and_repeats_in_a_batch_and_on_a_map(settings, spacing):
    model, (history, kinds, script) = model_of(settings, spacing), scene()
    future = model.rollout(history, kinds, script)
    assert future.shape == (3, 60, 3)
    np.testing.assert_array_equal(future[:, kinds == 2], script)
    np.testing.assert_array_equal(future[-1, kinds == 1], history[-1, kinds == 1])
    np.testing.assert_array_equal(future, model.rollout(history[1:], kinds, script))

    other, same = model.rollout(history, kinds, np.stack([script + 0.2, script]))
    np.testing.assert_allclose(same, future, atol=1e-5)
    assert np.abs(other - future)[:, kinds == 0].max() > 1e-3  # the action matters
    far = np.array([5e5, 6e6, 100])
    np.testing.assert_allclose(model.rollout(history + far, kinds, script + far) - far, future, atol=1e-4)


@pytest.mark.parametrize(("settings", "spacing"), VARIANTS)
def test_a_padded_scene_moves_as_it_does_alone(settings, spacing):
    network, alone = network_of(settings, spacing), state_of(23, seed=1)
    both = State(*map(torch.cat, zip(state_of(60)[:3], state_of(23, 60, seed=1)[:3], strict=True)))
    found, wanted = (
        list(roll(network, state, [state.history[:, -1] + 0.1] * 2))[-1] for state in (both, alone)
    )
    torch.testing.assert_close(found[1, :23], wanted[0], atol=1e-5, rtol=1e-5)


def test_the_future_of_free_particles_is_never_read():
    network, state = network_of(), state_of(60)
    script = state.history[:, -1] + torch.randn(3, 1, 60, 3) / 20
    spoiled = torch.where((state.kinds != 2)[..., None], torch.nan, script)
    assert torch.equal(*(torch.stack(list(roll(network, state, frames))) for frames in (script, spoiled)))


@pytest.mark.parametrize(("settings", "spacing"), VARIANTS)
def test_checkpointing_gives_the_same_gradients(settings, spacing):
    network, state, gradients = network_of(settings, spacing), state_of(40), []
    for checkpointing in (False, True):
        *_, last = roll(network, state, [state.history[:, -1] + 0.1] * 3, checkpointing=checkpointing)
        gradients.append(torch.autograd.grad(last.square().sum(), list(network.parameters())))
    torch.testing.assert_close(*gradients)
    assert all(gradient.any() for gradient in gradients[0])


def test_an_untrained_network_goes_on_at_constant_velocity():
    model, (history, kinds, script) = model_of(), scene()
    torch.nn.init.zeros_(model.network.output.weight)
    wanted = history[-1] + 3 * (history[-1] - history[-2])
    np.testing.assert_allclose(model.rollout(history, kinds, script)[-1], wanted, atol=1e-5)


def test_tokens_are_voxels_of_one_kind_near_what_is_free():
    points = torch.tensor([[0.0, 0, 0], [0.1, 0, 0], [0.2, 0, 0], [1, 0, 0], [9, 0, 0], [7, 0, 0]])[None]
    frame = build_frame(
        points,
        torch.tensor([[1, 0, 0, 1, 1, 2]]),
        torch.zeros(1, 6, dtype=torch.long),
        ParticleSettings(spacing=1.0),
        reach=6.85,
    )
    assert (frame.rows.tolist(), frame.free, frame.slots.tolist()) == ([1, 2, 0, 3], 2, [2, 2, 0, 1])
    assert frame.nearest.tolist() == [[1, 5], [0, 0]]  # one feels the robot, which has no token


def test_every_copy_of_a_scene_in_a_batch_gets_the_same_tokens():
    history, kinds, _ = state_of(900)[:3]
    copies = history[:, -1].expand(7, -1, -1), kinds.expand(7, -1), 0 * kinds.expand(7, -1)
    frame = build_frame(*copies, ParticleSettings(spacing=0.5), reach=1.0)
    assert frame.mask.all() and len(set((frame.rows // 900).bincount().tolist())) == 1


@pytest.mark.parametrize("kinds", [[0], [0, 0, 0], [1, 2], [0, 2]])
@pytest.mark.parametrize("local", ["grf", "message"])
def test_tiny_coincident_scenes_and_scenes_without_some_kind_roll(kinds, local):
    script = np.zeros((2, kinds.count(2), 3)).tolist()
    future = model_of({"local": local}).rollout(np.zeros((3, len(kinds), 3)), kinds, script)
    assert future.shape == (2, len(kinds), 3) and np.isfinite(future).all()


def test_things_are_told_apart_by_gaps_and_by_colour():
    cube = torch.tensor(lattice(4, 4, 4)).float()
    points = torch.cat([cube + torch.tensor([shift, 0, 0]) for shift in (0, 4, 8, 15)])
    colors = torch.zeros(1, 256, 4)
    colors[0, 128:] = 1
    clusters = find_clusters(State(points[None, None], torch.zeros(1, 256), colors), 1.5).view(4, 64)
    assert (
        (clusters == clusters[:, :1]).all()
        and clusters[0, 0] == clusters[1, 0]
        and len(clusters.unique()) == 3
    )


def test_a_rollout_that_blows_up_names_the_step():
    model = model_of()
    factors = iter([1, torch.inf])
    model.network.output.register_forward_hook(lambda layer, given, found: found * next(factors))
    with pytest.raises(InputError, match="no longer finite at step 2"):
        model.rollout(*scene())


def test_a_script_that_blows_up_can_be_nan_from_there_and_spare_its_batch():
    model, (history, kinds, script) = model_of(spacing=0.5), scene()
    alone, factors, free = model.rollout(history, kinds, script), iter([1, torch.inf, 1]), kinds == 0

    def spoil_the_first(network, given, steps):
        return torch.cat([steps[: free.sum()] * next(factors), steps[free.sum() :]])

    model.network.register_forward_hook(spoil_the_first)
    lost, spared = model.rollout(history, kinds, [script, script], diverged="nan")
    assert np.isnan(lost[1:, free]).all() and np.isfinite(lost[:, ~free]).all()
    np.testing.assert_allclose([lost[0], *spared], [alone[0], *alone], atol=1e-4)
    with pytest.raises(InputError, match="diverged"):
        model.rollout(history, kinds, script, diverged="skip")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"history": scene()[0][:2]}, "at least 3 frames"),
        ({"history": scene()[0][..., :2]}, r"\(frames, particles, 3\)"),
        ({"history": scene()[0] * np.nan}, "not finite"),
        ({"kinds": np.full(60, 3)}, "0 for free"),
        ({"script": scene()[2][:, 1:]}, r"\(steps, 12, 3\)"),
        ({"script": scene()[2] * np.inf}, "not finite"),
        ({"features": np.full((60, 3), 255)}, "divide bytes by 255"),
        ({"features": np.zeros(60)}, "features must be a colour"),
        ({"history": scene()[0] * 1e40}, "check their unit"),
        ({"dt": "0.1"}, "number of seconds"),
        ({"dt": 0.05}, "the model's are 0.1 s"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(change, message):
    given = dict(zip(("history", "kinds", "script"), scene(), strict=True))
    with pytest.raises(InputError, match=message):
        model_of().rollout(**given | change)
