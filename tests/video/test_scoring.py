import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from torchmetrics.functional.image import structural_similarity_index_measure

from pcloud.errors import DivergenceError, InputError
from pcloud.io.rgbd import Video
from pcloud.video.report import sections as video_tables
from pcloud.video.scoring.changes import changed_pixels
from pcloud.video.scoring.images import score_videos
from pcloud.video.scoring.other_actions import borrow_motion
from pcloud.video.scoring.similarity import inside, ssim_map
from pcloud.video.scoring.viewpoints import orbit, world_points

HEIGHT, WIDTH, PIXEL = 13, 24, 0.2  # a pixel is so many metres wide on the wall, 2 m away
LENS = np.array([[[10.0, 0, 0], [0, 10, 0], [0, 0, 1]]])


def scene(robot, obj, shade=255):
    """A robot in row 2 and an object in row 6, each of one pixel, at those columns of a black wall."""
    frames = np.arange(len(robot))
    colors = np.zeros((len(robot), 1, HEIGHT, WIDTH, 3), np.uint8)
    kinds = np.ones(colors.shape[:-1], np.uint8)
    colors[frames, 0, 2, robot], kinds[frames, 0, 2, robot] = 90, 2
    colors[frames, 0, 6, obj], kinds[frames, 0, 6, obj] = shade, 0
    points = np.array([[[PIXEL * column, 2 * PIXEL, 2]] for column in robot])
    return Video(colors, np.full(kinds.shape, 2.0), LENS.copy(), np.eye(4)[None], points, kinds, 0.1)


def pushed(speed, frames=6, shade=255):
    columns = 10 + speed * np.arange(frames)
    return scene(columns, columns, shade)


class Follower:
    """Knows that the object goes with the robot."""

    history = 2

    def rollout(self, video, script, *, still=False, **options):
        robot = np.rint(script[:, 0, 0] / PIXEL).astype(int)
        row = video.colors[-1, 0, 6, :, 0]
        return scene(robot, row.argmax() + 0 * robot if still else robot, row.max())


def test_ssim_is_that_of_torchmetrics():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 40, (2, 19, 27, 3)).cumsum(axis=1).clip(0, 255).astype(np.uint8)
    second = (first + rng.normal(0, 12, first.shape)).clip(0, 255).astype(np.uint8)
    pair = (torch.from_numpy(images / 255).permute(0, 3, 1, 2) for images in (first, second))
    expected = structural_similarity_index_measure(*pair, data_range=1.0, return_full_image=True)[1]
    np.testing.assert_allclose(ssim_map(first, second), expected.mean(dim=1), atol=1e-6)
    assert inside(expected).shape[2:] == (9, 17)


def test_the_true_dynamics_are_perfect_and_no_baseline_is():
    videos = [pushed(1), pushed(-1, frames=4), pushed(2)]
    found = score_videos(Follower(), videos, start=2, steps=3).summary()
    assert (found["episodes"], found["too_short"], found["changed_pixels"]) == (2, ["00001"], [4, 4, 4])
    assert [found[name] for name in video_tables.TITLES] == pytest.approx([1, 100, 1, 100])
    assert found["changed_psnr_frozen"] == found["changed_psnr_robot_only"] == 0
    assert found["changed_psnr_other_actions"] == pytest.approx(10 * np.log10(2))  # it left, but went amiss
    assert found["psnr_frozen"] == pytest.approx(-10 * np.log10(2 * (1 + (90 / 255) ** 2) / (HEIGHT * WIDTH)))
    assert found["psnr_frozen"] < found["psnr_robot_only"] < 100
    assert max(found[f"ssim_{way}"] for way in ("frozen", "robot_only", "other_actions")) < 0.99


def test_errors_are_pooled_before_the_logarithm_and_empty_steps_are_left_out():
    late = [5, 5, 5, 6, 7]
    videos = [scene(late, late), scene(late, [5, 5, 5, 5, 7], shade=51)]
    found = score_videos(Follower(), videos, start=1, steps=3).summary()
    last = -10 * np.log10((1 + 0.2**2) / 2)
    assert found["curves"]["changed_psnr_frozen"] == [None, 0, pytest.approx(last)]
    assert found["changed_psnr_frozen"] == pytest.approx(last / 2)
    assert "1 step with none" in " ".join(video_tables.remarks(found))


def test_one_video_in_which_nothing_changes():
    found = score_videos(Follower(), [pushed(0)], start=1, steps=2).summary()
    assert found["changed_psnr"] is found["changed_ssim_frozen"] is found["ssim_other_actions"] is None
    assert found["skipped"] == ["other_actions"] and "other actions" not in video_tables.table(found)[0]
    assert "needs a second video" in " ".join(video_tables.remarks(found))
    json.dumps(found, allow_nan=False)


def test_what_counts_as_changed():
    cases = [  # the kinds before and after, the change of one channel, and whether it counts
        (0, 1, 16, True),
        (1, 0, -16, True),
        (0, 0, 100, True),
        (0, 0, 15, False),
        (0, 0, -15, False),
        (1, 1, 100, False),
        (0, 2, 100, False),
        (2, 0, 100, False),
    ]
    before, after, change, counts = np.transpose(cases)
    video = pushed(0, frames=2)
    video.kinds[:, 0, 0, :8], video.colors[:, 0, 0, :8, 1] = [before, after], [100 + 0 * change, 100 + change]
    assert changed_pixels(video)[0, 0, 0, :8].tolist() == counts.tolist()


