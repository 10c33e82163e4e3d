"""Files to and from `PointCloud`."""

from pcloud.io.reading import read

__all__ = ["read"]
