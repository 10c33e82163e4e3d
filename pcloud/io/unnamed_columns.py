"""Recognise normals and colours among the columns of a table that has no header."""

import numpy as np


def guessed_names(columns: list[np.ndarray], leica: bool) -> list[str]:
    """x, y and z, then normals and colours in either order; any other is `column_<place from 0>`.

    Args:
        columns: (N,) each.
        leica: the file is in Leica's PTS layout, whose fourth column is the intensity.
    """
    names = ["x", "y", "z"]
    if leica and len(columns) in (4, 7, 10):
        names.append("intensity")
    elif (
        len(columns) >= 7
        and not (_role(columns[3:6]) or _are_flags(columns[3:6]))
        and _are_levels(columns[4:7])
    ):
        names.append("column_3")  # an intensity before the colours, as Semantic3D has
    while (role := _role(columns[len(names) : len(names) + 3])) and role[0] not in names:
        names += role
    return names + [f"column_{place}" for place in range(len(names), len(columns))]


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


def _are_flags(columns: list[np.ndarray]) -> bool:
    """Only 0 and 1: black, a pure colour, or normals that were never found."""
    return all(column.dtype.kind in "fiu" and np.isin(column, (0, 1)).all() for column in columns)
