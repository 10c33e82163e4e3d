"""Work out how a table of points was saved: its delimiter, header, count lines and what to skip."""

import csv
import re
from bisect import bisect
from itertools import pairwise
from typing import NamedTuple

from pcloud.errors import AmbiguityError, InputError
from pcloud.io.columns import NAME_THEM, POSITIONS, find, plain

SPACES = " "  # stands for any run of white space
DELIMITERS = (";", "\t", "|", ",", SPACES)
COMMENTS = ("#", "//", "%")
MISSING = ("", "nan", "NaN", "NAN", "-nan", "-nan(ind)", "NA", "N/A", "n/a", "#N/A", "null", "NULL")
NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d+)*\.?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
COUNT = re.compile(r'\s*"?(\d{1,30})"?[\s,;]*')
SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?]|#{3,}[,;])")
LEAD = re.compile(
    r"[A-Za-z ]{4,}[:=]\s*(?=[^\d\s])|(columns|fields|format|points|coordinates|vertices|origin|offset)\s+",
    re.IGNORECASE,
)
NUMBERED = re.compile(r"(?<![\w.])(\d{1,2})\s*[:=.)-]\s*([A-Za-z_]+)")  # as in "column 2: x"
UNIT = re.compile(r"\(\D*?\)|\[\w*\]")
AFFIXED = re.compile(r"\b[pt]?([xyz]|easting|northing|elevation)(?:[_/](?:[cm]?m|ft))?\b", re.IGNORECASE)
BEFORE_X = re.compile(r"\b(t|time|timestamp|id|index|label)\W+x\d?\W+(\w\W+)?y\d?\b", re.IGNORECASE)
EAST = {"x", "e", "east", "easting", "lon", "long", "longitude"}
NORTH = {"y", "n", "north", "northing", "lat", "latitude"}
AXES = {name for spelling in POSITIONS for name in spelling} | (EAST | NORTH) - {"e", "n", "long"}
FILLER = ' \t,;|"\x1a\xa0'  # all that a spreadsheet's empty row holds


class Layout(NamedTuple):
    """The rows of a table, and how to read them."""

    rows: list[str]
    numbers: list[int]  # each row's line in the file, from 1
    delimiter: str
    names: list[str] | None
    counted: bool  # whether the file said how many rows it has


def find_layout(lines: list[str], given: list[str] | None = None) -> Layout:
    """Separate the rows from titles, comments, the header, count lines and empty rows.

    `given` names take the place of the file's own.
    """
    start, names, header_delimiter = _header(lines, checked=not given)
    has_header = names is not None
    names = given or names
    starts_with_text = names is not None and names[0] not in (find(names, POSITIONS) or ())

    def is_blank(line: str) -> bool:
        if not _is_comment(line):
            return not line.strip(FILLER)
        # Where the first column is not a coordinate, `#12` may be a point's name.
        row = cells(line, header_delimiter or SPACES) if starts_with_text else []
        return len(row) != len(names or ()) or _numbers(row) < 3

    def begins_rows(line: str) -> bool:
        wide = given and any(_fits(cells(line, delimiter), given) for delimiter in DELIMITERS)
        return bool(wide) or _begins_rows(line, has_header)

    title = None
    while start < len(lines) and (is_blank(lines[start]) or not begins_rows(lines[start])):
        title = title if is_blank(lines[start]) else start
        start += 1
    filled = [number for number, line in enumerate(lines[start:], start + 1) if not is_blank(line)]
    # A count may stand before the title or the header, as well as before each scan.
    counts = [number for number, line in enumerate(lines[:start], 1) if COUNT.fullmatch(line)][-1:]
    if counts:
        counts += [number for number in filled if COUNT.fullmatch(lines[number - 1])]
        filled = _counted_rows(lines, filled, counts)
    if not filled:
        raise InputError("the file holds no points: no line has three numbers; save it as x, y, z columns")

    rows = [lines[number - 1] for number in filled]
    delimiter = _delimiter(rows[0], header_delimiter)
    if given and not has_header and numbers_columns(rows[0], delimiter) and "." in "".join(rows[1:2]):
        del rows[0], filled[0]
    if delimiter == SPACES:
        rows = [row.rstrip(" \t,;") for row in rows]
    if names is None and title is not None:
        _check_title(lines[title], title + 1, rows[0], delimiter)
    if names is None:
        _check_remarks(lines[:start], rows[0], delimiter)
    return Layout(rows, filled, delimiter, names, bool(counts))


