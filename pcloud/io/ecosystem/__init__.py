"""`PointCloud` to and from Open3D, PyTorch3D and PyTorch Geometric, each imported on first use."""

from pcloud.io.ecosystem.open3d import from_open3d, to_open3d
from pcloud.io.ecosystem.pyg import from_pyg, to_pyg
from pcloud.io.ecosystem.pytorch3d import from_pytorch3d, to_pytorch3d

__all__ = ["from_open3d", "from_pyg", "from_pytorch3d", "to_open3d", "to_pyg", "to_pytorch3d"]
