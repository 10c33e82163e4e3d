"""Which rows of a scene a model may look at, and which keep the class that their file gives them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.scenes.standard import CLASSIFICATION, NOISE

# The fields of a LAS file that screening and the models' inputs read.
FIELDS = (CLASSIFICATION, "withheld", "intensity", "return_number", "number_of_returns", "colors")


class Screening(NamedTuple):
    """Masks over a cloud's rows. A row that is ignored and not kept gets no label."""

    ignored: np.ndarray  # never evidence
    kept: np.ndarray  # their label is the file's own class
    counts: dict[str, int]  # the ignored rows by reason, without zeros


def screen(
    cloud: PointCloud, standard: bool, keep: Collection[int] = (), no_return: bool | None = None
) -> Screening:
    """Ignore rows that are not finite, withheld, repeated at (0, 0, 0), or classified as noise.

    Args:
        cloud: a scene.
        standard: whether the ids of a LAS classification are the standard's, so that 7 and 18 are noise.
        keep: other classes that stay as they are. Their points remain evidence.
        no_return: whether rows at (0, 0, 0) count as repeated, for a block of a larger file.

    Raises:
        InputError: there are classes to keep, but no classification.
    """
    classes = cloud.fields.get(CLASSIFICATION)
    if len(keep) and classes is None:
        raise InputError(f"it has no field {CLASSIFICATION}, so there is no class to keep")
    none = np.zeros(len(cloud), bool)
    x, y, z = cloud.points.T
    zeros = (x == 0) & (y == 0) & (z == 0)
    if no_return is None:
        no_return = 1 < int(np.count_nonzero(zeros)) < len(cloud)
    withheld = cloud.fields.get("withheld", none)
    reasons = {
        "not_finite": ~(np.isfinite(x) & np.isfinite(y) & np.isfinite(z)),
        "no_returns": zeros if no_return else none,
        "withheld": withheld == 1 if withheld.shape == none.shape else none,
        "noise": np.isin(classes, NOISE) if standard and cloud.las and classes is not None else none,
    }
    ignored = none.copy()
    counts = {}
    for reason, rows in reasons.items():
        if count := np.count_nonzero(rows & ~ignored):
            counts[reason] = int(count)
        ignored |= rows
    kept = none if classes is None or not len(keep) else np.isin(classes, list(keep))
    return Screening(ignored, kept | reasons["noise"], counts)
