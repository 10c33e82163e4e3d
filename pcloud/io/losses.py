"""What a written file does not keep of a cloud and its source."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.io import las
from pcloud.io.crs import projection_records
from pcloud.io.las.extra_bytes import RECORD_ID, USER_ID
from pcloud.io.las.writing import WAVEFORMS

IDENTITY = (0, 0, 0, 1, 0, 0, 0)  # a PCD viewpoint


def losses(cloud: PointCloud, suffix: str) -> Iterator[str]:
    """A sentence for each."""
    if cloud.unread:
        yield f"left out, as pcloud does not read them: {', '.join(cloud.unread)}"
    if cloud.faces is not None and suffix not in (".ply", ".npz"):
        yield "the faces are left out; .ply and .npz keep them"
    if cloud.pcd and suffix != ".pcd" and (cloud.pcd.height > 1 or cloud.pcd.viewpoint != IDENTITY):
        yield "the grid and the viewpoint are left out; .pcd keeps them"
    if cloud.las:
        yield from las_losses(cloud.las.header, suffix)
    if cloud.las and cloud.colors is not None and suffix in (".ply", ".pcd") and _needs_16_bits(cloud.colors):
        yield "the colours are rounded to 8 bits; .las, .laz, .csv and .npz keep all 16"


def las_losses(header: Any, suffix: str) -> Iterator[str]:
    """Those of a LAS source's header and records."""
    records = [*header.vlrs, *(header.evlrs or ())]
    if header.global_encoding.waveform_data_packets_external:
        yield "the waveforms are left out: they are in the source's .wdp file, which is not copied"
    if suffix in las.SUFFIXES:
        if any(record.user_id == "copc" for record in records):
            yield "the COPC index is left out, so this is an ordinary file"
        return
    if projection_records(header):
        yield "the coordinate system is left out; .las and .laz keep it"
    if any((record.user_id, record.record_id) == WAVEFORMS for record in records):
        yield "the waveforms are left out; .las and .laz keep them"
    others = {
        record.user_id
        for record in records
        if record.user_id not in ("LASF_Projection", "liblas", "laszip encoded", "copc")
        and (record.user_id, record.record_id) not in (WAVEFORMS, (USER_ID, RECORD_ID))
    }
    if others:
        yield f"the records of {', '.join(sorted(others))} are left out; .las and .laz keep them"


def _needs_16_bits(colors: np.ndarray) -> bool:
    """Scanners widen 8 bits by a factor of 256 or 257."""
    levels = np.rint(np.nan_to_num(colors[:: max(1, len(colors) // 10_000)]) * 65535)
    return bool((levels % 256).any() and (levels % 257).any())
