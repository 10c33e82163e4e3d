"""SemanticKITTI's `.label` files: a uint32 for each point, with the class in its low 16 bits."""

from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io.atomic import replacing

SUFFIX = ".label"
LARGEST = 0xFFFF


def read_label_file(path: Path) -> np.ndarray:
    """(N,) classes, without the instance numbers that are kept above them."""
    return np.frombuffer(path.read_bytes(), "<u4") & LARGEST


def write_label_file(path: Path, labels: np.ndarray) -> None:
    """Write (N,) classes. A negative one becomes 0, which the format takes for "unlabeled"."""
    if labels.max() > LARGEST:
        raise InputError(f"{path}: the format holds ids up to {LARGEST}, not {labels.max()}; write .ply")
    with replacing(path) as temporary:
        labels.clip(min=0).astype("<u4").tofile(temporary)
