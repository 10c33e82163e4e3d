"""Tables without a header: the usual layouts, and the values that speak against them."""

import numpy as np

from pcloud.errors import AmbiguityError
from pcloud.io.columns import NAME_THEM

MOST_CLASSES = 64  # in one file
FEW_ROWS = 10  # too few to show a pattern
MANY_ROWS = 50  # so many hardly show one by chance
FAR = 1e5  # as a height; as a northing it is usual


def guessed_names(columns: list[np.ndarray], leica: bool) -> list[str]:
    """x, y and z, then normals and colours in either order; any other is `column_<place from 0>`.

    Args:
        columns: (N,) each.
        leica: the file is in Leica's PTS layout, whose fourth column is the intensity.

    Raises:
        AmbiguityError: the values speak against that layout.
    """
    if doubt := _doubt_of_x(columns) or (not leica and _doubt_of_colors(columns)):
        raise AmbiguityError(f"the columns are ambiguous: {doubt}; {NAME_THEM}")
    names = ["x", "y", "z"]
    if leica and len(columns) in (4, 7, 10):
        names.append("intensity")
    elif (
        len(columns) >= 7
        and not (_role(columns[3:6]) or are_flags(columns[3:6]))
        and _are_levels(columns[4:7])
    ):
        names.append("column_3")  # an intensity before the colours, as Semantic3D has
    while (role := _role(columns[len(names) : len(names) + 3])) and role[0] not in names:
        names += role
    return names + [f"column_{place}" for place in range(len(names), len(columns))]


def fits_leica(columns: list[np.ndarray]) -> bool:
    """Whether x, y, z, intensity and perhaps colours suit a table better than a layout with labels."""
    if len(columns) == 4:
        return not _are_small_ids(columns[3]) or len(np.unique(columns[3])) == len(columns[3])
    if len(columns) not in (7, 10) or not (_are_levels(columns[4:7]) or are_flags(columns[4:7])):
        return False
    after_z = ["red"] if are_flags(columns[3:6]) else _role(columns[3:6])
    return not after_z or (after_z[0] == "red" and not _are_small_ids(columns[6]))


def could_be_classes(column: np.ndarray) -> bool:
    """Whether a column holds words or whole numbers, and few different ones."""
    if column.dtype.kind == "f":
        column = column[~np.isnan(column)]
    most = min(MOST_CLASSES, max(FEW_ROWS, len(column) // 3))
    return not is_fractional(column) and len(np.unique(column)) <= most


def _doubt_of_x(columns: list[np.ndarray]) -> str | None:
    """Why the first column may be an id or a time, and the coordinates follow it."""
    if len(columns) < 4 or len(columns[0]) < 2 or any(own.dtype.kind not in "fiu" for own in columns[:4]):
        return None
    first, second, third, fourth = table = np.stack(columns[:4], dtype=np.float64)
    if not np.isfinite(first).all() or _role(columns[3:6])[:1] == ["nx"]:
        return None
    fractional = [is_fractional(column) for column in table]
    ascending = bool((np.diff(first) >= 0).all())
    northing = (abs(third) > FAR).any() and not (abs(fourth) > FAR / 10).any()
    no_share = fractional[3] and ((fourth < 0) | (fourth > 1)).any()  # as an intensity would be
    if not fractional[0] and len(np.unique(first)) == len(first):
        dense = np.ptp(first) < 10 * len(first)
        height = (fractional[3] and any(fractional[1:3])) or (no_share and (dense or ascending))
        numbered = len(first) >= FEW_ROWS and np.ptp(first) == len(first) - 1 and not could_be_classes(fourth)
        unlike_y = np.ptp(first) < 2 * len(first) or all(fractional[1:3])
        if height or northing or numbered or (len(first) >= MANY_ROWS and unlike_y):
            return f"the first column {'counts' if ascending else 'numbers'} the rows, so it may not be x"
    if fractional == [False, True, True, True] and not _is_grid(first, second):
        return "of the first four, only the first holds whole numbers, so it may not be x"
    if fractional[:3] == [False, False, True] and no_share and columns[4:] and is_fractional(columns[4]):
        return "two columns of whole numbers come before three of fractions, so they may not be x and y"
    late = first[0] > 1e9 or (len(first) >= FEW_ROWS and first[0] > 1000 * max(1, abs(table[1:]).max()))
    if ascending and fractional[3] and (late or (len(first) >= FEW_ROWS and northing)):
        return "the first column rises like a clock, so it may not be x"
    if northing and abs(first).max() < FAR / 10 < abs(second).min() and fractional[3]:
        return "the second and third columns look like an easting and a northing"
    return None


def _is_grid(x: np.ndarray, y: np.ndarray) -> bool:
    cells = len(np.unique(x)) * len(np.unique(y))
    return len(x) >= FEW_ROWS and len(x) <= cells < 1.5 * len(x)


def _doubt_of_colors(columns: list[np.ndarray]) -> str | None:
    """The channels of real colours rise and fall together, more than any does with an intensity."""
    if len(columns) < 7 or len(columns[0]) < FEW_ROWS or not _are_levels(columns[3:7]):
        return None
    if _are_small_ids(columns[6]):
        return None
    if _are_small_ids(columns[3]) and not _are_small_ids(columns[4]):
        return "the colours seem to start in the fifth column, after a label"
    with np.errstate(invalid="ignore", divide="ignore"):
        together = np.corrcoef(np.stack(columns[3:7]))
    if len(columns[0]) >= MANY_ROWS and together[2, 3] > max(0.7, together[0, 1] + 0.1):
        return "the colours seem to start in the fifth column, after an intensity"
    return None


def _are_small_ids(column: np.ndarray) -> bool:
    """Words, or classes from -1 up, perhaps with 255 for "no label" among them."""
    if column.dtype.kind not in "fiu":
        return True
    ids = column[column != 255] if (column > 0).sum() > 2 * (column == 255).sum() else column
    return could_be_classes(column) and not ((ids < -1) | (ids >= MOST_CLASSES)).any()


def is_fractional(column: np.ndarray) -> bool:
    """Whether any value lies between whole numbers."""
    return column.dtype.kind == "f" and bool((np.floor(column) < column).any())


def _role(columns: list[np.ndarray]) -> list[str]:
    if len(columns) < 3 or any(column.dtype.kind not in "fiu" for column in columns):
        return []
    table = np.stack(columns, axis=1).astype(np.float64)
    lengths = np.linalg.norm(table, axis=1)
    lengths = lengths[lengths > 0]  # tools write zeros or NaN where they found no normal
    if len(lengths) and np.mean(abs(lengths - 1) < 0.02) > 0.9:
        return ["nx", "ny", "nz"]
    # A last column of only 0 and 1 beside two of fractions is more likely a label than blue.
    fractions = table.min() >= 0 and table.max() <= 1 and (table[:, 2] % 1 > 0).any()
    return ["red", "green", "blue"] if fractions or _are_levels(columns) else []


def _are_levels(columns: list[np.ndarray]) -> bool:
    if any(column.dtype.kind not in "fiu" for column in columns):
        return False
    table = np.stack(columns)
    return bool(table.min() >= 0 and 1 < table.max() <= 255 and (table == np.floor(table)).all())


def are_flags(columns: list[np.ndarray]) -> bool:
    """Only 0 and 1: black, a pure colour, or normals that were never found."""
    return all(column.dtype.kind in "fiu" and np.isin(column, (0, 1)).all() for column in columns)
