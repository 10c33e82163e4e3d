"""Files to and from `PointCloud`. Each format's library loads on first use."""

from pcloud.io.reading import READABLE, read
from pcloud.io.writing import WRITABLE, write

__all__ = ["READABLE", "WRITABLE", "read", "write"]
