from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import pcloud
from pcloud import InputError
from pcloud.sim import Tabletop
from pcloud.sim.cameras import Cameras


@pytest.fixture(scope="module")
def model():
    return pcloud.load("tabletop-visual")


@pytest.fixture(scope="module")
def prediction(model, filmed):
    return model.rollout(filmed[:13], filmed.robot[13:19])


def test_it_foresees_the_things_better_than_if_they_stayed(model, filmed, prediction):
    still = model.rollout(filmed[:13], filmed.robot[13:19], still=True)
    objects = (filmed.kinds[13:19] == 0) | ((filmed.kinds[12] == 0) & (filmed.kinds[13:19] != 2))
    ours, theirs = (
        np.square(own.colors / 255 - filmed.colors[13:19] / 255)[objects].mean()
        for own in (prediction, still)
    )
    assert ours < 0.6 * theirs
    assert np.median(np.abs(prediction.depths - filmed.depths[13:19])[objects]) < 0.002


def test_there_is_a_particle_for_each_pixel_and_scenery_stays(filmed, prediction):
    cloud, scenery = filmed[12:13].cloud(), prediction.kinds == 1
    np.testing.assert_allclose(prediction.positions[-1, scenery], cloud.points[scenery], atol=1e-5)
    np.testing.assert_allclose(prediction.particle_colors, cloud.colors, atol=1e-6)
    assert np.abs(prediction.positions[-1] - cloud.points)[prediction.kinds == 0].max() > 0.01


def test_without_motion_the_last_frame_comes_back(model, filmed):
    same = model.rollout(filmed[:13], filmed.robot[12:13], still=True)
    assert (np.abs(same.colors[0].astype(int) - filmed.colors[12]).max(3) > 1).mean() < 0.005


def test_half_precision_does_not_reach_the_cameras(model, filmed):
    def drawn():
        return model.rollout(filmed[:2], filmed.robot[1:2], poses=filmed.poses[1, ::-1], still=True).depths

    with torch.autocast("cpu"):
        found = drawn()
    np.testing.assert_allclose(found, drawn(), atol=1e-4)


def test_labels_earlier_frames_and_the_world_s_origin_do_not_matter(model, filmed, prediction):
    video, shift = filmed[11:13], np.eye(4)
    shift[:3, 3] = 4e5, -3e5, 20
    moved = replace(video, poses=shift @ video.poses, robot=video.robot + shift[:3, 3], kinds=None)
    found = model.rollout(moved, filmed.robot[13:15] + shift[:3, 3])
    np.testing.assert_allclose(found.positions - shift[:3, 3], prediction.positions[:2], atol=1e-3)


def test_a_new_viewpoint_shows_what_a_camera_there_saw(model, filmed):
    first = {name: getattr(filmed, name)[11:13, :1] for name in ("colors", "depths", "poses")}
    video = replace(filmed[11:13], **first, intrinsics=filmed.intrinsics[:1], kinds=None)
    drawn = model.rollout(video, filmed.robot[12:13], poses=filmed.poses[12, 1:], still=True)
    shown = drawn.depths[0, 0] > 0
    assert shown.mean() > 0.4
    assert (np.abs(drawn.depths[0, 0] - filmed.depths[12, 1])[shown] < 0.015).mean() > 0.8


def test_moving_cameras_and_images_of_another_shape(model, filmed):
    video, turns = filmed[11:13], np.tile(np.eye(4), (2, 1, 1, 1))
    turns[1, 0, :3, :3] = Rotation.from_euler("z", 0.2).as_matrix()
    video = replace(video, colors=video.colors[:, :, :101], depths=video.depths[:, :, :101], kinds=None)
    fixed, turning = (
        model.rollout(video, filmed.robot[13:15], poses=own) for own in (None, turns @ video.poses)
    )
    assert [np.array_equal(*pair) for pair in zip(fixed.colors, turning.colors, strict=True)] == [True, False]
    assert fixed.colors.shape == (2, 2, 101, 128, 3)


def test_a_camera_s_jitter_changes_nothing_and_a_small_move_stays_sharp(model):
    world = Tabletop(particles=4096, seed=3)
    first, moved = (Cameras(world.model, target=(x, 0, 0)) for x in (0, 0.01))
    before, after = first.shoot(world.data), moved.shoot(world.data)
    robot = np.stack([world.driven(world.command)] * 2)
    video = pcloud.Video([before.colors] * 2, [before.depths] * 2, first.intrinsics, first.poses, robot)
    jittered = first.poses.copy()
    jittered[:, :3, 3] += 1e-4
    fixed, shaken, drawn = (
        model.rollout(video, robot[:1], poses=own, still=True).colors[0].astype(int)
        for own in (None, jittered, moved.poses)
    )
    assert (shaken == fixed).all()
    assert np.abs(drawn - after.colors).mean() < 0.5 * np.abs(fixed - after.colors).mean()


def test_a_changed_geometry_is_checked_and_reaches_the_network(filmed):
    model = pcloud.load("tabletop-visual")
    model.geometry = replace(model.geometry, k=4)
    model.particles(filmed[:2])
    assert model.network.interlacer.geometry.k == 4
    model.geometry.slack = -1
    with pytest.raises(InputError, match=r"geometry\.slack"):
        model.particles(filmed[:2])


def test_its_particles_roll_out_as_it_does(model, filmed, prediction):
    history, kinds, features, _ = model.particles(filmed[:13])
    future = model.dynamics.rollout(history, kinds, filmed.robot[13:15], features=features)
    apart = np.linalg.norm(future[:, kinds == 0] - prediction.positions[:2, prediction.kinds == 0], axis=2)
    assert np.quantile(apart, 0.95) < 0.004  # the voxel grids differ
    with pytest.raises(InputError, match=r"particles\(\)"):
        model.dynamics.rollout(history, kinds, filmed.robot[13:15])


def test_an_empty_table_and_an_empty_script(model, filmed):
    video = replace(filmed[:2], depths=filmed.depths[:2] * (filmed.kinds[:2] == 1))
    assert (model.rollout(video, filmed.robot[2:4]).kinds == 0).mean() < 0.01
    assert model.rollout(filmed[:2], filmed.robot[:0]).colors.shape == (0, 2, 128, 128, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, video: model.rollout(video.colors, video.robot), "starts from a pcloud.Video"),
        (lambda model, video: model.rollout(video, video.robot[:, :5]), "a row for each driven"),
        (lambda model, video: model.rollout(video, video.robot[None]), "takes one script"),
        (lambda model, video: model.rollout(video, video.robot * np.nan), "not finite"),
        (lambda model, video: model.rollout(replace(video, dt=0.03), video.robot), "resample"),
        (lambda model, video: model.rollout(video, video.robot[:1], poses=video.poses), "poses must be"),
        (lambda model, video: model.rollout(video, video.robot * 1000), "in metres"),
        (lambda model, video: model.predict(video), "call rollout"),
    ],
)
def test_refusals(model, filmed, call, message):
    with pytest.raises(InputError, match=message):
        call(model, filmed[:2])
