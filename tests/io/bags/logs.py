"""Write bags as drivers do, in each kind of storage."""

from functools import cache
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

KINDS = ("ros1", "sqlite", "mcap")
EPOCH = 1_700_000_000 * 10**9
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}


@cache
def types_of(kind):
    if kind != "ros1":
        return get_typestore(Stores.ROS2_HUMBLE)
    types = get_typestore(Stores.ROS1_NOETIC)
    for name in ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"):
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return types


def pose(place=(0, 0, 0), turn=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    matrix[:3, 3] = place
    return matrix


class Log:
    """Messages are recorded `late` seconds after their stamps, so that the bag starts at the time 0."""

    def __init__(self, kind="ros1"):
        self.kind = kind
        self.types = types_of(kind)
        self.records = []
        self.add("/rosout", 0, self.new("std_msgs/String", data="started"))

    def new(self, name, /, **fields):
        return self.types.types[name.replace("/", "/msg/")](**fields)

    def add(self, topic, time, message, late=0.0):
        self.records.append((EPOCH + round(1e9 * (time + late)), topic, message))

    def header(self, time, frame):
        sec, nanosec = divmod(0 if time is None else EPOCH + round(1e9 * time), 10**9)
        stamp = self.new("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.new(
            "std_msgs/Header", stamp=stamp, frame_id=frame, **({"seq": 0} if self.kind == "ros1" else {})
        )

    def cloud(self, topic, time, points, frame="lidar", padding=0, late=0.0):
        """`points` are (n, 3), or records of one or two axes."""
        if not points.dtype.names:
            points = np.ascontiguousarray(points, "<f4").view([(axis, "<f4") for axis in "xyz"])[:, 0]
        points = np.atleast_2d(points)
        fields = [
            self.new(
                "sensor_msgs/PointField",
                name=name,
                offset=offset,
                datatype=DATATYPES[dtype.base.str[1:]],
                count=dtype.itemsize // dtype.base.itemsize,
            )
            for name, (dtype, offset) in points.dtype.fields.items()
        ]
        data = np.pad(points.view(np.uint8), ((0, 0), (0, padding)))
        message = self.new(
            "sensor_msgs/PointCloud2",
            header=self.header(time, frame),
            height=points.shape[0],
            width=points.shape[1],
            fields=fields,
            is_bigendian=points.dtype["x"].byteorder == ">",
            point_step=points.itemsize,
            row_step=data.shape[1],
            data=data.ravel(),
            is_dense=False,
        )
        self.add(topic, time, message, late)
        return message

    def _parts(self, matrix, name, sign):
        turn = sign * Rotation.from_matrix(matrix[:3, :3]).as_quat()
        place = self.new(f"geometry_msgs/{name}", **dict(zip("xyz", matrix[:3, 3], strict=True)))
        return place, self.new("geometry_msgs/Quaternion", **dict(zip("xyzw", turn, strict=True)))

    def tf(self, time, parent, child, matrix, topic="/tf", sign=1, name="tf2_msgs/TFMessage", late=0.0):
        place, turn = self._parts(matrix, "Vector3", sign)
        link = self.new(
            "geometry_msgs/TransformStamped",
            header=self.header(time, parent),
            child_frame_id=child,
            transform=self.new("geometry_msgs/Transform", translation=place, rotation=turn),
        )
        self.add(topic, time, self.new(name, transforms=[link]), late)

    def pose(self, topic, time, frame, matrix, sign=1):
        place, turn = self._parts(matrix, "Point", sign)
        own = self.new("geometry_msgs/Pose", position=place, orientation=turn)
        self.add(
            topic, time, self.new("geometry_msgs/PoseStamped", header=self.header(time, frame), pose=own)
        )

    def joints(self, time, angles, topic="/joint_states", stamped=True, late=0.0):
        message = self.new(
            "sensor_msgs/JointState",
            header=self.header(time if stamped else None, ""),
            name=list(angles),
            position=np.array([*angles.values()], float),
            velocity=np.empty(0),
            effort=np.empty(0),
        )
        self.add(topic, time, message, late)

    def image(self, topic, time, pixels, encoding, frame="optical", padding=0):
        rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
        data = np.pad(rows, ((0, 0), (0, padding)))
        message = self.new(
            "sensor_msgs/Image",
            header=self.header(time, frame),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=encoding,
            is_bigendian=int(pixels.dtype.byteorder == ">"),
            step=data.shape[1],
            data=data.ravel(),
        )
        self.add(topic, time, message)

    def compressed(self, topic, time, data, format, frame="optical"):
        fields = {"header": self.header(time, frame), "format": format, "data": np.frombuffer(data, np.uint8)}
        self.add(topic, time, self.new("sensor_msgs/CompressedImage", **fields))

    def info(self, topic, intrinsics, size, distortion=(), model="plumb_bob", binning=0, rectified=None):
        matrices = {
            "d": np.array(distortion, float),
            "k": np.ravel(intrinsics).astype(float),
            "r": np.eye(3).ravel(),
            "p": np.c_[intrinsics if rectified is None else rectified, np.zeros(3)].ravel(),
        }
        roi = self.new(
            "sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
        )
        message = self.new(
            "sensor_msgs/CameraInfo",
            header=self.header(0, "optical"),
            height=size[0],
            width=size[1],
            distortion_model=model,
            binning_x=binning,
            binning_y=binning,
            roi=roi,
            **{name.upper() if self.kind == "ros1" else name: values for name, values in matrices.items()},
        )
        self.add(topic, 0, message)

    def save(self, stem):
        path = Path(f"{stem}.bag" if self.kind == "ros1" else stem)
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.kind == "ros1":
            writer, serialise = rosbag1.Writer(path), self.types.serialize_ros1
            writer.set_compression(writer.CompressionFormat.LZ4)
        else:
            storage = rosbag2.StoragePlugin.MCAP if self.kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
            writer, serialise = (
                rosbag2.Writer(path, version=8, storage_plugin=storage),
                self.types.serialize_cdr,
            )
        connections = {}
        with writer:
            for recorded, topic, message in sorted(self.records, key=lambda record: record[0]):
                key = topic, message.__msgtype__
                if key not in connections:
                    connections[key] = writer.add_connection(*key, typestore=self.types)
                writer.write(connections[key], recorded, serialise(message, key[1]))
        return path
