"""The rows of a PLY file's elements, in text or binary."""

import struct
from typing import NamedTuple

import numpy as np

from pcloud.errors import InputError
from pcloud.io.lines import check_line_count, typed_columns
from pcloud.io.ply.header import Element, Property


class Lists(NamedTuple):
    """A list for each row: their lengths, and their items end to end."""

    lengths: np.ndarray
    items: np.ndarray


Table = dict[str, np.ndarray | Lists]


def text_tables(lines: list[str], elements: list[Element]) -> dict[str, Table]:
    """The vertices and faces of elements that take up all the lines."""
    promise = " and ".join(f"{element.rows} of {element.name}" for element in elements) or "nothing"
    check_line_count(len(lines), sum(element.rows for element in elements), promise)
    tables = dict[str, Table]()
    start = 0
    for element in elements:
        own = lines[start : start + element.rows]
        start += element.rows
        if element.name not in ("vertex", "face"):
            continue
        if any(entry.length_type for entry in element.properties):
            tables[element.name] = _text_lists(own, element)
        else:
            types = {entry.name: entry.dtype for entry in element.properties}
            tables[element.name] = {**typed_columns(element.name, own, types)}
    return tables


def binary_tables(body: np.ndarray, elements: list[Element]) -> tuple[dict[str, Table], np.ndarray]:
    """The elements at the start of the bytes, and the bytes after them."""
    tables = {}
    for element in elements:
        try:
            tables[element.name], size = _even_rows(body, element) or _walked_rows(body, element)
        except struct.error as error:
            raise InputError(
                f"the header promises {element.rows} of {element.name}, but only {len(body)} bytes follow: "
                "it is cut short; copy or export it again"
            ) from error
        body = body[size:]
    return tables, body


def _text_lists(lines: list[str], element: Element) -> Table:
    """Rows of differing widths, one by one."""
    lengths: list[list[int]] = [[] for _ in element.properties]
    items: list[list[str]] = [[] for _ in element.properties]
    for line in lines:
        words = line.split()
        at = 0
        for place, entry in enumerate(element.properties):
            length = 1
            if entry.length_type:
                length = int(words[at]) if at < len(words) and words[at].isdecimal() else len(words)
                at += 1
            lengths[place].append(length)
            items[place] += words[at : at + length]
            at += length
        if at != len(words):
            raise InputError(
                f"the {element.name} {line[:60]!r} is cut short or unlike the header; export it again"
            )
    table: Table = {}
    for entry, counts, words in zip(element.properties, lengths, items, strict=True):
        values = (
            typed_columns(entry.name, words, {entry.name: entry.dtype})[entry.name] if words else np.empty(0)
        )
        if values.dtype.kind == "f" and entry.dtype.kind != "f" and words:
            raise InputError(f"{entry.name} holds numbers that are not {entry.dtype}; export it again")
        table[entry.name] = Lists(np.array(counts), values) if entry.length_type else values
    return table


def _even_rows(body: np.ndarray, element: Element) -> tuple[Table, int] | None:
    """All rows at once and their size in bytes, if each list is as long as in the first row."""
    first, size = _walked_rows(body, element._replace(rows=1))
    if size * element.rows > len(body):
        return None
    rows = body[: size * element.rows].reshape(element.rows, size)
    table = dict[str, np.ndarray | Lists]()
    at = 0
    for name, dtype, length_type in element.properties:
        values = first[name]
        if isinstance(values, Lists) and length_type:
            lengths = rows[:, at : at + length_type.itemsize].view(length_type)[:, 0]
            if (lengths != values.lengths[0]).any():
                return None
            at += length_type.itemsize
            table[name] = Lists(lengths, rows[:, at : at + values.items.nbytes].copy().view(dtype).ravel())
            at += values.items.nbytes
        else:
            table[name] = rows[:, at : at + dtype.itemsize].view(dtype)[:, 0]
            at += dtype.itemsize
    return table, rows.size


def _walked_rows(body: np.ndarray, element: Element) -> tuple[Table, int]:
    """Rows one by one, and their size in bytes. Raises `struct.error` if the body ends first."""
    if element.rows * sum((entry.length_type or entry.dtype).itemsize for entry in element.properties) > len(
        body
    ):
        raise struct.error
    steps = [(entry, _length_reader(entry), list[int](), bytearray()) for entry in element.properties]
    data = body.data
    at = 0
    for _ in range(element.rows):
        for entry, reader, lengths, items in steps:
            size = entry.dtype.itemsize
            if reader:
                lengths += reader.unpack_from(data, at)
                at = at + reader.size
                size = size * lengths[-1]
            if not 0 <= size <= len(data) - at:
                raise struct.error
            items += data[at : at + size]
            at += size
    table: Table = {}
    for entry, reader, lengths, items in steps:
        values = np.frombuffer(items, entry.dtype)
        table[entry.name] = Lists(np.array(lengths), values) if reader else values
    return table, at


def _length_reader(entry: Property) -> struct.Struct | None:
    if entry.length_type is None:
        return None
    order = ">" if entry.length_type.str[0] == ">" else "<"
    return struct.Struct(order + {1: "B", 2: "H", 4: "I", 8: "Q"}[entry.length_type.itemsize])
