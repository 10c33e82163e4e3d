"""A bag's topics and messages, through rosbags."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError

TF = "tf2_msgs/msg/TFMessage"
OLD_TF = "tf/msg/tfMessage"  # the same layout, which rosbags' own choice of reader refuses beside the new


class Topic(NamedTuple):
    """What a bag holds under one name."""

    type: str  # such as sensor_msgs/msg/PointCloud2
    messages: int


class Messages:
    """An open bag. Times are seconds from its start, by a message's header, or without one as recorded."""

    def __init__(self, path: Path) -> None:
        try:
            from rosbags import rosbag1, rosbag2
        except ImportError as error:
            raise InputError("bags need rosbags; run pip install '.[ros]' in pcloud's folder") from error
        self._ros1 = path.suffix.lower() == ".bag" and not path.is_dir()
        with _decoding():
            self._reader: Any = (rosbag1 if self._ros1 else rosbag2).Reader(path)
            self._reader.open()
        self._records: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.duration = max(self._reader.duration, 0) / 1e9
        self.topics: dict[str, Topic] = {}
        for connection in sorted(self._reader.connections, key=lambda connection: connection.topic):
            known = self.topics.get(connection.topic, Topic(_type(connection), 0))
            if count := known.messages + connection.msgcount:
                self.topics[connection.topic] = known._replace(messages=count)

    def close(self) -> None:
        self._reader.close()

    def of_type(self, types: Collection[str]) -> list[str]:
        """The topics that have one of those types, which go without their packages."""
        return [name for name, topic in self.topics.items() if topic.type.rpartition("/")[2] in types]

    def find(self, name: str, types: Collection[str]) -> str:
        """The topic of that name, with or without its first slash."""
        fitting = self.of_type(types)
        for topic in fitting:
            if topic.lstrip("/") == name.lstrip("/"):
                return topic
        remedy = f"choose one of {', '.join(fitting)}" if fitting else "pcloud info lists its topics"
        raise InputError(f"it has no {' or '.join(types)} topic {name}; {remedy}")

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message after its topic and the nanosecond at which it was recorded, in that order."""
        with _decoding():
            for connection, recorded, data in self._raw(topics):
                yield connection.topic, recorded, self._decode(connection, data)

    def time(self, header: Any, recorded: int) -> float:
        """Some drivers leave the stamp at zero."""
        stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
        return ((stamp or recorded) - self._reader.start_time) / 1e9

    def times(self, topic: str) -> np.ndarray:
        """(M,) of a topic's messages, in the order of recording."""
        if topic not in self._records:
            pairs = [(at, self.time(message.header, at)) for _, at, message in self.read([topic])]
            self._records[topic] = np.array([at for at, _ in pairs]), np.array([time for _, time in pairs])
        return self._records[topic][1]

    def nth(self, topic: str, index: int) -> tuple[Any, float]:
        """One message and its time. It is found at once if the topic's `times` were asked for."""
        start = None
        if topic in self._records:
            recorded = self._records[topic][0]
            start = int(recorded[index])
            index -= int(np.count_nonzero(recorded < start))
        with _decoding():
            connection, at, data = next(islice(self._raw([topic], start), index, None))
            message = self._decode(connection, data)
        return message, self.time(message.header, at)

    def _raw(self, topics: Collection[str], start: int | None = None) -> Iterator[tuple[Any, int, bytes]]:
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        return self._reader.messages(connections, start) if connections else iter(())  # none would mean all

    def _decode(self, connection: Any, data: bytes) -> Any:
        types = _standard_types(self._ros1)
        return (types.deserialize_ros1 if self._ros1 else types.deserialize_cdr)(data, _type(connection))


def _type(connection: Any) -> str:
    return TF if connection.msgtype == OLD_TF else connection.msgtype


@cache
def _standard_types(ros1: bool) -> Any:
    """Only standard messages are read, and many ROS 2 bags hold no definitions."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    if not ros1:
        return get_typestore(Stores.ROS2_JAZZY)
    types = get_typestore(Stores.ROS1_NOETIC)
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return types


@contextmanager
def _decoding() -> Iterator[None]:
    """Damage shows as errors of rosbags, SQLite and three decompressors, which share no base class."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"it cannot be read as a bag ({str(error).rstrip('.') or type(error).__name__}); if its "
            "recording was cut off, mend it with rosbag reindex, ros2 bag reindex or mcap recover"
        ) from error
