"""Delimited text: xyz, pts, csv, txt and asc."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import AmbiguityError, InputError
from pcloud.io.colmap import from_colmap_text, is_colmap
from pcloud.io.columns import (
    COLORS,
    NAME_THEM,
    NORMALS,
    POSITIONS,
    check_distinct,
    find,
    from_columns,
    under_names,
)
from pcloud.io.flattening import checked_colors, flattened, named
from pcloud.io.formulas import escape_formula, unescape_formula
from pcloud.io.lines import check_last_number
from pcloud.io.text_layout import MISSING, SPACES, Layout, cells, find_layout, numbers_columns
from pcloud.io.unnamed_columns import fits_leica, guessed_names, is_fractional

THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
MOST_COLUMNS = 12  # a table that is wider than this, and than it is long, hardly has a point on each row


def read_text(path: Path, given: list[str] | None = None) -> PointCloud:
    """Read a row per point. Without a header or `given` names, the first three columns are x, y and z."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save it as text in UTF-8") from error
    if "\0" in text:
        raise InputError("it holds zero bytes, so it is damaged or not UTF-8; save it as text in UTF-8")
    if re.match(r"\s*ncols\s+\d+\s+nrows\s", text, re.IGNORECASE):
        raise InputError(
            "this is an ESRI grid of heights, not a list of points; export it as x, y, z columns"
        )
    if is_colmap(path, text):
        return from_colmap_text(text)
    check_last_number(text)
    layout = find_layout(text.split("\n"), given)
    del text
    columns = _parsed(layout)

    if given:
        names = given
    elif layout.names is None:
        names = [*"xyz", *(f"column_{place}" for place in range(3, len(columns)))]
    else:
        names = _header_names(layout, len(columns))
    axes = find(names, POSITIONS) or []
    numeric = [*axes, *(find(names, COLORS) or ()), *(find(names, NORMALS) or ())]
    table = under_names(names, columns) if given else dict(zip(names, columns, strict=True))
    values = _numbers(table, numeric, layout)
    _check_coordinates([values[axis] for axis in axes], [names.index(axis) for axis in axes], layout)
    if layout.names is None:
        columns = list(values.values())
        _check_unnamed(columns, layout)
        leica = path.suffix.lower() == ".pts" and (layout.counted or fits_leica(columns))
        return from_columns(dict(zip(guessed_names(columns, leica), columns, strict=True)))
    return from_columns(_colors_as_floats(values))


def write_csv(path: Path, cloud: PointCloud) -> None:
    """Write a header and a row per point, with every digit, and colours in 0..1."""
    import pandas as pd

    colors = checked_colors(cloud)
    columns = named("xyz", cloud.points)
    columns += named(("red", "green", "blue"), None if colors is None else colors.astype(np.float64))
    columns += named(("nx", "ny", "nz"), None if cloud.normals is None else cloud.normals.astype(np.float64))
    columns += [column for name, values in cloud.fields.items() for column in flattened(name, values)]
    check_distinct(name for name, _ in columns)
    table = pd.DataFrame(
        {escape_formula(name): _escaped_cells(values) for name, values in columns}, copy=False
    )
    # Text is quoted, or a spreadsheet set to split at semicolons could find a formula inside a cell.
    plain_text = all(
        values.dtype.kind in "biuf" and not re.search(r"[;\t]|^\s|\s$", name) for name, values in columns
    )
    quoting = csv.QUOTE_MINIMAL if plain_text else csv.QUOTE_NONNUMERIC
    table.to_csv(path, index=False, na_rep="nan", quoting=quoting, lineterminator="\n")


def _escaped_cells(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values.astype(
            np.uint8 if values.dtype.kind == "b" else values.dtype.newbyteorder("="), copy=False
        )
    return np.array([escape_formula(cell) for cell in values.astype(str)])


def _parsed(layout: Layout) -> list[Any]:
    """pandas' columns, of rows that are all equally wide."""
    import pandas as pd

    # From 3.1 on, pandas rounds correctly without being asked.
    exact = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
    try:
        table = pd.read_csv(
            io.BytesIO("\n".join(layout.rows).encode()),
            sep=r"\s+" if layout.delimiter == SPACES else layout.delimiter,
            header=None,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=MISSING,
            low_memory=False,
            **exact,
        )
    except pd.errors.ParserError as error:
        _check_widths(layout)
        raise InputError(f"the rows do not form a table ({str(error).strip()}); export it again") from error
    if len(table) != len(layout.rows):
        raise InputError("a quoted cell runs over several lines; keep each point on one line")
    columns = [table[place] for place in table]
    if columns[-1].isna().any():  # pandas pads a short row without a word
        _check_widths(layout)
    named_width = max((place + 1 for place, name in enumerate(layout.names or ()) if name), default=3)
    while (
        len(columns) > named_width
        and columns[-1].isna().all()
        and not cells(layout.rows[0], layout.delimiter)[len(columns) - 1]
    ):
        columns.pop()
    if len(columns) < 3:
        raise InputError(
            f"line {layout.numbers[0]} has {len(columns)} columns, and x, y and z need three: "
            f"{layout.rows[0][:60]!r}"
        )
    return columns


def _check_widths(layout: Layout) -> None:
    width = len(cells(layout.rows[0], layout.delimiter))
    for number, row in zip(layout.numbers, layout.rows, strict=True):
        if (found := len(cells(row, layout.delimiter))) != width:
            raise InputError(
                f"line {number} has {found} columns, but line {layout.numbers[0]} has {width}: "
                f"{row[:60]!r}; it is cut short or not a point, so complete or remove it"
            )


def _header_names(layout: Layout, width: int) -> list[str]:
    names = [unescape_formula(name) for name in layout.names or ()]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"the header names {len(names)} columns, but line {layout.numbers[0]} has {width}; use decimal "
            f"points if commas separate the columns, and complete the header or {NAME_THEM}"
        )
    names = [name or f"column_{place}" for place, name in enumerate(names[:width])]
    check_distinct(names)
    units = {"".join(re.findall(r"[(\[](.*)[)\]]", name)) for name in find(names, POSITIONS) or ()} - {""}
    if len(units) > 1:
        raise InputError(
            f"x, y and z are in different units ({', '.join(sorted(units))}); convert them to one"
        )
    return names


