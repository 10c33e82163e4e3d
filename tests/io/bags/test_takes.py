"""Joints, poses, clouds and images, matched by their stamps."""

import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

import pcloud
from pcloud import InputError
from pcloud.io.bags import Camera
from tests.io.bags.logs import KINDS, Log, pose

LENS = np.array([[60, 0, 31.5], [0, 60, 23.5], [0, 0, 1]])
SIZE = 48, 64
DEPTHS = np.random.default_rng(0).integers(500, 900, SIZE).astype(np.uint16)
COLORS = np.random.default_rng(1).integers(0, 256, (*SIZE, 3)).astype(np.uint8)
CAMERA = Camera("/cam/depth/image_raw", "/cam/color/image_raw")
TIMES = np.arange(5) / 10


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def plain_depth(log, time):
    log.image(CAMERA.depth, time, DEPTHS, "16UC1")


def plain_color(log, time):
    log.image(CAMERA.color, time, COLORS, "rgb8")


def filmed(kind="ros1", depth=plain_depth, color=plain_color, **lens):
    log = Log(kind)
    log.tf(0, "table", "optical", pose((0, 0, 1), (np.pi, 0, 0)), topic="/tf_static")
    for sensor in ("depth", "color"):
        log.info(f"/cam/{sensor}/camera_info", **{"intrinsics": LENS, "size": SIZE} | lens)
    for time in TIMES:
        depth(log, time)
        color(log, time)
    return log


def video_of(log, folder, camera=CAMERA):
    with pcloud.open_bag(log.save(folder / "run")) as bag:
        (take,) = bag.takes(world="table", cameras=[camera])
        return take.video()


@pytest.mark.parametrize("kind", KINDS)
def test_joints_are_matched_by_name_and_stamp_and_do_not_wrap(tmp_path, kind):
    log = Log(kind)
    for time in np.arange(0, 1.01, 0.04):
        angles = {"lift": time, "wrist": (3 + time + np.pi) % (2 * np.pi) - np.pi}
        log.joints(time, dict(sorted(angles.items(), reverse=bool(time > 0.5))), late=0.3 * (time < 0.5))
        log.joints(time + 0.01, {"finger": -time}, stamped=False)
        log.joints(time, {"lift": 9}, topic="/commands")
    with pcloud.open_bag(log.save(tmp_path / "run")) as bag:
        found = bag.joints([0.14, 0.5, 1.5])
        assert bag.joints([0.5], ["commands"]) == {"lift": 9}
    np.testing.assert_allclose(found["lift"], [0.14, 0.5, np.nan])
    np.testing.assert_allclose(found["wrist"], [3.14, 3.5, np.nan])
    np.testing.assert_allclose(found["finger"], [-0.13, -0.49, np.nan])


def test_poses_go_through_the_tree_and_a_quaternions_sign_does_not_matter(tmp_path):
    log = Log()
    table = pose((1, 2, 0.7), (0, 0, 1))
    log.tf(0, "mocap", "table", table, topic="/tf_static")
    for number, time in enumerate(np.arange(0, 1, 0.02)):
        log.pose("/box/pose", time, "mocap", pose((time, 0, 0), (0, 5 * time, 0)), sign=(-1) ** number)
    times = [0.11, 0.63]
    with pcloud.open_bag(log.save(tmp_path / "run")) as bag:
        found = bag.poses("/box/pose", "table", times)
    np.testing.assert_allclose(table @ found, [pose((t, 0, 0), (0, 5 * t, 0)) for t in times], atol=1e-6)