def test_without_kinds_the_robot_is_told_by_its_points():
    video = pushed(1)
    bare = replace(video, kinds=None)
    np.testing.assert_array_equal(changed_pixels(bare), changed_pixels(video))
    bare.depths[1, 0, 6, 11] = 0
    assert changed_pixels(bare).sum() == changed_pixels(video).sum() - 1
    bare.depths[2] = 0
    assert not changed_pixels(bare)[1].any()
    found = score_videos(Follower(), [video, bare], start=1, steps=2).summary()
    assert found["without_kinds"] == ["00001"] and "No pixel kinds" in " ".join(video_tables.remarks(found))


def test_the_model_gets_only_copies_of_the_past():
    video, calls = pushed(1), []
    video.poses = video.poses + np.arange(6)[:, None, None, None] * np.eye(4, k=3)
    expected = score_videos(Follower(), [video], start=2, steps=3).summary()

    class Vandal(Follower):
        def rollout(self, given, script, *, poses, intrinsics, **options):
            calls.append((given.kinds, given.poses[:, 0, 0, 3].tolist(), poses[:, 0, 0, 3].tolist()))
            answer = super().rollout(given, script, **options)
            for name in ("colors", "depths", "poses", "robot", "intrinsics"):
                assert not np.shares_memory(getattr(given, name), getattr(video, name))
            for array in (given.colors, given.robot, script, poses, intrinsics):
                array[:] = 0
            return answer

    assert score_videos(Vandal(), [video], start=2, steps=3).summary() == expected
    assert calls == [(None, [1, 2], [3, 4, 5])] * 2


def test_a_divergence_leaves_no_mean_to_flatter():
    class Fragile(Follower):
        def rollout(self, video, script, *, still=False, **options):
            if not still and script[0, 0, 0] < video.robot[-1, 0, 0]:
                raise DivergenceError("the rollout is no longer finite at step 2")
            return super().rollout(video, script, still=still)

    found = score_videos(Fragile(), [pushed(1), pushed(-1)], start=1, steps=2).summary()
    assert list(found["diverged"]) == ["00001"]
    assert list(found["diverged_baselines"]["other_actions"]) == ["00000"]
    assert found["ssim"] is found["changed_psnr"] is found["ssim_other_actions"] is None
    assert found["per_episode"]["00000"]["ssim"] == pytest.approx(1) and found["ssim_robot_only"] < 1
    assert video_tables.table(found)[1].count("diverged") == 2


class Floats(Follower):
    def rollout(self, *arguments, **options):
        return SimpleNamespace(colors=super().rollout(*arguments).colors / 255)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Follower(), {"start": 0}, "raise --start to 1"),
        (Follower(), {"start": 1}, "need 12 frames"),
        (Floats(), {"start": 1, "steps": 2}, "episode 00000: the model's colors"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(InputError, match=message):
        score_videos(model, [pushed(1)], **options)


def test_borrowed_motion_keeps_two_differently_sampled_grippers_whole():
    rng, time = np.random.default_rng(0), np.arange(4)[:, None, None]

    def robot(counts, places, speeds):
        parts = zip(counts, places, speeds, strict=True)
        return np.concatenate([0.06 * rng.random((n, 3)) + at + time * np.array(v) for n, at, v in parts], 1)

    own = robot((330, 270), ([0, 0, 0], [0.4, 0, 0]), ([0, 0, 0.1], [0, 0, 0]))
    other = robot((90, 110), ([0.4, 0.2, 0], [0, 0, 0]), ([0, 0.05, 0], [0.02, 0, 0]))
    script = borrow_motion(own, other)
    shifts = np.repeat([[0, 0.05, 0], [0.02, 0, 0]], (330, 270), axis=0)
    np.testing.assert_allclose(script, own[0] + time[1:] * shifts, atol=1e-6)
    assert borrow_motion(own[:, :0], other).shape == (3, 0, 3)


def table_seen_from(tilt, azimuths, world):
    """Cameras 1 m from the middle of the plane z = 0, and `tilt` degrees from above it, in a moved world."""
    poses = np.tile(np.eye(4), (len(azimuths), 1, 1))
    turns = Rotation.from_euler("xz", [[180 + tilt, azimuth] for azimuth in azimuths], degrees=True)
    poses[:, :3, :3] = turns.as_matrix()
    poses[:, :3, 3] = -poses[:, :3, 2]
    rays = np.stack([*(np.indices((17, 17))[::-1] - 8) / 40, np.ones((17, 17))], axis=2)
    depths = np.array([[-pose[2, 3] / (rays @ pose[2, :3]) for pose in poses]])
    lenses = np.tile([[40.0, 0, 8], [0, 40, 8], [0, 0, 1]], (len(poses), 1, 1))
    return Video(np.zeros((*depths.shape, 3), np.uint8), depths, lenses, world @ poses, np.zeros((1, 1, 3)))


@pytest.mark.parametrize(("tilt", "azimuths"), [(50, [0, 40]), (50, [0, -40]), (50, [0]), (0, [0])])
def test_the_orbit_leaves_the_cameras_and_keeps_looking_at_the_scene(tilt, azimuths):
    world = np.eye(4)
    world[:3] = np.column_stack([Rotation.from_rotvec([1, 2, -0.5]).as_matrix(), [30, -4, 7]])
    video = table_seen_from(tilt, azimuths, world)
    np.testing.assert_allclose(world_points(video, 0, 0)[8, 8], world[:3, 3], atol=1e-5)
    path, _ = orbit(video, 3)
    poses = np.linalg.inv(world) @ np.concatenate([video.poses[0], path])
    np.testing.assert_allclose(poses[:, :3, 3] + poses[:, :3, 2], 0, atol=0.02)
    assert pdist(poses[[*range(len(azimuths)), -1], :3, 3]).min() > 0.5
    if tilt:
        np.testing.assert_allclose(poses[:, 2, 0], 0, atol=1e-3)  # the horizon stays level
