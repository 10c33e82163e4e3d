"""PointCloud2 through `read` and the commands."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from tests.io.bags.logs import KINDS, Log, pose

POINTS = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)


def two_sensors(kind="ros1"):
    log = Log(kind)
    for number in range(3):
        log.cloud("/z/points", 0.1 + number, POINTS + number)
        log.cloud("/a/points", 0.2 + number, -POINTS)
    return log


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_cloud_and_any_other(tmp_path, kind):
    path = two_sensors(kind).save(tmp_path / "run")
    for name in [path] if kind == "ros1" else [path, *path.glob("run*")]:
        with pytest.warns(UserWarning, match="reading /z/points; it also has /a/points"):
            assert np.array_equal(pcloud.read(name).points, POINTS)
        assert np.array_equal(pcloud.read(name, topic="a/points").points, -POINTS)
        assert np.array_equal(pcloud.read(name, topic="/z/points", index=1).points, POINTS + 1)
        assert np.array_equal(pcloud.read(name, topic="/z/points", index=-1).points, POINTS + 2)


@pytest.mark.parametrize("order", "<>")
def test_padding_byte_order_colours_and_other_fields(tmp_path, order):
    layout = {
        "names": ["rgb", "x", "y", "z", "ring", "histogram"],
        "formats": [order + "f4", order + "f8", order + "f4", order + "f4", order + "u2", (order + "i2", 2)],
        "offsets": [0, 8, 16, 20, 25, 28],
        "itemsize": 36,
    }
    records = np.zeros((2, 3), layout)
    records["x"] = 5e6 + np.arange(6).reshape(2, 3) / 8
    records["z"][1, 0] = np.nan
    records["rgb"] = np.array(0xFF3300, np.uint32).view(np.float32)
    records["ring"] = 300
    records["histogram"] = [1, -2]
    log = Log()
    log.cloud("/points", 1, records, padding=5)
    cloud = pcloud.read(log.save(tmp_path / "run"))
    assert np.array_equal(cloud.points[:, 0], 5e6 + np.arange(6) / 8)
    assert cloud.finite.tolist() == [True] * 3 + [False] + [True] * 2
    assert np.allclose(cloud.colors, [1, 0.2, 0])
    assert (cloud.fields["ring"] == 300).all() and cloud.fields["histogram"].tolist() == [[1, -2]] * 6


def test_tf_takes_a_cloud_into_another_frame_as_it_was_at_its_stamp(tmp_path):
    log = Log()
    log.tf(0, "/base", "lidar", pose((0, 0, 1), (0, 0, np.pi / 2)), topic="/tf_static")
    for time in (0.8, 1.2):
        log.tf(time, "map", "base", pose((time, 0, 0)), name="tf/tfMessage")
    log.tf(1.6, "map", "base", pose((1.6, 0, 0)))
    log.cloud("/points", 1, np.array([[1.0, 0, 0], [0, 0, 0]]), late=0.5)
    log.cloud("/points", 3, POINTS)
    path = log.save(tmp_path / "run")
    np.testing.assert_allclose(pcloud.read(path, frame="map").points, [[1, 1, 1], [np.nan] * 3], atol=1e-6)
    with pytest.raises(InputError, match=r"does not say where lidar is in map at 3\.00 s"):
        pcloud.read(path, index=1, frame="map")
    with pytest.raises(InputError, match="from lidar to odom; its frames are base, lidar, map"):
        pcloud.read(path, frame="odom")


def test_a_latched_cloud_takes_the_pose_of_a_sensor_at_rest(tmp_path):
    log = Log()
    log.cloud("/points", 0, np.array([[1.0, 0, 0]]))
    for time in (5, 5.2, 5.4):
        log.tf(time, "map", "lidar", pose((time / 1000, 2, 0)))
    with pytest.warns(UserWarning, match=r"from 5\.00 to 5\.40 s\. Nothing moves"):
        cloud = pcloud.read(log.save(tmp_path / "run"), frame="map")
    np.testing.assert_allclose(cloud.points, [[1.005, 2, 0]], atol=1e-6)


def test_refusals_name_the_bag_and_the_cause(tmp_path):
    log = two_sensors()
    log.cloud("/empty", 5, POINTS[:0])
    short = log.cloud("/short", 5, POINTS)
    short.data = short.data[:-4]
    path = log.save(tmp_path / "run")
    for choice, cause in [
        ({"topic": "/rosout"}, "no PointCloud2 topic /rosout; choose one of /a/points, /empty"),
        ({"topic": "/a/points", "index": 3}, "index is 3, but /a/points has 3 messages"),
        ({"topic": "/empty"}, "holds no points"),
        ({"topic": "/short"}, "do not fit its 200 points"),
    ]:
        with pytest.raises(InputError, match=rf"run\.bag: .*{cause}"):
            pcloud.read(path, **choice)
    with pytest.raises(InputError, match="holds no PointCloud2"):
        pcloud.read(Log().save(tmp_path / "quiet"))
    np.save(tmp_path / "a.npy", POINTS)
    with pytest.raises(InputError, match="are for ROS bags"):
        pcloud.read(tmp_path / "a.npy", index=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_bag_that_is_cut_short(tmp_path, kind, share):
    path = two_sensors(kind).save(tmp_path / "run")
    file = path if kind == "ros1" else next(path.glob("run*"))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=r"run.*cannot be read as a bag"):
        pcloud.read(path)


def test_without_rosbags_it_says_what_to_install(tmp_path, monkeypatch):
    path = two_sensors().save(tmp_path / "run")
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(InputError, match=r"pip install '\.\[ros\]'"):
        pcloud.read(path)


def test_info_lists_the_topics_and_predict_labels_the_chosen_cloud(command):
    two_sensors("mcap").save("logs/run")
    facts = json.loads(command("info", "logs/run", "--json").out)
    assert facts["topics"]["/a/points"] == {"type": "sensor_msgs/msg/PointCloud2", "messages": 3}
    assert facts["seconds"] == 2.2
    command("predict", "shapenetpart", "logs", "--topic=/z/points", "--index=2", "-o", "parts/")
    assert np.array_equal(pcloud.read("parts/run.ply").points, POINTS + 2)

    np.save("logs/scan.npy", POINTS)  # beside other clouds, a bag is not asked for
    results = json.loads(command("predict", "shapenetpart", "logs", "--json").out)["results"]
    assert [Path(result["file"]).name for result in results] == ["scan.npy"]
