"""LAS and LAZ surveys, which are written back with the header that they came with."""

from pcloud.io.las.reading import read_las
from pcloud.io.las.writing import largest_class, write_las

SUFFIXES = (".las", ".laz")

__all__ = ["largest_class", "read_las", "write_las"]
