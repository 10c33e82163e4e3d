"""A released path. These names live in `pcloud.core`."""

from pcloud.core.attention.pictures import draw_disruption, draw_hops, draw_maps, draw_sinks

__all__ = ["draw_disruption", "draw_hops", "draw_maps", "draw_sinks"]
