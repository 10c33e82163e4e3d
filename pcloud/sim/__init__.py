"""MuJoCo scenes and robots as particles. It needs the extra `sim`, and neither torch nor OpenGL."""

from pcloud.sim.cameras import Cameras
from pcloud.sim.engine import SCENES
from pcloud.sim.record import Simulation
from pcloud.sim.robot import Robot
from pcloud.sim.scene import Scene
from pcloud.sim.tabletop import Tabletop

__all__ = ["SCENES", "Cameras", "Robot", "Scene", "Simulation", "Tabletop"]
