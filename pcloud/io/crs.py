"""The coordinate reference system (CRS) of a LAS header, and the units of its axes."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pyproj import CRS

PROJECTION = "LASF_Projection"

# The ids of its records.
WKT = 2112
GEO_KEYS = 34735
GEO_DOUBLES = 34736

# GeoTIFF keys, and some of their values.
MODEL_TYPE = 1024
PROJECTED_CRS = 3072
LINEAR_UNITS = 3076
LINEAR_UNIT_SIZE = 3077
VERTICAL_CRS = 4096
VERTICAL_UNITS = 4099
PROJECTED_MODEL = 1
GEOGRAPHIC_MODEL = 2
USER_DEFINED = 32767


class Units(NamedTuple):
    """The length in metres of one unit of x and y, and of one unit of z."""

    horizontal: float
    vertical: float


class _Reference(NamedTuple):
    """What records say of a CRS. GeoTIFF keys may give units without one."""

    crs: "CRS | None" = None
    horizontal: float | None = None
    vertical: float | None = None
    geographic: bool = False


def coordinate_system(header: Any) -> "CRS | None":
    """The CRS of a laspy header: a compound one if it gives both a horizontal and a vertical CRS.

    None if it gives none, or a projection only by its parameters in GeoTIFF keys. Here and below, a record
    that cannot be understood is ignored with a warning.
    """
    return _reference(header).crs


def units_of(header: Any) -> Units | None:
    """The units that a laspy header gives, or None. Without a unit of its own, z has that of x and y.

    `horizontal` is 1 if only z has a unit, and if x and y are angles: see `is_geographic`.
    """
    reference = _reference(header)
    if not (reference.horizontal or reference.vertical or reference.geographic):
        return None
    horizontal = reference.horizontal or 1.0
    return Units(horizontal, reference.vertical or horizontal)


def is_geographic(header: Any) -> bool:
    """Whether x and y are longitude and latitude."""
    return _reference(header).geographic


def projection_records(header: Any) -> list[Any]:
    """The VLRs and EVLRs that describe the CRS."""
    return [record for record in [*header.vlrs, *(header.evlrs or ())] if record.user_id == PROJECTION]


def _reference(header: Any) -> _Reference:
    records = {record.record_id: bytes(record.record_data_bytes()) for record in projection_records(header)}
    if not records:
        return _Reference()
    reference, damaged = _parsed(records.get(WKT), records.get(GEO_KEYS), records.get(GEO_DOUBLES, b""))
    for name in damaged:
        warnings.warn(
            f"the coordinate system's {name} record is not understood, and is ignored", stacklevel=3
        )
    return reference


@lru_cache(maxsize=64)
def _parsed(wkt: bytes | None, keys: bytes | None, doubles: bytes) -> tuple[_Reference, list[str]]:
    """What the records say, and the names of the damaged ones. WKT goes first; the keys fill its gaps."""
    damaged = list[str]()
    first = _Reference()
    second = _Reference()
    with _noting(damaged, "WKT"):
        if wkt and wkt.strip(b"\0 '\""):  # some writers store an empty string in quotes
            text = wkt.partition(b"\0")[0].decode(errors="replace")
            first = _of_crs(_record(WKT, text.encode()).parse_crs())
    with _noting(damaged, "GeoTIFF"):
        if keys:
            second = _of_keys(_record(GEO_KEYS, keys), _record(GEO_DOUBLES, doubles).doubles)
    if first.crs is None:
        return second, damaged
    if first.vertical is None:
        heights = second.crs.sub_crs_list[1] if second.crs and second.crs.is_compound else None
        first = first._replace(crs=_compound(first.crs, heights), vertical=second.vertical)
    return first, damaged


@contextmanager
def _noting(damaged: list[str], name: str) -> Iterator[None]:
    from pyproj.exceptions import CRSError

    try:
        yield
    except (CRSError, ValueError, LookupError):
        damaged.append(name)


def _record(record_id: int, content: bytes) -> Any:
    from laspy.vlrs import known

    kinds = {
        WKT: known.WktCoordinateSystemVlr,
        GEO_KEYS: known.GeoKeyDirectoryVlr,
        GEO_DOUBLES: known.GeoDoubleParamsVlr,
    }
    record = kinds[record_id]()
    record.parse_record_data(content)
    return record


def _of_crs(crs: "CRS | None") -> _Reference:
    if crs is None:
        return _Reference()
    lengths = {
        axis.direction in ("up", "down"): _length(axis.unit_conversion_factor) for axis in crs.axis_info
    }
    horizontal = None if crs.is_geographic else lengths.get(False)
    return _Reference(crs, horizontal, lengths.get(True), crs.is_geographic)


def _of_keys(directory: Any, doubles: list[Any]) -> _Reference:
    """A key for a unit overrules the EPSG code's: surveys in feet often give the code of a CRS in metres."""
    keys = {key.id: key.value_offset for key in directory.geo_keys if key.tiff_tag_location == 0}
    sizes = [doubles[key.value_offset].value for key in directory.geo_keys if key.id == LINEAR_UNIT_SIZE]
    crs = directory.parse_crs()
    projected = keys.get(PROJECTED_CRS) or keys.get(MODEL_TYPE) == PROJECTED_MODEL
    if crs is not None and crs.is_geographic and projected and keys.get(PROJECTED_CRS) != crs.to_epsg():
        crs = None  # it is only the base of a user-defined projection
    geographic = crs.is_geographic if crs else keys.get(MODEL_TYPE) == GEOGRAPHIC_MODEL
    horizontal = None if geographic else _unit(keys.get(LINEAR_UNITS)) or next(map(_length, sizes), None)
    vertical = _unit(keys.get(VERTICAL_UNITS))

    plan = _of_crs(_in_unit(crs, horizontal))
    heights = _of_crs(_in_unit(_vertical_crs(keys.get(VERTICAL_CRS)), vertical))
    if plan.crs is not None and plan.vertical is None:
        plan = plan._replace(crs=_compound(plan.crs, heights.crs))
    vertical = heights.vertical or vertical or plan.vertical
    return _Reference(plan.crs, plan.horizontal or horizontal, vertical, geographic)