def has_rows(lines: list[str]) -> bool:
    """Whether any line names x, y and z, or has three numbers that make up a third of its words."""
    for line in lines:
        words = re.findall(r'[^\s,;|"#/%]+', line)
        if _numbers(words) >= max(3, len(words) / 3) or (len(words) >= 3 and find(words[:4], POSITIONS)):
            return True
    return False


def numbers_columns(row: str, delimiter: str) -> bool:
    """Whether a row is 0, 1, 2 and so on, as the header that pandas gives to columns without names."""
    found = cells(row.removeprefix(delimiter), delimiter)
    return delimiter != SPACES and found == [str(place) for place in range(len(found))]


def cells(line: str, delimiter: str) -> list[str]:
    """A line's cells, without quotes or the spaces around them."""
    if delimiter == SPACES:
        line = " ".join(line.rstrip(" \t,;").split())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"a line is not a row of a table ({error}); save one point on each line") from error


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENTS) and not SPREADSHEET_ERROR.match(line)


def _numbers(row: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in row)


def _fits(row: list[str], names: list[str]) -> bool:
    """Whether a row has a cell for each name, and numbers for x, y and z."""
    axes = find(names, POSITIONS) or []
    return len(row) == len(names) and _numbers([row[names.index(axis)] for axis in axes]) == 3


def _names_in(line: str) -> str:
    """A line; or a comment without its sign, a lead such as "Columns:", and what adorns x, y and z."""
    words = line.lstrip("#/% \t")
    if not _is_comment(line):
        return words
    words = LEAD.sub("", words, count=1).strip("[]{} ") if LEAD.match(words) else words
    words = re.sub(rf"[<>]|\s(?:{UNIT.pattern})", "", words)
    return words if find(re.findall(r"\w+", words), POSITIONS) else AFFIXED.sub(r"\1", words)


def _describes_axes(words: list[str], width: int) -> bool:
    """As "x forward, y left, z up" does: too many words to be names, with the axes in the usual order."""
    axes = [word for word in map(plain, words) if word in AXES]
    return len(words) > width and axes == ["x", "y", "z"] and plain(words[0]) == "x"


def _header(lines: list[str], checked: bool) -> tuple[int, list[str] | None, str | None]:
    """The number of the line that names x, y and z, its names and its delimiter; or 0, None and None."""
    found: tuple[int, list[str] | None, str | None] = (0, None, None)
    for number, line in enumerate(lines[:1000], 1):
        words = _names_in(line)
        splits = [(cells(words, delimiter), delimiter) for delimiter in DELIMITERS]
        for names, delimiter in splits:
            if find(names, POSITIONS) and _numbers(names) < 3:
                if not _is_comment(line):
                    return number, names, delimiter
                # A comment may only mention the axes. It is a header if it fits the first row.
                found = (number, names, delimiter)
                break
        if not _is_comment(line) and any(3 <= _numbers(row) == sum(map(bool, row)) for row, _ in splits):
            row = cells(line, _delimiter(line, found[2]))
            width = len(row) if len(row) == len(found[1] or ()) else sum(map(bool, row))
            misfit = found[1] and len(found[1]) != width and not _describes_axes(found[1], width)
            if checked and found[1] and misfit and find(found[1][:width], POSITIONS) != found[1][:3]:
                raise AmbiguityError(
                    f"the columns are ambiguous: line {found[0]} has {len(found[1])} names for {width} "
                    f"columns; {NAME_THEM}"
                )
            return found if found[1] and len(found[1]) == width else (0, None, None)
    return found


