"""Surveys, sweeps and rooms: a class for each point, from GPS blocks on a voxel pyramid."""

from pathlib import Path
from typing import TYPE_CHECKING

from pcloud.core import (
    CLOUD_FLAGS,
    LABELLING_FLAGS,
    Architecture,
    Check,
    Family,
    Flag,
    attention_check,
    count,
    positive,
    split_and_hops,
)
from pcloud.core.commands.flags import id_list
from pcloud.deferred import deferred_imports
from pcloud.scenes.datasets import DATASETS

if TYPE_CHECKING:
    from pcloud.scenes.datasets.scenes import Scenes
    from pcloud.scenes.geometry import SceneSettings
    from pcloud.scenes.model import PyramidSettings, SceneNetwork
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.scenes.scoring.iou import SceneScore, score_scenes

__all__ = [
    "FAMILY",
    "PyramidSettings",
    "SceneNetwork",
    "SceneScore",
    "SceneSegmenter",
    "SceneSettings",
    "Scenes",
    "score_scenes",
]
__getattr__ = deferred_imports(__name__)

SCALE = Flag(
    "--scale", "--data.scale", type=positive, help="metres in a unit of the scenes (default: as trained)"
)
EFFORT_FLAGS = (
    Flag("--memory", type=positive, help="GB past which a scene is cut into tiles (default 4)"),
    Flag("--votes", type=count, help="passes over the turned scene (default: the model's own)"),
)
SURVEY_FLAGS = (
    Flag("--keep", type=id_list, help="classes of the files that stay as they are, such as 9,17"),
    Flag("--height", action="store_true", help="add the field height_above_ground"),
    Flag("--dtm", type=Path, help="write the digital terrain model to this .tif file"),
    Flag("--dsm", type=Path, help="write the digital surface model to this .tif file"),
    Flag("--chm", type=Path, help="write the canopy height model to this .tif file"),
    Flag("--resolution", type=positive, help="the width of their pixels in metres (default 1)"),
    Flag("--workers", type=count, help="spread LAS and LAZ files over a local Dask cluster of this size"),
    Flag("--scheduler", metavar="ADDRESS", help="or over a Dask cluster that shares your file system"),
)
FAMILY = Family(
    "scenes",
    architectures={
        "gps-pyramid": Architecture("pcloud.scenes:SceneNetwork", "pcloud.scenes:SceneSegmenter", "scenes")
    },
    datasets=DATASETS,
    data="pcloud.scenes.datasets.module:SceneData",
    task="pcloud.scenes.task:make_task",
    fine_tuning="pcloud.scenes.task:SceneFineTuning",
    describe_model="pcloud.scenes.commands.describe:describe_model",
    describe_dataset="pcloud.scenes.commands.describe:describe_dataset",
    checks={
        "score": Check(
            "accuracy or mIoU, and the worst mistakes",
            "pcloud.scenes.commands.evaluate:score_split",
            "pcloud.scenes.report.sections:score_section",
            (*CLOUD_FLAGS, SCALE, *EFFORT_FLAGS),
            split_and_hops,
        ),
        "attention": attention_check("pcloud.scenes.commands.evaluate:attention", (*CLOUD_FLAGS, SCALE)),
    },
    predict="pcloud.scenes.commands.predict:SceneLabelling",
    predict_flags=(
        *LABELLING_FLAGS,
        Flag("--scale", type=positive, help="metres in a unit of the files, such as 0.001 for mm"),
        *EFFORT_FLAGS,
        *SURVEY_FLAGS,
    ),
)