def test_a_lost_track_parts_the_takes_and_long_ones_are_cut(tmp_path):
    log = Log()
    for time in np.arange(301) / 100:
        log.pose("/box", time, "table", pose((time, 0, 0)), sign=0 if 1.05 < time < 1.95 else 1)
    with pcloud.open_bag(log.save(tmp_path / "run")) as bag:
        with pytest.warns(UserWarning, match=r"9 of 31 frames are left out \(missing: /box in 9\)"):
            takes = bag.takes(world="table", objects=["/box"], frames=10)
        with pytest.raises(InputError, match=r"name the world's frame; .* has box, table"):
            bag.takes(objects=["/box"])
    assert [len(take) for take in takes] == [6, 5, 6, 5]
    for take in takes:
        np.testing.assert_allclose(take.poses["/box"][:, 0, 3], take.times, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_moving_sensor_sets_the_times_and_its_clouds_meet_in_the_world(tmp_path, kind):
    log = Log(kind)
    for time in np.arange(0, 3, 0.05):
        log.tf(time, "table", "lidar", pose((time, 0, 0)))
    stamps = 0.013 + np.arange(80) / 29.7
    for number, time in enumerate(stamps):
        log.cloud("/points", time, np.array([[-time, number, 1]] * (1 + number % 4)), late=0.1 * (number % 2))
    with pcloud.open_bag(log.save(tmp_path / "run")) as bag:
        (take,) = bag.takes(world="table", clouds=["points"])
        firsts = [cloud[0] for cloud in take.clouds()]
        with pytest.raises(InputError, match=r"every 0\.0337 s, .* such as 0\.0673"):
            bag.takes(0.08, world="table", clouds=["points"])
    np.testing.assert_allclose(take.times, stamps[::3], atol=1e-8)
    np.testing.assert_allclose(firsts, [[0, number, 1] for number in range(0, 80, 3)], atol=1e-6)


def test_the_stamps_need_not_be_the_recorders_but_must_share_a_clock(tmp_path):
    log = Log()
    for time in np.arange(10) / 10:
        log.pose("/box", time - 60, "table", pose((time, 0, 0)))
        log.records[-1] = (log.records[-1][0] + 60 * 10**9, *log.records[-1][1:])
        log.pose("/cup", time, "table", pose((time, 0, 0)))
    with pcloud.open_bag(log.save(tmp_path / "run")) as bag:
        (take,) = bag.takes(world="table", objects=["/box"])
        with pytest.raises(InputError, match=r"/cup in 10.*one clock"):
            bag.takes(world="table", objects=["/box", "/cup"])
    np.testing.assert_allclose(take.poses["/box"][:, 0, 3], np.arange(10) / 10, atol=1e-6)


def test_an_object_that_is_seen_once_gets_a_note(tmp_path):
    log = Log()
    log.tf(0, "table", "box", pose())
    log.tf(2, "table", "cup", pose())
    with (
        pcloud.open_bag(log.save(tmp_path / "run")) as bag,
        pytest.warns(UserWarning, match="box is last seen"),
    ):
        bag.takes(world="table", objects=["box"])


def inverse_depth(log, time):
    scale, shift = 10100.0, -1009.0
    values = np.rint(scale / (DEPTHS / 1000) + shift).astype(np.uint16)
    log.compressed(
        CAMERA.depth, time, struct.pack("<iff", 0, scale, shift) + png(values), "32FC1; compressedDepth"
    )


@pytest.mark.parametrize(
    ("kind", "depth", "color"),
    [
        ("ros1", plain_depth, plain_color),
        (
            "sqlite",
            lambda log, time: log.image(
                CAMERA.depth, time, (DEPTHS / 1000).astype(">f4"), "32FC1", padding=4
            ),
            lambda log, time: log.image(CAMERA.color, time + 0.02, COLORS[..., ::-1], "bgr8", padding=3),
        ),
        (
            "mcap",
            lambda log, time: log.compressed(
                CAMERA.depth, time, bytes(12) + png(DEPTHS), "16UC1; compressedDepth png"
            ),
            lambda log, time: log.compressed(CAMERA.color, time, png(COLORS), "rgb8; png compressed bgr8"),
        ),
        ("ros1", inverse_depth, plain_color),
    ],
)
def test_every_encoding_gives_the_same_video(tmp_path, kind, depth, color):
    video = video_of(filmed(kind, depth, color), tmp_path)
    assert (len(video), video.dt) == (5, 0.1) and (video.colors == COLORS).all()
    assert abs(video.depths - DEPTHS / 1000).max() < 1e-4
    np.testing.assert_allclose(video.intrinsics[0], LENS)
    np.testing.assert_allclose(video.cloud().points[:, 2], 1 - DEPTHS.ravel() / 1000, atol=1e-4)


def test_colour_from_another_place_and_size_is_aligned_with_depth(tmp_path):
    columns = np.broadcast_to(np.arange(128, dtype=np.uint8), (96, 128))
    log = filmed(
        depth=lambda log, time: log.image(CAMERA.depth, time, np.full(SIZE, 600, np.uint16), "16UC1"),
        color=lambda log, time: log.image(CAMERA.color, time, columns, "mono8", frame="rgb"),
    )
    log.tf(0, "optical", "rgb", pose((-0.05, 0, 0)), topic="/tf_static")
    log.info("/large_info", [[120, 0, 63], [0, 120, 47], [0, 0, 1]], (96, 128))
    video = video_of(log, tmp_path, CAMERA._replace(color_info="/large_info"))
    shifted = 2 * np.arange(64) + 10  # 5 cm at 60 cm
    assert video.colors[0, 0, 20, :, 0].tolist() == np.where(shifted < 128, shifted, 0).tolist()


def test_distortion_is_taken_out_unless_the_topic_is_rectified(tmp_path):
    columns = np.broadcast_to(1000 + np.arange(64, dtype=np.uint16), SIZE)
    rectified = LENS * [[0.9, 1, 1], [1, 0.9, 1], [1, 1, 1]]

    def both(log, time):
        log.image(CAMERA.depth, time, columns, "16UC1")
        log.image("/cam/depth/image_rect", time, columns, "16UC1")

    log = filmed(depth=both, distortion=[-0.4, 0, 0, 0, 0], rectified=rectified)
    raw = video_of(log, tmp_path / "a")
    assert raw.depths[0, 0, 23, 0] == pytest.approx(1.003)  # 31.5 pixels out, times 0.4 * 0.525 ** 2, is 3.47
    as_it_is = video_of(log, tmp_path / "b", CAMERA._replace(depth="/cam/depth/image_rect"))
    np.testing.assert_allclose(as_it_is.depths[0, 0], columns / 1000, 1e-6)
    np.testing.assert_allclose(as_it_is.intrinsics[0], rectified)


def test_binning_scales_the_intrinsics(tmp_path):
    log = filmed(intrinsics=[[120, 0, 63.5], [0, 120, 47.5], [0, 0, 1]], size=(96, 128), binning=2)
    np.testing.assert_allclose(video_of(log, tmp_path).intrinsics[0], LENS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": (48, 640)}, "are 64 x 48, but the intrinsics of /cam/depth/camera_info are for 640 x 48"),
        ({"intrinsics": np.zeros((3, 3))}, "not calibrated"),
        ({"intrinsics": [[120, 0, 63.5], [0, 120, 47.5], [0, 0, 1]]}, "are for images of about 128 x 96"),
        (
            {"depth": lambda log, time: log.image(CAMERA.depth, time, np.full((48, 64), 900, "f4"), "32FC1")},
            "not millimetres",
        ),
        ({"distortion": [0.1] * 4, "model": "equidistant"}, "equidistant distortion is not read"),
        (
            {"depth": lambda log, time: log.image(CAMERA.depth, time, COLORS, "rgb8")},
            "rgb8 is not read as depth",
        ),
        ({"color": lambda log, time: log.compressed(CAMERA.color, time, b"no", "jpeg")}, "cannot be decoded"),
    ],
)
def test_refused_cameras(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"run\.bag: .*{cause}"):
        video_of(filmed(**changes), tmp_path)


def test_convert_writes_videos_whole_or_not_at_all(command):
    words = "-o", "videos", "--world=table", "--camera", CAMERA.depth, CAMERA.color
    bags = filmed().save("a"), filmed("mcap").save("b"), filmed(size=(10, 10)).save("c")
    assert "c.bag" in command("convert", *bags, *words, status=2).err
    assert json.loads(command("convert", *bags[:2], *words, "--json").out)["frames"] == 10
    assert (pcloud.open_videos("videos")[1].colors == COLORS).all()
    assert "it exists" in command("convert", *bags[:2], *words, status=2).err
