"""A PLY header's elements, and the types of their properties."""

import re
from typing import NamedTuple

import numpy as np

from pcloud.errors import InputError
from pcloud.io.columns import check_distinct

CLASSIC_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
CLASSIC_TYPES |= {"float": "f4", "double": "f8"}
TYPES = CLASSIC_TYPES | {np.dtype(code).name: code for code in (*CLASSIC_TYPES.values(), "i8", "u8", "f2")}
# Names that tools write although the specification lacks them.
TYPES |= {"bool": "u1", "boolean": "u1", "byte": "u1", "ubyte": "u1", "sbyte": "i1", "integer": "i4"}
TYPES |= {"half": "f2", "single": "f4", "longlong": "i8", "ulonglong": "u8", "uinteger": "u4"}
TYPES |= {code: code for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")}
LONGS = {"long": "i", "ulong": "u"}  # of 8 or 4 bytes, by the writer's platform
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
LONGEST = 1 << 20


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_type: np.dtype | None  # None unless the property is a list


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Header(NamedTuple):
    elements: list[Element]  # those that have rows
    order: str  # of the bytes; "=" in text
    size: int
    has_longs: bool


def read_header(head: bytes, long_bytes: int) -> Header:
    """From the first bytes of a file."""
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", head, re.IGNORECASE):
        raise InputError(f"expected the word ply, found {head[:20]!r}; save it as PLY, and text in UTF-8")
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", head)
    if end is None:
        raise InputError("the header has no end_header: it is cut short; export it again")
    text = head[: end.start()].decode(errors="replace")
    text = re.sub(r"\blong[ _]long\b", "longlong", text)
    text = re.sub(r"\bunsigned[ _]?(?=char|short|int|long)", "u", text)
    orders = []
    elements = list[Element]()
    for line in text.splitlines():
        try:
            match line.split():
                case ["format", form, *_] if form not in BYTE_ORDERS:
                    raise InputError(
                        f"the format {form[:40]!r} is unsupported; export it as text or plain binary"
                    )
                case ["format", form, *_]:
                    orders.append(BYTE_ORDERS[form])
                case ["element", name, rows] if rows.isdecimal():
                    elements.append(Element(name, int(rows), []))
                case ["property", "list", length, item, name]:
                    length_type, dtype = (_type(own, orders[-1], long_bytes) for own in (length, item))
                    if length_type.kind == "f" and orders[-1] != "=":
                        raise LookupError(line)
                    elements[-1].properties.append(Property(name, dtype, length_type))
                case ["property", item, *words] if words and item != "list":
                    dtype = _type(item, orders[-1], long_bytes)
                    elements[-1].properties.append(Property(" ".join(words), dtype, None))
                case ["element" | "property", *_]:
                    raise LookupError(line)
        except LookupError as error:
            raise InputError(f"the header line {line[:60]!r} is not valid PLY; export it again") from error
    check_distinct(element.name for element in elements)
    for element in elements:
        check_distinct(entry.name for entry in element.properties)
    filled = [each for each in elements if each.rows and each.properties]
    has_longs = bool(re.search(r"^\s*property.* u?long ", text, re.MULTILINE | re.IGNORECASE))
    return Header(filled, orders[-1] if orders else "<", end.end(), has_longs)


def _type(spelled: str, order: str, long_bytes: int) -> np.dtype:
    """Text shows its numbers, whatever their type is called."""
    name = spelled.lower().removesuffix("_t")
    code = f"{LONGS[name]}{long_bytes}" if name in LONGS else TYPES.get(name, "f8" if order == "=" else None)
    if code is None:
        raise InputError(
            f"the type {spelled[:40]!r} is unsupported; export it without that property, or as text"
        )
    return np.dtype(order + code)
