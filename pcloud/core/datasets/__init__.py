"""Finding, unpacking, caching and splitting datasets."""

from pcloud.core.datasets.cache import building, cache_folder, dispensable, short_hash
from pcloud.core.datasets.locations import (
    entries,
    files_under,
    folders_under,
    read_lines,
    relative_names,
    walk,
)

__all__ = [
    "building",
    "cache_folder",
    "dispensable",
    "entries",
    "files_under",
    "folders_under",
    "read_lines",
    "relative_names",
    "short_hash",
    "walk",
]
