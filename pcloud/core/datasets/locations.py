"""Where data is: folders, and the clutter that comes with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io import READABLE
from pcloud.io.npy import DAMAGE
from pcloud.io.pointcept import is_part
from pcloud.io.text_layout import has_rows

DEEPEST = 3  # how many folders may wrap a dataset, as they do after unpacking
CHECKPOINT = "last.ckpt"  # its name in a run folder, which marks that folder as no data


def entries(folder: Path) -> list[Path]:
    """A folder's content in name order, without hidden files and `__MACOSX`."""
    found = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted(found, key=lambda path: path.name)


def walk(folder: Path) -> Iterator[Path]:
    """The files at any depth, in name order, without clutter and run folders."""
    for path in entries(folder):
        if not path.is_dir():
            yield path
        elif not (folder.resolve().is_relative_to(path.resolve()) or (path / CHECKPOINT).exists()):
            yield from walk(path)  # but not through a link back to a folder above


def files_under(folder: Path) -> list[Path]:
    """The point files among those."""
    readable = (path for path in walk(folder) if path.suffix.lower() in READABLE)
    return [path for path in readable if not (is_part(path) or is_note(path))]


def relative_names(root: Path, paths: Sequence[Path]) -> list[str]:
    """What to call each path: its place below `root`, or its own name if it is the root."""
    return [path.resolve().name if path == root else path.relative_to(root).as_posix() for path in paths]


def is_note(path: Path) -> bool:
    """Whether a .txt, .csv or .npy file holds something, but no coordinates: prose, or a value per point.

    A damaged or empty file is no note, so that reading it gives the cause.
    """
    if path.suffix.lower() == ".npy":
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (OSError, *DAMAGE):
            return False
        return array.shape[1:] in ((), (1,)) and not array.dtype.names
    if path.suffix.lower() not in (".txt", ".csv") or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(2**16)
    return bool(start.strip()) and "\0" not in start and not has_rows(start.splitlines())


def folders_under(root: Path) -> Iterator[Path]:
    """`root` and the folders a few levels below it, the shallowest first."""
    level = [root]
    for _ in range(DEEPEST):
        yield from level
        level = [path for folder in level for path in entries(folder) if path.is_dir()]
    yield from level


def read_lines(path: Path) -> list[str]:
    """The lines of a list file that are not blank."""
    if not path.is_file():
        raise InputError(f"{path} is missing; it belongs to the dataset")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text or "\ufffd" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return [line.strip() for line in text.splitlines() if line.strip()]
