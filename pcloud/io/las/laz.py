"""How lazrs is used: with threads or without, and on which layers of a LAZ file."""

from collections.abc import Iterable
from typing import Any

from pcloud.process import is_forked

LAZ_BLOCK = 1_000_000  # several of LAZ's own chunks, which lazrs packs and unpacks in parallel

# The standard dimensions in each layer of point formats 6 to 10. Older formats have no layers.
LAYERS = {
    "XY_RETURNS_CHANNEL": ("return_number", "number_of_returns", "scanner_channel"),
    "CLASSIFICATION": ("classification",),
    "FLAGS": ("synthetic", "key_point", "withheld", "overlap", "scan_direction_flag", "edge_of_flight_line"),
    "INTENSITY": ("intensity",),
    "SCAN_ANGLE": ("scan_angle",),
    "USER_DATA": ("user_data",),
    "POINT_SOURCE_ID": ("point_source_id",),
    "GPS_TIME": ("gps_time",),
    "RGB": ("red", "green", "blue"),
    "NIR": ("nir",),
}


def backend() -> Any:
    """With threads, unless those of lazrs's pool were lost in a fork."""
    import laspy

    return laspy.LazBackend.Lazrs if is_forked() else laspy.LazBackend.LazrsParallel


def layers_of(dimensions: Iterable[Any]) -> Any:
    """The laspy selection that unpacks the coordinates and these dimensions."""
    from laspy import DecompressionSelection

    layers = {name: layer for layer, names in LAYERS.items() for name in names}
    selection = DecompressionSelection.base() | DecompressionSelection.Z
    for dimension in dimensions:
        layer = layers.get(dimension.name, "WAVEPACKET") if dimension.is_standard else "ALL_EXTRA_BYTES"
        selection |= DecompressionSelection[layer]
    return selection
