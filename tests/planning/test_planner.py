import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.core.model_file import ModelFile
from pcloud.dynamics.geometry import Motion, ParticleSettings
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
from pcloud.dynamics.predictor import DynamicsModel
from pcloud.planning import Chamfer, Planner, Rollouts

KINDS = np.array([0, 0, 0, 0, 1, 2, 2])


class Carrier(Interlacer):
    """Known dynamics: free particles take the robot's step, and blow up if it goes along x beyond `cliff`."""

    cliff = np.inf

    def forward(self, state, coming, prepared):
        steps = (coming - state.history[:, -1])[:, -1]
        steps = torch.where(steps[:, :1] > self.cliff, torch.nan, steps)
        return steps[prepared.frame.rows[: prepared.frame.free] // coming.shape[1]]


def carrier(dimensions=3, cliff=np.inf):
    settings = InterlacerSettings(local="unmasked", width=8, depth=1)
    network = Carrier(settings, ParticleSettings(history=2), Motion(speed=0.1, dimensions=dimensions))
    network.cliff = cliff
    return DynamicsModel(ModelFile(network, {}, {}), torch.device("cpu"))


def scene(dimensions=3):
    return np.tile(np.random.default_rng(0).uniform(0, 0.2, (7, dimensions)), (2, 1, 1)), KINDS


def rightwards(rollouts):
    return -rollouts.positions[:, -1, 0, 0]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_replanning_brings_the_cloud_to_its_target_within_the_limits(dimensions):
    planner, (history, kinds) = Planner(carrier(dimensions), horizon=3, candidates=48), scene(dimensions)
    target = history[-1, :4] + [0.5, -0.3, 0.2][:dimensions]
    for _ in range(10):
        actions = planner.plan((history, kinds), target[::-1])
        assert actions.shape == (1, dimensions) and np.abs(actions).max() <= 0.1
        history = history + actions[0] * (kinds != 1)[:, None]
    assert np.abs(history[-1, :4] - target).max() < 0.03


def test_a_script_of_ones_own_and_a_plan_that_goes_on_from_the_last():
    def lever(driven, actions):
        return driven - actions.cumsum(1)[:, :, None] * [2, 0, 0]

    def cost(rollouts):
        firsts.append(rollouts.actions[0])
        return rightwards(rollouts)

    planner, firsts = Planner(carrier(), (-0.3, 0.1), lever, horizon=4, stride=2), []
    actions, best = planner.plan(scene(), cost), planner.best_rollout
    assert actions.shape == (2, 1) and actions.min() >= -0.3 and best.actions.mean() < -0.2
    assert best.positions[0, -1, 0, 0] - best.start[0, 0] == pytest.approx(-2 * best.actions.sum(), abs=1e-5)
    planner.plan(scene(), cost)
    np.testing.assert_array_equal(firsts[2], best.actions[0, [2, 3, 3, 3]])
    planner.reset()
    np.testing.assert_array_equal(planner.plan(scene(), cost), actions)


def test_a_candidate_that_diverges_has_no_weight():
    def cost(rollouts):
        assert np.isfinite(rollouts.positions).all()
        counts.append(len(rollouts.actions))
        return rightwards(rollouts)

    planner, counts = Planner(carrier(cliff=0.05), horizon=2, candidates=40), []
    planner.plan(scene(), cost)
    assert counts[0] < 40 and 0.03 < planner.best_rollout.actions[..., 0].max() <= 0.05
    with pytest.raises(InputError, match="no candidate plan has a finite rollout"):
        Planner(carrier(cliff=-1.0)).plan(scene(), cost)


def test_a_cost_that_is_not_finite_rules_a_candidate_out():
    planner = Planner(carrier(), horizon=1)
    actions = planner.plan(scene(), lambda r: np.where(r.actions[:, 0, 0] > 0, np.nan, rightwards(r)))
    assert actions[0, 0] == 0


def test_thinning_keeps_each_kind_near_the_goal_and_the_robot_that_comes_near():
    along = np.array([0, 0.001, 0.002, 0.003, 0.05, 0.9, 5, 0.25])
    history, kinds = np.tile(along[:, None] * [1, 0, 0], (2, 1, 1)), np.array([0, 0, 0, 1, 0, 0, 2, 2])
    planner = Planner(carrier(), ([-0.1, 0, 0], [-0.1, 0, 0]), horizon=2, spacing=0.01, reach=0.1)
    planner.plan((history, kinds), rightwards, rows=[0, 1])
    assert planner.best_rollout.rows.tolist() == [0, 2, 3, 4, 7]
    assert planner.best_rollout.chosen.tolist() == [True, False, False, False, False]
    np.testing.assert_allclose(planner.best_rollout.positions[0, :, -1, 0], [0.15, 0.05])


def test_chamfer_counts_both_ways_and_only_the_chosen():
    positions = np.array([[0, 0], [9, 9.0]])[None, None]
    rollouts = Rollouts(None, None, positions, None, None, np.array([True, False]))
    assert Chamfer(np.array([[1, 0], [0, 3.0]]))(rollouts) == pytest.approx([(1 + 2) / 2])


def test_the_rope_model_plans_with_the_defaults():
    rope = np.column_stack([np.linspace(0, 0.6, 13), np.zeros(13), -0.1 * np.sin(np.linspace(0, np.pi, 13))])
    model, kinds = pcloud.load("rope"), [2] + [0] * 11 + [2]
    for side in (-1, 1):
        planner = Planner(model, horizon=12, stride=12)
        goal = pcloud.PointCloud(rope + np.array([0, 0.2 * side, 0]))
        assert side * planner.plan(([rope] * model.history, kinds), goal)[:, 1].mean() > planner.high[1] / 2


def test_an_untrained_model_has_the_architecture_but_not_the_weights():
    model = pcloud.load("tabletop")
    trained, fresh, again = (
        one.network.state_dict() for one in (model, model.untrained(), model.untrained())
    )
    assert (
        trained.keys() == fresh.keys() and trained["output.weight"].any() and not fresh["output.weight"].any()
    )
    assert all(torch.equal(fresh[name], again[name]) for name in fresh)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"limits": (1, -1)}, {}, "nowhere above"),
        ({"limits": ([0, 0], [1, 1])}, {}, "a shift has 3 numbers"),
        ({"script": np.add}, {}, "needs limits"),
        ({"script": lambda driven, actions: driven, "limits": (0, 1)}, {}, "script gave"),
        ({"horizon": 2, "stride": 3}, {}, "horizon must be"),
        ({"reach": np.nan}, {}, "reach must be"),
        ({}, {"observation": scene()[0]}, "an observation is"),
        ({}, {"observation": scene(2)}, "history must be"),
        ({}, {"observation": (*scene(), np.zeros((2, 3)))}, "a row for each particle"),
        ({}, {"observation": (scene()[0], 0 * KINDS)}, "no particle is driven"),
        ({}, {"goal": np.zeros((0, 3))}, "the goal must be a cost function or"),
        ({}, {"goal": lambda rollouts: 0.0}, "one number for each"),
        ({}, {"rows": [7]}, "rows must be"),
        ({}, {"rows": [0, 5]}, "about no others"),
    ],
)
def test_refusals(options, arguments, message):
    with pytest.raises(InputError, match=message):
        Planner(carrier(), **options).plan(**{"observation": scene(), "goal": rightwards} | arguments)
