"""PointCloud2 messages."""

from typing import Any

import numpy as np

from pcloud.cloud import PcdSource, PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import check_distinct, from_columns
from pcloud.io.pcd import PADDING, unpack_colors
from pcloud.limits import check_points

CLOUDS = ("PointCloud2",)
DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "?"), 1))


def decode_cloud(message: Any) -> PointCloud:
    """Every field, in the message's own frame. An organised cloud comes row by row."""
    count = message.height * message.width
    check_points(count)
    if not count:
        return PointCloud(np.empty((0, 3)))
    fields = [field for field in message.fields if field.name != PADDING]
    check_distinct(field.name for field in fields)
    row_step = max(message.row_step, message.width * message.point_step)  # many drivers leave it at zero
    order = ">" if message.is_bigendian else "<"
    try:
        layout = {
            "names": [field.name for field in fields],
            "formats": [
                (order + DATATYPES[field.datatype], (field.count,) if field.count > 1 else ())
                for field in fields
            ],
            "offsets": [field.offset for field in fields],
            "itemsize": message.point_step,
        }
        shape = message.height, message.width
        records: Any = np.ndarray(shape, layout, message.data, strides=(row_step, message.point_step))  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"the message's fields do not fit its {count} points and {len(message.data)} bytes; "
            "choose another index"
        ) from error
    columns = {name: records[name].reshape(count, *records[name].shape[2:]) for name in records.dtype.names}
    native = {name: np.asarray(values, values.dtype.newbyteorder("=")) for name, values in columns.items()}
    with np.errstate(invalid="ignore"):  # a sensor's NaN may be of the signalling kind
        cloud = from_columns(unpack_colors(native))
    cloud.pcd = PcdSource(message.width, message.height, (0, 0, 0, 1, 0, 0, 0))
    return cloud


def move_cloud(cloud: PointCloud, pose: np.ndarray) -> None:
    """Take it into another frame, in place. Rows at the sensor's origin, which mean no return, become NaN."""
    cloud.points[~cloud.points.any(1)] = np.nan
    with np.errstate(invalid="ignore"):
        cloud.points = cloud.points @ pose[:3, :3].T + pose[:3, 3]
    if cloud.normals is not None:
        cloud.normals = cloud.normals @ pose[:3, :3].T.astype(cloud.normals.dtype)
