import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import pcloud
from pcloud import InputError
from pcloud.planning import Chamfer, Contacts, GoalPose, Planner, PushTPolicy, Rollouts, TouchRule
from pcloud.planning.contacts import Pusher
from tests.planning.test_planner import carrier

SIDE = np.linspace(-1, 1, 21)
SQUARE = np.vstack(
    [np.column_stack([SIDE, 0 * SIDE + end])[:, order] for end in (-1, 1) for order in ([0, 1], [1, 0])]
)
CONTACTS = Contacts(clearance=0.4, speeds=(0.1, 0.3))


def flat_scene(wall=False):
    """A square, a pusher to its right, and maybe a wall between the pusher and the way over the top."""
    static = np.column_stack([0 * SIDE + 1.8, 1.5 + 2 * SIDE])[: 21 * wall]
    return np.vstack([SQUARE, static, [[3, 0], [3, 0.2]]]), np.repeat(
        [0, 1, 2], [len(SQUARE), len(static), 2]
    )


def solid_scene():
    """The square as a low box on a floor, and a blade that faces along x."""
    box = np.vstack([np.c_[SQUARE, np.full(len(SQUARE), height)] for height in (0, 0.3)])
    floor = np.mgrid[-4:4:0.5, -4:4:0.5, :1].reshape(3, -1).T
    blade = np.mgrid[3:4, -0.5:0.6:0.25, 0.1:1:0.3].reshape(3, -1).T
    return np.vstack([box, floor, blade]), np.repeat([0, 1, 2], [len(box), len(floor), len(blade)])


def travelled(pusher, actions):
    """Its particles at five moments of each action."""
    poses = np.repeat(np.pad(actions, ((0, 0), (0, 4 - actions.shape[1]))) / 5, 5, 0).cumsum(0)
    points = np.pad(pusher, ((0, 0), (0, 3 - pusher.shape[1])))
    middle = points.mean(0)
    turns = Rotation.from_euler("z", poses[:, 3:]).as_matrix()
    return ((points - middle) @ turns.mT + middle + poses[:, None, :3])[..., : pusher.shape[1]]


@pytest.mark.parametrize(
    ("scene", "options"),
    [
        (flat_scene(wall=True), {"bounds": ([-2, -2], [4, 3])}),
        (solid_scene(), {}),
        (solid_scene(), {"lift": 1}),
        (solid_scene(), {"lift": 1, "turn": 0.3}),
    ],
)
def test_every_way_is_clear_within_the_limits_and_ends_where_its_push_starts(scene, options):
    points, kinds = scene
    contacts = Contacts(0.4, (0.1, 0.3), **options)
    pusher = Pusher(contacts, 0.8, points, kinds, kinds == 0)
    pushes = [push for push in pusher.draw(30, [], np.random.default_rng(0)) if push.entry is not None]
    assert len(pushes) > 15 and any(push.start[0] < -3.5 for push in pushes)
    assert any(push.lifted for push in pushes) == ("lift" in options)
    obstacles = points[kinds != 2] if points.shape[1] == 2 else points[kinds == 0]
    for push in pushes:
        way = pusher.way(push)
        passed = travelled(points[kinds == 2], way)
        assert np.linalg.norm(way[:, :3], axis=1).max() <= 0.8 + 1e-9
        assert np.abs(way[:, 3:]).max(initial=0) <= 0.3 + 1e-9
        assert cdist(np.vstack(passed), obstacles).min() > 0.6 * contacts.gap
        middles = passed.mean(1)[:, :2]
        np.testing.assert_allclose(middles, middles.clip(*contacts.box))
        np.testing.assert_allclose(passed[-1], pusher.path(push, 1)[1][0], atol=1e-9)
        if contacts.turn:
            across = passed[-1, :, :2] @ [np.cos(push.heading), np.sin(push.heading)]
            assert np.ptp(across) < 1e-9


def test_a_push_stops_before_a_wall():
    points, kinds = flat_scene(wall=True)
    pusher = Pusher(CONTACTS, 0.8, points, kinds, kinds == 0)
    push = pusher.draw(1, [], np.random.default_rng(0))[0]._replace(
        start=np.zeros(2), heading=np.pi, speed=0.3
    )
    assert pusher.path(push, 8)[2].tolist() == [True] * 3 + [False] * 5


@pytest.mark.parametrize("scene", [flat_scene(), solid_scene()])
def test_the_search_goes_round_to_the_side_from_which_a_push_helps(scene):
    points, kinds = scene
    axes = points.shape[1]
    planner = Planner(TouchRule(carrier(axes), 0.2), (-0.8, 0.8), contacts=CONTACTS, candidates=48)
    goal = GoalPose(points + np.eye(axes)[0])  # towards the pusher
    actions = planner.plan(([points] * 2, kinds), goal)
    assert actions[-1, 0] > 0 and actions.cumsum(0)[:, 0].min() < -4
    assert goal(planner.best_rollout)[0] < 1
    np.testing.assert_allclose(
        planner.best_rollout.scripts[0, -1], points[kinds == 2] + actions.sum(0), atol=1e-9
    )
    assert planner.plan(([points] * 2, kinds), GoalPose(points)).tolist() == [[0] * axes]