def _vertical_crs(code: int | None) -> "CRS | None":
    """None for the codes of datums and ellipsoids, which GeoTIFF 1.0 allows here and which have no unit."""
    from pyproj import CRS, get_codes

    known = code and str(code) in get_codes("EPSG", "VERTICAL_CRS", allow_deprecated=True)
    return CRS.from_epsg(str(code)) if known else None


def _unit(code: int | None) -> float | None:
    from pyproj import get_units_map

    if not code or code == USER_DEFINED:
        return None
    return {unit.code: unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}[str(code)]


def _length(metres: float) -> float:
    if not 0 < metres < math.inf:
        raise ValueError(f"a unit cannot be {metres} m long")
    return metres


def _in_unit(crs: "CRS | None", metres: float | None) -> "CRS | None":
    """The same CRS with axes in another unit."""
    from pyproj import CRS, get_units_map

    if crs is None or metres is None or math.isclose(crs.axis_info[0].unit_conversion_factor, metres):
        return crs
    names = {unit.conv_factor: name for name, unit in get_units_map("EPSG", "linear").items()}
    definition = crs.to_json_dict()
    del definition["id"]
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {
            "type": "LinearUnit",
            "name": names.get(metres, "unknown"),
            "conversion_factor": metres,
        }
    return CRS.from_json_dict(definition)


def _compound(plan: "CRS", heights: "CRS | None") -> "CRS":
    from pyproj import CRS
    from pyproj.crs import CompoundCRS

    if heights is None or len(plan.axis_info) != 2:
        return plan
    return CRS(CompoundCRS(f"{plan.name} + {heights.name}", [plan, heights]).to_wkt())
