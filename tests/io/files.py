"""What the tests of file formats share."""

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

import pcloud
from tests.support import blob


def read(folder, content, name="shape.off"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pcloud.read(folder / name)


def survey(path, version="1.4", point_format=7):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets, header.system_identifier = [0.01, 0.01, 0.001], [5e5, 6e6, 0], "scanner"
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["made up"]'))
    header.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", "below water", scales=[0.1], offsets=[5]))
    header.add_extra_dim(laspy.ExtraBytesParams("tilt", "3f4"))
    las = laspy.LasData(header)
    las.xyz = 100 * blob(50).astype(float) + [5e5, 6e6, 100]
    las.intensity = las.gps_time = las.depth = np.arange(50)
    las.classification, las.return_number, las.tilt = np.arange(50) % 7, np.arange(50) % 3, blob(50)
    if "red" in header.point_format.dimension_names:
        las.red = 5 * np.arange(50)
    if version == "1.4":
        las.evlrs = VLRList([laspy.VLR("someone", 7, "notes", b"kept" * 30)])
    las.write(path)
    return path
