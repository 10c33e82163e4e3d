"""A released path. These names live in `pcloud.core`."""

from pcloud.core.attention import (
    GRADES,
    HopMass,
    Lines,
    Survey,
    column_sinks,
    disrupt,
    disrupt_edges,
    entropy,
    jensen_shannon,
    kolmogorov_smirnov,
    mass_by_hop,
    off_diagonal_sinks,
    record_attention,
    token_hops,
)

__all__ = [
    "GRADES",
    "HopMass",
    "Lines",
    "Survey",
    "column_sinks",
    "disrupt",
    "disrupt_edges",
    "entropy",
    "jensen_shannon",
    "kolmogorov_smirnov",
    "mass_by_hop",
    "off_diagonal_sinks",
    "record_attention",
    "token_hops",
]
