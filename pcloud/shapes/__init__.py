"""Whole objects: classification and part segmentation with a point cloud transformer."""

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
    split_and_hops,
)
from pcloud.deferred import deferred_imports
from pcloud.shapes.datasets import DATASETS

if TYPE_CHECKING:
    from pcloud.shapes.datasets.shapes import PartScheme, Shapes
    from pcloud.shapes.geometry import GeometrySettings
    from pcloud.shapes.model.pct import PctClassifier, PctSettings
    from pcloud.shapes.model.segmenter import PctSegmenter
    from pcloud.shapes.predictor import Classification, Classifier, Segmenter
    from pcloud.shapes.scoring.classification import Score, score
    from pcloud.shapes.scoring.invariance import observe
    from pcloud.shapes.scoring.robustness import score_robustness
    from pcloud.shapes.scoring.segmentation import PartScore, score_parts

__all__ = [
    "FAMILY",
    "Classification",
    "Classifier",
    "GeometrySettings",
    "PartScheme",
    "PartScore",
    "PctClassifier",
    "PctSegmenter",
    "PctSettings",
    "Score",
    "Segmenter",
    "Shapes",
    "observe",
    "score",
    "score_parts",
    "score_robustness",
]
__getattr__ = deferred_imports(__name__)

DATA_FLAGS = (*CLOUD_FLAGS, Flag("--data.variant", help="for ScanObjectNN, such as objectdataset"))
SCORE = Check(
    "accuracy or mIoU, and the worst mistakes",
    "pcloud.shapes.commands.evaluate:score_split",
    "pcloud.shapes.report:score_section",
    (
        *DATA_FLAGS,
        Flag("--rotate", action="store_true", help="turn each shape by a random rotation"),
        Flag("--infer-category", action="store_true", help="do not tell a segmenter the category"),
    ),
    lambda model, options: {
        "rotated": options.rotate,
        "validation": options.split == "validation",
        "inferred": options.infer_category and bool(model.categories),
        f"hops-{options.hops}": options.hops is not None,
    },
)
INVARIANCE = Check(
    "exit 1 if moving a cloud changes the model",
    "pcloud.shapes.commands.evaluate:invariance",
    "pcloud.shapes.report:invariance_section",
    (
        *DATA_FLAGS,
        Flag("--shapes", type=count, default=200, help="how many to draw from the split (default 200)"),
        Flag("--trials", type=count, default=1, help="copies of each shape per transform (default 1)"),
        Flag("--tolerance", type=float, default=1e-3, help="the change that counts as none (default 1e-3)"),
        Flag("--outliers", type=float, default=0.05, help="the share that may pass it (default 0.05)"),
        Flag("--agreement", type=float, default=0.998, help="the least share of same labels (default 0.998)"),
    ),
)
ROBUSTNESS = Check(
    "the score under one view, noise, strays, a floor and few points",
    "pcloud.shapes.commands.evaluate:robustness",
    "pcloud.shapes.report:robustness_section",
    (
        *DATA_FLAGS,
        Flag("--shapes", type=count, help="how many to draw from the split (default all)"),
        Flag("--conditions", help="only these, such as clean,heading,view (default all)"),
    ),
    split_and_hops,
)
FAMILY = Family(
    "shapes",
    architectures={
        "pct-classifier": Architecture("pcloud.shapes:PctClassifier", "pcloud.shapes:Classifier", "classify"),
        "pct-segmenter": Architecture("pcloud.shapes:PctSegmenter", "pcloud.shapes:Segmenter", "segment"),
    },
    datasets=DATASETS,
    data="pcloud.shapes.datasets.module:ShapeData",
    task="pcloud.shapes.task:make_task",
    fine_tuning="pcloud.shapes.task:ShapeFineTuning",
    describe_model="pcloud.shapes.commands.describe:describe_model",
    describe_dataset="pcloud.shapes.commands.describe:describe_dataset",
    checks={
        "score": SCORE,
        "robustness": ROBUSTNESS,
        "invariance": INVARIANCE,
        "attention": attention_check("pcloud.shapes.commands.evaluate:attention", DATA_FLAGS),
    },
    predict="pcloud.shapes.commands.predict:make_job",
    predict_flags=(
        Flag("--top", type=count, help="how many classes a classifier lists (default 3)"),
        Flag("--category", help="for parts, such as Chair (default: inferred for each file)"),
        *LABELLING_FLAGS,
    ),
)