def _numbers(columns: dict[str, Any], numeric: list[str], layout: Layout) -> dict[str, np.ndarray]:
    """Each column as numbers, with decimal commas understood, or as text if it is not among `numeric`."""
    import pandas as pd

    values = {}
    with_comma = list[tuple[int, str]]()
    with_point = False
    for name, column in columns.items():
        if column.dtype.kind in "iuf" or (column.dtype.kind == "b" and name not in numeric):
            values[name] = column.to_numpy()
            with_point |= column.dtype.kind == "f" and (
                bool(column.notna().all()) or is_fractional(values[name])
            )
            continue
        written = column.fillna("").astype(str).str.strip()
        spelled = written.str.replace(",", ".").str.replace("\u2212", "-").mask(written.isin(MISSING), "nan")
        wrong = pd.to_numeric(spelled, errors="coerce").isna() & (spelled != "nan")
        if not wrong.any():
            values[name] = spelled.to_numpy(object).astype(np.float64)
            with_comma += written[written.str.contains(",")].items()
            with_point |= bool(written.str.contains(".", regex=False).any())
        elif name in numeric or _are_spoilt_numbers(written, wrong, layout):
            row = wrong.idxmax()
            raise InputError(
                f"line {layout.numbers[row]} has {written[row][:40]!r} for {name}, which is not a plain "
                f"number; remove any units, thousands separators and notes, or {NAME_THEM}"
            )
        else:
            values[name] = np.array([unescape_formula(cell) for cell in written])
    grouped = layout.delimiter != ";" and all(THOUSANDS.fullmatch(cell) for _, cell in with_comma)
    if with_comma and (with_point or grouped):
        row, cell = with_comma[0]
        raise InputError(
            f"line {layout.numbers[row]} has {cell!r}, whose comma could mark decimals or thousands; "
            "save it with decimal points and no thousands separators"
        )
    return values


def _are_spoilt_numbers(written: Any, wrong: Any, layout: Layout) -> bool:
    """Whether a column that is not all numbers was meant to be: it has a slip, or a second delimiter."""
    mixed = layout.delimiter == SPACES and written[wrong].str.match(r"-?[\d.]+[,;]").any()
    return bool(mixed or (layout.names is None and wrong.mean() < 0.5))


def _check_coordinates(axes: list[np.ndarray], places: list[int], layout: Layout) -> None:
    """A point may be missing as a whole, but one empty coordinate is a slip."""
    missing = np.isnan(np.stack(axes))
    for row in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        split = cells(layout.rows[row], layout.delimiter)
        if not all(split[place] for place in places):
            raise InputError(f"line {layout.numbers[row]} has an empty coordinate; fill it, or write nan")


def _check_unnamed(columns: list[np.ndarray], layout: Layout) -> None:
    """Refuse text without a header whose rows are unlikely to be points."""
    fractional = [is_fractional(column) for column in columns]
    doubt = None
    if len(columns) > max(MOST_COLUMNS, len(columns[0])):
        doubt = f"there are {len(columns)} columns but {len(columns[0])} rows, so it may be transposed"
    elif numbers_columns(layout.rows[0], layout.delimiter) and all(fractional[:3]):
        doubt = f"line {layout.numbers[0]} could be a point or the columns' numbers"
    elif (
        layout.delimiter == ","
        and len(columns) >= 6
        and not any(fractional)
        and any(re.search(r"\d,0\d", row) for row in layout.rows)
    ):
        doubt = "commas seem to mark both columns and decimals"
    if doubt:
        raise AmbiguityError(f"the columns are ambiguous: {doubt}; add a header, or {NAME_THEM}")


def _colors_as_floats(values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Text has no types, so colours of only 0 and 1 are fractions, not levels out of 255."""
    return values | {name: values[name].astype(np.float64) for name in find(values, COLORS) or ()}
