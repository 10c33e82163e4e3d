"""What all the families share, and what a new one is built from. It knows them by the registry alone.

Each name loads on first use, so only those of training import Lightning.
"""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.core.commands.flags import (
        CLOUD_FLAGS,
        LABELLING_FLAGS,
        SPLIT_FLAGS,
        Flag,
        attention_check,
        split_and_hops,
    )
    from pcloud.core.commands.inputs import Input
    from pcloud.core.commands.job import Entry, Job, Labelling, LabellingJob
    from pcloud.core.datasets.point_labels import UNLABELLED
    from pcloud.core.datasets.source import Source
    from pcloud.core.datasets.splits import TEST_SHARE, SeenFiles, split_off_validation
    from pcloud.core.family import FAMILIES, Architecture, Check, Dataset, Family, Summary
    from pcloud.core.invariance.harness import Invariance, check_invariance
    from pcloud.core.invariance.observation import Observation
    from pcloud.core.model_file import ModelFile
    from pcloud.core.network import Description, Network
    from pcloud.core.predictor import Predictor, Segmentation
    from pcloud.core.report.page import Section, Table
    from pcloud.core.seeds import mix_seeds
    from pcloud.core.terminal import count, counted, natural, note, plain, positive, print_table, some, track
    from pcloud.core.training.data import DataModule, Facts, SteppedData
    from pcloud.core.training.fine_tuning import FineTuning, copy_weights
    from pcloud.core.training.optimiser import Optimisation
    from pcloud.core.training.task import LabellingTask, Task

__all__ = [
    "CLOUD_FLAGS",
    "FAMILIES",
    "LABELLING_FLAGS",
    "SPLIT_FLAGS",
    "TEST_SHARE",
    "UNLABELLED",
    "Architecture",
    "Check",
    "DataModule",
    "Dataset",
    "Description",
    "Entry",
    "Facts",
    "Family",
    "FineTuning",
    "Flag",
    "Input",
    "Invariance",
    "Job",
    "Labelling",
    "LabellingJob",
    "LabellingTask",
    "ModelFile",
    "Network",
    "Observation",
    "Optimisation",
    "Predictor",
    "Section",
    "SeenFiles",
    "Segmentation",
    "Source",
    "SteppedData",
    "Summary",
    "Table",
    "Task",
    "attention_check",
    "check_invariance",
    "copy_weights",
    "count",
    "counted",
    "mix_seeds",
    "natural",
    "note",
    "plain",
    "positive",
    "print_table",
    "some",
    "split_and_hops",
    "split_off_validation",
    "track",
]
__getattr__ = deferred_imports(__name__)
