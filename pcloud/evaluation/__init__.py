"""A released path. These names live in the families' folders, and in `pcloud.core`."""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.core.invariance.harness import Invariance, check_invariance
    from pcloud.core.invariance.observation import Observation
    from pcloud.dynamics.scoring import Dynamics, Rollout, RolloutScore, score_rollouts
    from pcloud.scenes.scoring.iou import SceneScore, score_scenes
    from pcloud.shapes.scoring.classification import Score, score
    from pcloud.shapes.scoring.invariance import observe
    from pcloud.shapes.scoring.segmentation import PartScore, score_parts
    from pcloud.video.scoring.images import VideoScore, score_videos
    from pcloud.video.scoring.rollout import VideoRollout, VisualDynamics

__all__ = [
    "Dynamics",
    "Invariance",
    "Observation",
    "PartScore",
    "Rollout",
    "RolloutScore",
    "SceneScore",
    "Score",
    "VideoRollout",
    "VideoScore",
    "VisualDynamics",
    "check_invariance",
    "observe",
    "score",
    "score_parts",
    "score_rollouts",
    "score_scenes",
    "score_videos",
]
__getattr__ = deferred_imports(__name__)
