"""Any graph: answers for its nodes or for the whole of it, from a GPS network."""

from typing import TYPE_CHECKING

from pcloud.core import SPLIT_FLAGS, Architecture, Check, Family, attention_check, split_and_hops
from pcloud.deferred import deferred_imports
from pcloud.graphs.datasets import DATASETS

if TYPE_CHECKING:
    from pcloud.graphs.model import GpsNetwork, GpsSettings
    from pcloud.graphs.predictor import GraphAnswer, GraphPredictor
    from pcloud.graphs.scoring import score_graphs

__all__ = ["FAMILY", "GpsNetwork", "GpsSettings", "GraphAnswer", "GraphPredictor", "score_graphs"]
__getattr__ = deferred_imports(__name__)

FAMILY = Family(
    "graphs",
    architectures={
        "gps": Architecture("pcloud.graphs.model:GraphNetwork", "pcloud.graphs:GraphPredictor", "graphs")
    },
    datasets=DATASETS,
    data="pcloud.graphs.datasets.module:GraphData",
    task="pcloud.graphs.task:make_task",
    fine_tuning="pcloud.graphs.task:GraphFineTuning",
    describe_model="pcloud.graphs.commands:describe_model",
    describe_dataset=lambda source: {"graphs": {split: len(own) for split, own in source.open().items()}},
    checks={
        "score": Check(
            "a task's usual metric",
            "pcloud.graphs.commands:score_split",
            "pcloud.graphs.report:score_section",
            SPLIT_FLAGS,
            split_and_hops,
        ),
        "attention": attention_check(
            "pcloud.graphs.commands:attention", SPLIT_FLAGS, "pcloud.graphs.report:attention_section"
        ),
    },
)
