from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pcloud import InputError
from pcloud.dynamics.geometry import Motion, State, color_channels
from pcloud.video.geometry import RgbdSettings, preprocess
from pcloud.video.geometry.matching import match_previous, skin
from pcloud.video.model.network import VisualNetwork, VisualSettings


def kinds_of(video, **settings):
    inputs, kinds = preprocess(video, RgbdSettings(**settings)), np.ones(video.depths[-1].size, int)
    kinds[inputs.splats.pixels] = np.where(
        np.arange(len(inputs.splats.pixels)) < len(inputs.objects.cells), 0, 2
    )
    return kinds.reshape(video.depths[-1].shape)


def assert_sorted(found, truth, least):
    for kind in range(3):
        both, either = (found == kind) & (truth == kind), (found == kind) | (truth == kind)
        assert both.sum() > least * either.sum()


@pytest.mark.parametrize("frame", [1, 12, 22])
def test_pixels_are_sorted_as_the_simulator_knows_them(filmed, frame):
    assert_sorted(kinds_of(filmed[: frame + 1]), filmed.kinds[frame], 0.9)


def test_noisy_depth_with_holes_and_a_tilted_world(filmed):
    video, random = filmed[11:13], np.random.default_rng(0)
    valid = (video.depths > 0) & (random.random(video.depths.shape) > 0.02)
    depths = (video.depths + random.normal(0, 0.001, valid.shape)) * valid
    noisy = turned(replace(video, depths=depths), 2)
    assert_sorted(kinds_of(noisy)[valid[1]], video.kinds[1][valid[1]], 0.85)


def test_cameras_that_disagree_on_the_table_s_height(filmed):
    video = filmed[11:13]
    poses = video.poses.copy()
    poses[:, 1, 2, 3] += 0.006
    assert_sorted(kinds_of(replace(video, poses=poses), slack=0.006), video.kinds[1], 0.95)


def test_repeated_robot_points_count_once(filmed):
    video = filmed[11:13]
    assert (kinds_of(replace(video, robot=video.robot.repeat(8, 1))) == kinds_of(video)).all()


def test_without_colours_a_texture_changes_nothing(filmed):
    video = filmed[11:13]
    textured = replace(video, colors=np.random.default_rng(0).integers(0, 256, video.colors.shape, np.uint8))
    plain, other = (preprocess(own, RgbdSettings(colors=False)).objects for own in (video, textured))
    assert all(map(torch.equal, plain, other))


def test_hues_sort_pixels_as_colours_do_and_leave_a_textured_object_one_cluster(filmed):
    np.testing.assert_array_equal(kinds_of(filmed[:23], colors=False, hues=True), kinds_of(filmed[:23]))
    video = filmed[11:13]
    colors, striped = video.colors.copy(), (video.kinds == 0) & (np.arange(128) % 4 < 2)
    colors[striped] = colors[striped][:, [1, 2, 0]]

    def clusters(own, **settings):
        geometry = RgbdSettings(**settings)
        network = VisualNetwork(VisualSettings(), geometry, Motion())
        history, kinds, looks = (part.detach()[None] for part in network.particles(preprocess(own, geometry)))
        return len(
            network.interlacer.clusters(State(history, kinds, color_channels(looks[..., :3]))).unique()
        )

    textured = replace(video, colors=colors)
    assert clusters(textured, colors=False, hues=True) <= clusters(video) < clusters(textured)


def test_the_table_can_be_named(filmed):
    assert (kinds_of(filmed[:2], table=0.0) == kinds_of(filmed[:2])).mean() > 0.999
    assert not (kinds_of(filmed[:2], table=2.0) != 1).any()


def test_the_backdrop_has_the_table_where_things_stood(filmed):
    video = filmed[11:13]
    colors, depths = (part.numpy() for part in preprocess(video, RgbdSettings()).backdrop)
    bare = replace(video[1:], depths=depths[None]).cloud().points[(video.kinds[1] == 0)[depths > 0]]
    assert np.quantile(np.abs(bare[:, 2]), 0.95) < 1e-3
    table = np.median(video.colors[1][video.kinds[1] == 1], axis=0) / 255
    assert (np.abs(colors[video.kinds[1] == 0] - table).max(1) < 0.01).mean() > 0.9


def test_a_patch_s_last_step_is_found_and_what_was_hidden_has_no_say():
    random = np.random.default_rng(0)
    before, patches = random.random((60, 3)) * 0.3, np.arange(60) // 30
    now, hues = before + np.where(patches[:, None], [0.006, 0, 0], 0), np.eye(3)[patches]
    now[:5] += 0.01
    rows, _, shifts = match_previous((now, hues), (before, hues), patches, np.arange(60) >= 5)
    np.testing.assert_allclose(shifts, np.where(patches[:, None], [0.006, 0, 0], 0), atol=1e-9)
    assert rows.tolist() == [-1] * 5 + list(range(5, 60))


def test_skinned_points_follow_a_turn_better_than_their_nearest_anchors_do():
    robot, points = np.random.default_rng(0).random((2, 200, 3)) * 0.1
    anchors, weights = skin(points, robot)
    turn = Rotation.from_euler("z", 0.5).as_matrix() - np.eye(3)
    steps = (robot @ turn + 1)[anchors]
    skinned, nearest = (
        np.abs(own - points @ turn - 1).mean() for own in ((steps * weights[..., None]).sum(1), steps[:, 0])
    )
    assert skinned < 0.75 * nearest


def turned(video, degrees):
    world = np.eye(4)
    world[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix()
    return replace(video, poses=world @ video.poses, robot=video.robot @ world[:3, :3].T)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda video: replace(video, robot=video.robot[:, ::50]), "14 distinct points are too few"),
        (lambda video: turned(video, 90), "so that z is up"),
        (lambda video: turned(video, 180), "so that z is up"),
        (lambda video: video[:1], "needs two frames"),
        (lambda video: replace(video, robot=video.robot[:, :0]), "no robot points"),
        (lambda video: replace(video, robot=video.robot + 5), "no pixel lies within 1 m"),
        (lambda video: replace(video, depths=0 * video.depths), "no pixel lies within 1 m"),
    ],
)
def test_refusals(filmed, change, message):
    with pytest.raises(InputError, match=message):
        preprocess(change(filmed[:2]), RgbdSettings())