def _begins_rows(line: str, after_header: bool) -> bool:
    """A damaged first row must count as a row, to be refused, and not be skipped as a title."""
    if COUNT.fullmatch(line):
        return False
    if SPREADSHEET_ERROR.match(line):
        return True
    splits = [[cell for cell in cells(line, delimiter) if cell] for delimiter in DELIMITERS]
    if any(len(row) >= 3 and all(cell in MISSING for cell in row[:3]) for row in splits):
        return True
    if after_header:  # only a row of units or a rule is skipped
        return any(map(_numbers, splits)) or bool(re.search(r"(?<![^\W\d_])\d", line))
    return any(
        _numbers(row) >= 2 and (2 * _numbers(row) > len(row) or _numbers(row[:2]) == 2) for row in splits
    )


def _counted_rows(lines: list[str], filled: list[int], counts: list[int]) -> list[int]:
    """The lines that are not counts, once each count is seen to be kept."""
    rows = sorted({*filled} - {*counts})
    edges = [*(bisect(rows, number) for number in counts), len(rows)]
    for number, (first, last) in zip(counts, pairwise(edges), strict=True):
        promised = int(re.sub(r"\D", "", lines[number - 1]))
        if last - first != promised:
            cause = "it is cut short" if last - first < promised else "the count is too low"
            raise InputError(
                f"line {number} promises {promised} points, but {last - first} follow: {cause}; "
                "export it again, or remove that line"
            )
    return rows


def _delimiter(row: str, of_header: str | None) -> str:
    """The header's delimiter if it suits the row, or else the one that leaves fewest other words."""

    def merit(delimiter: str) -> tuple[bool, bool, bool, int]:
        split = cells(row, delimiter)
        numbers = sum(cell in MISSING or bool(NUMBER.fullmatch(cell)) for cell in split)
        return numbers >= 3, delimiter == of_header, len(split) > 1, numbers - len(split)

    return max(DELIMITERS, key=merit)


def _check_title(line: str, number: int, row: str, delimiter: str) -> None:
    """Refuse a header without x, y and z, which would otherwise pass for a title."""
    words, width = ([cell for cell in cells(each, delimiter) if cell] for each in (line, row))
    harmless = delimiter == SPACES and len(width) == 3 and not AXES & {plain(word) for word in words}
    harmless &= sum(word.lstrip("+-")[:1].isdigit() for word in words) < 2
    if len(words) >= 2 and len(words) == len(width) and not harmless:
        raise AmbiguityError(
            f"line {number} is not a point, and its names are not x, y and z: {line.strip()[:60]!r}; "
            f"write plain numbers, or {NAME_THEM}"
        )


def _check_remarks(lines: list[str], row: str, delimiter: str) -> None:
    """Refuse comments and titles that put other columns first, or north before east."""
    width = len(cells(row, delimiter))
    if width > 3 and (match := BEFORE_X.search(" ".join(lines))):
        raise AmbiguityError(f"the columns are ambiguous: a comment puts {match[1]!r} before x; {NAME_THEM}")
    numbered = [(int(place), plain(word)) for line in lines for place, word in NUMBERED.findall(line)]
    for number, line in enumerate(lines, 1):
        words = [plain(word) for word in re.split(r"[\s,;|]+", UNIT.sub("", _names_in(line))) if word]
        if _describes_axes(words, width):
            continue
        listed = words if len(words) == width or 3 <= len({*words} & AXES) >= len(words) / 2 else []
        for names in (listed, [word for _, word in sorted(numbered)] if NUMBERED.search(line) else []):
            east, north = ([name in side for name in names] for side in (EAST, NORTH))
            misplaced = any(east) and any(north) and not (east[0] and north[1])
            if misplaced or (names is words and len(names) == width > 3 and len(AXES & {*names[1:]}) >= 2):
                raise AmbiguityError(
                    f"the columns are ambiguous: line {number} describes them, and its names are not "
                    f"x, y and z: {line.strip()[:60]!r}; {NAME_THEM}"
                )
