"""The extra-bytes record, whose descriptors name and type what follows each point's standard dimensions.

laspy reads only a file's first record, and rebuilds it without `no_data` whenever the dimensions change.
So the descriptors are kept as the file has them, and the point format is derived from them.
"""

import struct
from itertools import chain, count
from typing import Any

import numpy as np

from pcloud.errors import InputError

USER_ID = "LASF_Spec"
RECORD_ID = 4
UNDESCRIBED = "ExtraBytes"
NAME_BYTES = 32
MOST_DESCRIPTORS = 341  # of 192 bytes each, in a VLR of at most 65,535
UNTYPED = 0  # a data type whose `options` count its bytes

# Bits of a descriptor's `options`, and where their values lie in it.
HAS_NO_DATA = 0b001
HAS_RANGE = 0b110
NO_DATA_AT = 40
MIN_AT = 64
MAX_AT = 88


def descriptors_of(header: Any) -> list[Any]:
    """Copies of the descriptors in all of a header's records, which cover every extra byte, named apart."""
    size = header.point_format.num_extra_bytes
    records = [
        getattr(record, "extra_bytes_structs", []) for record in chain(header.vlrs, header.evlrs or ())
    ]
    complete = [record for record in records if _size(record) == size]
    descriptors = list[Any]()
    for record in complete[:1] or records:
        if _size(descriptors + record) > size:
            break
        descriptors += [type(each).from_buffer_copy(each) for each in record]

    spare = size - _size(descriptors)
    names = [UNDESCRIBED] if spare == 1 else [f"{UNDESCRIBED}[{place}]" for place in range(spare)]
    descriptors += [_descriptor(name, UNTYPED, options=1) for name in names]
    _name_apart(descriptors, header.point_format)
    return descriptors


def new_descriptor(name: str, dtype: np.dtype) -> Any:
    """The descriptor of a new dimension with one number for each point."""
    from laspy.extradims import get_id_for_extra_dim_type

    if len(name.encode()) > NAME_BYTES:
        raise InputError(f"LAS allows a name {NAME_BYTES} bytes, and {name!r} is longer; rename the field")
    return _descriptor(name, get_id_for_extra_dim_type(np.dtype(dtype.str[1:])))


def describe(header: Any, descriptors: list[Any]) -> None:
    """Give a header these extra dimensions, in the single record that the standard allows."""
    from laspy.vlrs.known import ExtraBytesVlr

    record = ExtraBytesVlr()
    record.extra_bytes_structs = descriptors
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [each for each in records if (each.user_id, each.record_id) != (USER_ID, RECORD_ID)]
    if descriptors:
        header.vlrs.append(record)
    header.point_format.dimensions = list(header.point_format.standard_dimensions)
    for parameters in record.type_of_extra_dims():
        header.point_format.add_extra_dimension(parameters)


class Ranges:
    """The least and greatest stored value of each extra dimension, without `no_data` and NaN."""

    def __init__(self, descriptors: list[Any]) -> None:
        if len(descriptors) > MOST_DESCRIPTORS:
            raise InputError(
                f"LAS holds {MOST_DESCRIPTORS} extra dimensions, not {len(descriptors)}; leave fields out"
            )
        self.descriptors = descriptors
        self.typed = [each for each in descriptors if each.data_type != UNTYPED]
        self.extremes = {each.name: [list[Any]() for _ in range(each.num_elements())] for each in self.typed}

    def update(self, records: np.ndarray) -> None:
        """Take in a block of points."""
        for descriptor in self.typed:
            table = records[descriptor.format_name()].reshape(len(records), -1)
            with np.errstate(over="ignore", invalid="ignore"):
                no_data = _slot(descriptor, NO_DATA_AT).astype(table.dtype)
            for place, extremes in enumerate(self.extremes[descriptor.name]):
                values = np.ascontiguousarray(table[:, place])
                if descriptor.options & HAS_NO_DATA:
                    values = values[values != no_data[place]]
                if values.dtype.kind == "f":
                    values = values[~np.isnan(values)]
                if len(values):
                    extremes += [values.min(), values.max()]

    def record_data(self) -> bytes:
        """The descriptors as they are stored. One whose dimension holds no data claims no range."""
        for descriptor in self.typed:
            extremes = self.extremes[descriptor.name]
            known = all(extremes)
            descriptor.options = descriptor.options | HAS_RANGE if known else descriptor.options & ~HAS_RANGE
            _slot(descriptor, MIN_AT)[:] = [min(each) for each in extremes] if known else 0
            _slot(descriptor, MAX_AT)[:] = [max(each) for each in extremes] if known else 0
        return b"".join(map(bytes, self.descriptors))


def _descriptor(name: str, data_type: int, options: int = 0) -> Any:
    from laspy.vlrs.known import ExtraBytesStruct

    return ExtraBytesStruct.from_buffer_copy(struct.pack("<2xBB32s156x", data_type, options, name.encode()))


def _size(descriptors: list[Any]) -> int:
    return sum(descriptor.dtype().itemsize for descriptor in descriptors)


def _slot(descriptor: Any, offset: int) -> np.ndarray:
    """A view of `no_data`, `min` or `max`: unscaled, and widened to 8 bytes."""
    return np.frombuffer(descriptor, f"<{descriptor.dtype().base.kind}8", descriptor.num_elements(), offset)


def _name_apart(descriptors: list[Any], point_format: Any) -> None:
    """A second `height` becomes `height_2`, and so does the extra namesake of a standard dimension."""
    standard = type(point_format)(point_format.id)
    taken = {*"xyz", *standard.dimension_names, *standard.dtype().names}
    given = {descriptor.format_name() for descriptor in descriptors}
    for descriptor in descriptors:
        name = descriptor.format_name() or UNDESCRIBED
        if name in taken:
            stem = name.encode()[: NAME_BYTES - 4].decode(errors="ignore")
            numbered = (f"{stem}_{number}" for number in count(2))
            name = next(each for each in numbered if each not in taken | given)
        descriptor.name = name.encode()
        taken.add(name)
