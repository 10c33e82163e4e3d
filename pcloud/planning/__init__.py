"""Choose a robot's actions with a learned model. Nothing here needs a physics engine."""

from pcloud.planning.contacts import Contacts
from pcloud.planning.costs import Chamfer, GoalPose, Rollouts
from pcloud.planning.planner import Observation, Planner, translate
from pcloud.planning.pushing import Push
from pcloud.planning.pusht import PushTPolicy
from pcloud.planning.touch import TouchRule

__all__ = [
    "Chamfer",
    "Contacts",
    "GoalPose",
    "Observation",
    "Planner",
    "Push",
    "PushTPolicy",
    "Rollouts",
    "TouchRule",
    "translate",
]
