"""What attention does with a graph: measures of an attention tensor, and disruptions of the graph."""

from pcloud.core.attention.diagnosis import Attended, Outcome, Probe, sample_queries
from pcloud.core.attention.disruption import GRADES, disrupt, disrupt_edges, disrupt_messages
from pcloud.core.attention.hops import HopMass, mass_by_hop, token_hops
from pcloud.core.attention.recording import record_attention
from pcloud.core.attention.sinks import Lines, column_sinks, off_diagonal_sinks
from pcloud.core.attention.spread import entropy, jensen_shannon, kolmogorov_smirnov
from pcloud.core.attention.survey import Survey
from pcloud.core.attention.weights import Queries

__all__ = [
    "GRADES",
    "Attended",
    "HopMass",
    "Lines",
    "Outcome",
    "Probe",
    "Queries",
    "Survey",
    "column_sinks",
    "disrupt",
    "disrupt_edges",
    "disrupt_messages",
    "entropy",
    "jensen_shannon",
    "kolmogorov_smirnov",
    "mass_by_hop",
    "off_diagonal_sinks",
    "record_attention",
    "sample_queries",
    "token_hops",
]
