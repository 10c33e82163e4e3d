"""ScanObjectNN's HDF5 release."""

from functools import partial
from pathlib import Path

from pcloud.core import Source
from pcloud.errors import InputError
from pcloud.progress import Track
from pcloud.shapes.datasets.shapes import Shapes, first_layout
from pcloud.shapes.datasets.shards import read_shards

CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
HARDEST = "objectdataset_augmentedrot_scale75"  # PB_T50_RS, the variant that papers report


def read_split(source: Source, split: str, track: Track) -> Shapes | None:
    """The split of whichever release is there."""
    return first_layout(source, split, partial(from_shards, variant=source.variant))


def from_shards(folder: Path, split: str, variant: str | None = None) -> Shapes | None:
    """`{training,test}_<variant>.h5`. Without a `variant`: the hardest, or the only one there."""
    found = {
        path.stem.partition("_")[2]
        for prefix in ("training", "test")
        for path in folder.glob(f"{prefix}_objectdataset*.h5")
    }
    if not found:
        return None
    variant = variant or (min(found) if len(found) == 1 else HARDEST)
    path = folder / f"{'training' if split == 'train' else 'test'}_{variant}.h5"
    if not path.is_file():
        raise InputError(f"{path} is missing; data.variant may be {', '.join(sorted(found))}")
    return read_shards([path], CLASSES, "y")
