"""Dynamics from RGB-D video: what the cameras will see after a robot moves."""

from typing import TYPE_CHECKING

from pcloud.core import Architecture, Family, Flag, positive
from pcloud.deferred import deferred_imports
from pcloud.dynamics import ROLLOUT, ROLLOUT_FLAGS
from pcloud.video.datasets import DATASETS

if TYPE_CHECKING:
    from pcloud.video.geometry import RgbdSettings
    from pcloud.video.model.network import VisualNetwork, VisualSettings
    from pcloud.video.predictor import Prediction, VisualDynamicsModel
    from pcloud.video.scoring.images import VideoScore, score_videos
    from pcloud.video.scoring.rollout import VideoRollout, VisualDynamics

__all__ = [
    "FAMILY",
    "Prediction",
    "RgbdSettings",
    "VideoRollout",
    "VideoScore",
    "VisualDynamics",
    "VisualDynamicsModel",
    "VisualNetwork",
    "VisualSettings",
    "score_videos",
]
__getattr__ = deferred_imports(__name__)

FAMILY = Family(
    "video",
    architectures={
        "visual-interlacer": Architecture(
            "pcloud.video:VisualNetwork", "pcloud.video:VisualDynamicsModel", "visual"
        )
    },
    datasets=DATASETS,
    data="pcloud.video.datasets.module:VideoData",
    task="pcloud.video.task:make_task",
    fine_tuning="pcloud.dynamics.task:DynamicsFineTuning",
    describe_model="pcloud.video.commands.describe:describe_model",
    describe_dataset="pcloud.video.commands.describe:describe_dataset",
    checks={
        "rollout": ROLLOUT._replace(
            run="pcloud.video.commands.evaluate:rollout",
            report="pcloud.video.report.sections:rollout_section",
            flags=(
                *ROLLOUT_FLAGS,
                Flag("--data.geometry.table", type=float, help="the table's height, in m"),
                Flag(
                    "--data.geometry.within", type=positive, help="how far from the robot objects lie, in m"
                ),
                Flag("--data.geometry.slack", type=positive, help="the calibration's error, in m"),
            ),
        )
    },
    sensor="pcloud.video.sensor:CameraRig",
)
