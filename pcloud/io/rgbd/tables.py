"""Tables with a row of numbers for each frame: a robot's points, or a camera's poses."""

import re
from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io.lines import check_last_number
from pcloud.io.npy import mapped
from pcloud.io.rgbd.calibration import as_poses
from pcloud.io.rgbd.stored import file_error_context
from pcloud.io.rgbd.values import as_numbers
from pcloud.io.rgbd.video import as_robot
from pcloud.io.text_layout import COMMENTS, FILLER, NUMBER, SPACES, SPREADSHEET_ERROR, cells

AXIS = re.compile(r"(?<![a-z])[xyz](?![a-z])", re.IGNORECASE)


def read_robot(path: Path, frames: int) -> np.ndarray:
    """(frames, D, 3) float32."""
    with file_error_context(path):
        table, names = _table(path, frames)
        if table.ndim == 2:
            remedy = "give x, y and z of one point after another, and no other column"
            if table.shape[1] % 3:
                raise InputError(f"a row has {table.shape[1]} numbers; {remedy}")
            axes = "".join((AXIS.findall(name) or ["?"])[-1] for name in names).lower()
            if axes.strip("?") and axes != "xyz" * (len(axes) // 3):
                raise InputError(f"its columns begin {', '.join(names[:6])}; {remedy}")
            table = table.reshape(frames, -1, 3)
        return as_robot(table, frames).astype(np.float32)


def read_poses(path: Path, frames: int) -> np.ndarray:
    """(frames, 4, 4)."""
    with file_error_context(path):
        table, _ = _table(path, frames)
        if table.shape[1:] not in ((12,), (16,), (3, 4), (4, 4)):
            raise InputError(f"it is {table.shape}; give each frame the 16 numbers of its pose, row by row")
        return as_poses(table.reshape(frames, -1, 4))


def _table(path: Path, frames: int) -> tuple[np.ndarray, list[str]]:
    """The numbers, and the columns' names if there is a header."""
    table, names = (as_numbers("it", mapped(path)), []) if path.suffix.lower() == ".npy" else _text(path)
    if (rows := len(np.atleast_1d(table))) != frames:
        raise InputError(f"it has {rows} rows of numbers for {frames} frames; give one row for each frame")
    return table, names


def _text(path: Path) -> tuple[np.ndarray, list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig").replace("\u2212", "-")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save it as text in UTF-8") from error
    check_last_number(text)
    rows: list[np.ndarray] = []
    header = ""
    delimiter = ""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip(FILLER):
            continue
        remark = line.lstrip().startswith(COMMENTS) and not SPREADSHEET_ERROR.match(line)
        if not rows and (remark or _is_title(line)):
            header = header if remark and header else line.lstrip("#/% ")
        elif not remark:
            delimiter = delimiter or _delimiter(line)
            rows.append(_row(line, number, delimiter))
            if len(rows[-1]) != len(rows[0]):
                raise InputError(
                    f"line {number} has {len(rows[-1])} numbers, and those before it {len(rows[0])}; "
                    "give every frame the same columns"
                )
    if not rows:
        return np.empty((0, 0)), []
    names = cells(header.rstrip(FILLER.replace('"', "")), delimiter) if header else []
    return np.stack(rows), names if len(names) == len(rows[0]) else []


def _is_title(line: str) -> bool:
    """Whether words outnumber numbers. A damaged first row that passes for one leaves too few rows."""
    words = re.findall(r'[^\s,;|"]+', line)
    return 2 * sum(bool(NUMBER.fullmatch(word)) for word in words) <= len(words)


def _delimiter(line: str) -> str:
    spaced = re.search(r'[\d."]\s+["\d.+-]', line)  # then any commas are decimal commas
    return next((mark for mark in ";|" if mark in line), SPACES if spaced else ",")


def _row(line: str, number: int, delimiter: str) -> np.ndarray:
    row = cells(line.rstrip(FILLER.replace('"', "")), delimiter)
    if "." not in line:
        row = [cell.replace(",", ".") for cell in row]
    try:
        return np.array(row, np.float64)
    except ValueError as error:
        cell = str(error).partition(": ")[2][:40]
        raise InputError(f"line {number} has {cell}; write plain numbers, and fill any gaps") from error
