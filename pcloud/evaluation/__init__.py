"""Scores on a labelled split, and the invariance harness."""

from pcloud.evaluation.invariance import Invariance, Observation, check_invariance
from pcloud.evaluation.observing import observe
from pcloud.evaluation.scoring import Score, score

__all__ = ["Invariance", "Observation", "Score", "check_invariance", "observe", "score"]
