"""Point-cloud transformers that are fast on a CPU.

    model = pcloud.load("modelnet40")
    result = model.predict(pcloud.read("chair.off"))

Names load on first use, so that importing the package does not import torch.
"""

from typing import TYPE_CHECKING

from pcloud import process  # noqa: F401  it notes the process, before any fork
from pcloud.deferred import deferred_imports
from pcloud.errors import DivergenceError, InputError

if TYPE_CHECKING:
    from pcloud.cloud import PointCloud
    from pcloud.core.loading import load
    from pcloud.dynamics.datasets.environments import from_gymnasium
    from pcloud.dynamics.datasets.poses import from_poses
    from pcloud.dynamics.datasets.untracked import from_clouds
    from pcloud.io import read, write
    from pcloud.io.bags import open_bag
    from pcloud.io.ecosystem import from_open3d, from_pyg, from_pytorch3d, to_open3d, to_pyg, to_pytorch3d
    from pcloud.io.episodes import Episode, open_episodes, write_episodes
    from pcloud.io.rgbd import Video, from_rgbd, open_videos, write_video
    from pcloud.planning import Planner

__version__ = "0.1.0"
__all__ = [
    "DivergenceError",
    "Episode",
    "InputError",
    "Planner",
    "PointCloud",
    "Video",
    "from_clouds",
    "from_gymnasium",
    "from_open3d",
    "from_poses",
    "from_pyg",
    "from_pytorch3d",
    "from_rgbd",
    "load",
    "open_bag",
    "open_episodes",
    "open_videos",
    "read",
    "to_open3d",
    "to_pyg",
    "to_pytorch3d",
    "write",
    "write_episodes",
    "write_video",
]

__getattr__ = deferred_imports(__name__)