def test_a_pusher_that_is_walled_in_says_so():
    points, kinds = flat_scene()
    points = np.vstack([points, 0.7 * SQUARE + [3, 0]])
    kinds = np.r_[kinds, [1] * len(SQUARE)]
    pusher = Pusher(CONTACTS, 0.8, points, kinds, kinds == 0)
    assert all(
        push.entry is None or push.start[0] > -1 for push in pusher.draw(20, [], np.random.default_rng(0))
    )
    planner = Planner(TouchRule(carrier(2), 0.2), (-0.8, 0.8), contacts=CONTACTS)
    assert not planner.plan(([points] * 2, kinds), GoalPose(points - [1, 0])).any()


def test_the_costs_of_a_pose_and_a_region():
    turned = SQUARE @ [[0, 1], [-1, 0]] + [3, 0]
    rows = np.arange(len(SQUARE))
    rollouts = Rollouts(None, None, turned[None, None], SQUARE, rows, rows >= 0)
    spread = 2 * np.square(SQUARE).sum(1).mean()
    assert GoalPose(SQUARE)(rollouts) == pytest.approx(np.sqrt(9 + spread))
    assert GoalPose(SQUARE, turning=2)(rollouts) == pytest.approx(np.sqrt(9 + 4 * spread))
    region = np.vstack([turned, [[50, 0]]])
    assert Chamfer(region, cover=0)(rollouts) == 0 < Chamfer(region)(rollouts)
    with pytest.raises(InputError, match="a row for each particle"):
        GoalPose(SQUARE[:4])(rollouts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clearance": 0}, "standoff must be above 0"),
        ({"standoff": 2}, "no larger than the clearance"),
        ({"speeds": (2, 1)}, "low to high"),
        ({"speeds": 1}, "two numbers"),
        ({"bounds": (0, 1)}, "two .x, y. corners"),
        ({"lift": np.nan}, "finite"),
        ({"turn": 1}, "give lift too"),
    ],
)
def test_bad_contacts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Contacts(**{"clearance": 1, "speeds": (1, 2)} | options)


def test_each_script_may_start_from_a_place_of_its_own():
    model = pcloud.load("pusht")
    points = PushTPolicy.particles([0, 0, 256, 256, 0])
    starts = np.array([[[256, 238.0]], [[178, 270]]])
    scripts = starts[:, None] + np.arange(1, 4)[:, None, None] * [6, 6]
    together = model.rollout([points] * 2, PushTPolicy.KINDS, scripts, starts=starts)
    for start, script, future in zip(starts, scripts, together, strict=True):
        alone = model.rollout([np.vstack([points[:-1], start])] * 2, PushTPolicy.KINDS, script)
        assert np.abs(alone[-1] - points)[:-1].max() > 5
        np.testing.assert_allclose(future, alone, atol=0.5)  # their random walks differ
    with pytest.raises(InputError, match="a frame for each script"):
        model.rollout([points] * 2, PushTPolicy.KINDS, scripts, starts=starts[0])


def test_a_models_noise_is_no_reason_to_move_far_from_the_object():
    points = PushTPolicy.particles([20, 20, 256, 220, 0])
    ring = 256 + 170 * np.column_stack([np.cos(turns := np.linspace(0, 6.28, 120)), np.sin(turns)])
    points, kinds = np.vstack([points, ring]), np.r_[PushTPolicy.KINDS, [1] * len(ring)]
    planner = PushTPolicy(candidates=24).planner
    for shift in 40 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
        assert not planner.plan(([points] * 2, kinds), GoalPose(points + shift)).any()


def test_level_limits_serve_a_pusher_that_does_not_lift():
    points, kinds = solid_scene()
    limits = [-0.8, -0.8, 0], [0.8, 0.8, 0]
    planner = Planner(TouchRule(carrier(3), 0.2), limits, contacts=CONTACTS, candidates=48)
    actions = planner.plan(([points] * 2, kinds), GoalPose(points + np.eye(3)[0]))
    assert not actions[:, 2].any() and 0.5 < np.linalg.norm(actions, axis=1).max() <= 0.8 + 1e-9


def test_obstacles_with_holes_get_a_note():
    points, kinds = flat_scene(wall=True)
    with pytest.warns(UserWarning, match="lead between them"):
        Pusher(Contacts(0.1, (0.1, 0.3)), 0.8, points, kinds, kinds == 0)
