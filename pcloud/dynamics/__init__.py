"""Particle dynamics: where every particle will be after a robot moves, from an Interlacer."""

from typing import TYPE_CHECKING

from pcloud.core import Architecture, Check, Family, Flag, count, natural, positive
from pcloud.deferred import deferred_imports
from pcloud.dynamics.datasets import DATASETS

if TYPE_CHECKING:
    from pcloud.dynamics.geometry import Motion, ParticleSettings
    from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
    from pcloud.dynamics.predictor import DynamicsModel
    from pcloud.dynamics.scoring import Dynamics, Rollout, RolloutScore, score_rollouts

__all__ = [
    "FAMILY",
    "Dynamics",
    "DynamicsModel",
    "Interlacer",
    "InterlacerSettings",
    "Motion",
    "ParticleSettings",
    "Rollout",
    "RolloutScore",
    "score_rollouts",
]
__getattr__ = deferred_imports(__name__)

# What a rollout takes of particles and of videos alike.
ROLLOUT_FLAGS = (
    Flag("--data.root", help="a folder of episodes or videos, or one .h5 or .npz file"),
    Flag("--data.name", help="a registered dataset (default: the model's own)"),
    Flag(
        "--split",
        type=lambda name: "valid" if name == "validation" else name,
        choices=("test", "valid", "train"),
        default="test",
        help="default test",
    ),
    Flag("--start", type=natural, help="the last frame given, from 0 (default: the model's own)"),
    Flag("--steps", type=count, help="how many frames to predict (default: the model's own)"),
    Flag("--episodes", type=count, help="score only the first so many that are long enough"),
    Flag("--show", help="the episode to animate (default: one in which something moves)"),
)
ROLLOUT = Check(
    "a dynamics model's error by horizon",
    "pcloud.dynamics.commands.evaluate:rollout",
    "pcloud.dynamics.report.sections:rollout_section",
    (
        *ROLLOUT_FLAGS,
        Flag("--data.up", help="the axis that points up (default z)"),
        Flag(
            "--moved", type=positive, help="the distance that counts as moving, in data units (default 0.01)"
        ),
    ),
    lambda model, options: {options.split: options.split != "test"},
)
FAMILY = Family(
    "dynamics",
    architectures={
        "interlacer": Architecture("pcloud.dynamics:Interlacer", "pcloud.dynamics:DynamicsModel", "dynamics"),
        "rigid-bodies": Architecture(
            "pcloud.dynamics.model.rigid:RigidBodies", "pcloud.dynamics:DynamicsModel", "dynamics"
        ),
    },
    datasets=DATASETS,
    data="pcloud.dynamics.datasets.module:EpisodeData",
    task="pcloud.dynamics.task:make_task",
    fine_tuning="pcloud.dynamics.task:DynamicsFineTuning",
    describe_model="pcloud.dynamics.commands.describe:describe_model",
    describe_dataset="pcloud.dynamics.commands.describe:describe_dataset",
    checks={"rollout": ROLLOUT},
    sensor="pcloud.dynamics.sensor:Tracker",
)
