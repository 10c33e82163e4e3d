"""Scores on a labelled split, and the invariance harness."""

from pcloud.evaluation.invariance import Invariance, check_invariance
from pcloud.evaluation.model_stages import observe
from pcloud.evaluation.observation import Observation
from pcloud.evaluation.part_scoring import PartScore, score_parts
from pcloud.evaluation.scene_scoring import SceneScore, score_scenes
from pcloud.evaluation.scoring import Score, score

__all__ = [
    "Invariance",
    "Observation",
    "PartScore",
    "SceneScore",
    "Score",
    "check_invariance",
    "observe",
    "score",
    "score_parts",
    "score_scenes",
]
