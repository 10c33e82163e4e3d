"""Depth and colour images, plain or compressed."""

import io
import struct
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pcloud.errors import InputError, error_context
from pcloud.io.bags.lenses import decode_lens
from pcloud.io.bags.messages import Messages
from pcloud.io.rgbd.values import as_metres

IMAGES = ("Image", "CompressedImage")
INFOS = ("CameraInfo",)
# Each encoding's channels, and which of them are red, green and blue.
COLORS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "8UC3": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
DEPTHS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}  # with the units of REP 118
DEPTH_HEADER = struct.Struct("<iff")  # before the PNG of compressedDepth: a format, and two coefficients


class Camera(NamedTuple):
    """An RGB-D camera's topics. Each CameraInfo is by default the `camera_info` beside its images."""

    depth: str
    color: str
    depth_info: str | None = None
    color_info: str | None = None


class Stream:
    """One topic of images, with its lens and its optical frame."""

    def __init__(self, messages: Messages, name: str, info: str | None) -> None:
        self._messages = messages
        self.topic = messages.find(name, IMAGES)
        self._info = messages.find(info, INFOS) if info else _info_beside(messages, self.topic)
        with error_context(self._info):
            # image_proc's naming is all that tells whether distortion was taken out.
            self.lens = decode_lens(messages.nth(self._info, 0)[0], rectified="image_rect" in self.topic)
        self.frame = messages.nth(self.topic, 0)[0].header.frame_id

    def image(self, index: int, depth: bool) -> np.ndarray:
        """(H, W) metres, or (H, W, 3) bytes."""
        with error_context(self.topic):
            message = self._messages.nth(self.topic, index)[0]
            try:
                image = _depths(message) if depth else _colors(message)
            except InputError:
                raise
            except (OSError, TypeError, ValueError, struct.error) as error:
                raise InputError(f"image {index} cannot be decoded ({error}); record it again") from error
            if image.shape[:2] != self.lens.size:
                raise InputError(
                    f"its images are {image.shape[1]} x {image.shape[0]}, but the intrinsics of {self._info} "
                    f"are for {self.lens.size[1]} x {self.lens.size[0]}; name the CameraInfo of these images"
                )
        return image


def _info_beside(messages: Messages, topic: str) -> str:
    known = messages.of_type(INFOS)
    folder = topic
    while "/" in folder:
        folder = folder.rpartition("/")[0]
        if (name := f"{folder}/camera_info") in known:
            return name
    remedy = f"name one of {', '.join(known)}" if known else "record it too"
    raise InputError(f"there is no camera_info beside {topic}; {remedy}")


def _colors(message: Any) -> np.ndarray:
    if hasattr(message, "format"):
        picture = Image.open(io.BytesIO(message.data))
        return np.asarray(picture.convert("RGB"))
    if message.encoding not in COLORS:
        raise InputError(f"{message.encoding} is not read as colour; record one of {', '.join(COLORS)}")
    channels, order = COLORS[message.encoding]
    return _pixels(message, "u1", channels)[..., order]


def _depths(message: Any) -> np.ndarray:
    compressed = hasattr(message, "format")
    encoding = message.format.partition(";")[0].strip() if compressed else message.encoding
    if encoding not in DEPTHS or (compressed and "rvl" in message.format):
        name = message.format if compressed else encoding
        raise InputError(f"{name} is not read as depth; record {' or '.join(DEPTHS)}, plain or as PNG")
    dtype, unit = DEPTHS[encoding]
    if not compressed:
        return as_metres(_pixels(message, dtype, 1)[..., 0], unit, None, np.float32)
    start = DEPTH_HEADER.size if "compressedDepth" in message.format else 0
    values = np.asarray(Image.open(io.BytesIO(message.data[start:])))
    if encoding == "32FC1":  # stored as quantised inverse depth
        _, scale, shift = DEPTH_HEADER.unpack_from(message.data)
        values = np.divide(scale, values - shift, out=np.zeros(values.shape), where=values > 0)
    return as_metres(values, unit, None, np.float32)


def _pixels(message: Any, dtype: str, channels: int) -> np.ndarray:
    """Rows may be padded."""
    number = np.dtype((">" if message.is_bigendian else "<") + dtype)
    strides = message.step, channels * number.itemsize, number.itemsize
    return np.ndarray((message.height, message.width, channels), number, message.data, strides=strides)
