"""Several scans as one cloud."""

import numpy as np

from pcloud.cloud import PointCloud


def joined(scans: list[PointCloud]) -> PointCloud:
    """The scans in order, numbered by the field `scan` if there are several.

    Where only some have colours or normals the others get zeros, and for a field, NaN.
    """
    if len(scans) == 1:
        return scans[0]

    def join(parts: list[np.ndarray | None], filler: float) -> np.ndarray | None:
        shape = next((part.shape[1:] for part in parts if part is not None), None)
        if shape is None:
            return None
        pairs = [(scan, part) for scan, part in zip(scans, parts, strict=True) if len(scan)]
        return np.concatenate(
            [np.full((len(scan), *shape), filler) if part is None else part for scan, part in pairs]
        )

    fields = (
        {"scan": np.repeat(np.arange(len(scans), dtype=np.int32), [len(scan) for scan in scans])}
        if scans
        else {}
    )
    for name in dict.fromkeys(name for scan in scans for name in scan.fields):
        if (values := join([scan.fields.get(name) for scan in scans], np.nan)) is not None:
            fields[name] = values
    return PointCloud(
        np.concatenate([np.empty((0, 3)), *(scan.points for scan in scans)]),
        join([scan.colors for scan in scans], 0.0),
        join([scan.normals for scan in scans], 0.0),
        fields=fields,
    )
