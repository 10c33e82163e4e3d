"""What was learned by reading files, kept in the cache folder until they change."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from pcloud.core.datasets.cache_files import dispensable
from pcloud.errors import InputError
from pcloud.io.atomic import replacing

FORMAT = 1  # raise it whenever what is remembered changes its meaning


def short_hash(parts: Iterable[Any]) -> str:
    """Sixteen hex digits for a run of bytes or contiguous arrays."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def stamp(files: Iterable[Path]) -> str:
    """A name that changes when any of the files is moved or written, found without reading them."""
    described = [str(FORMAT)]
    for path in files:
        try:
            status = path.stat()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; check the path") from error
        described.append(f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return short_hash([os.fsencode("\n".join(described))])


def remembered(
    cache: Path, topic: str, sources: Sequence[Sequence[Path]], learn: Callable[[list[int]], list[Any]]
) -> list[Any]:
    """A JSON value for each group of files. `learn` gives those of the groups that are new or changed."""
    path = cache / f"scenes-{short_hash([os.fsencode(topic)])}.json"
    try:
        known = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # absent or damaged, so it is built again
        known = {}
    stamps = [stamp(files) for files in sources]
    if new := [item for item, key in enumerate(stamps) if key not in known]:
        known |= zip((stamps[item] for item in new), learn(new), strict=True)
        with dispensable(path), replacing(path) as temporary:
            temporary.write_text(json.dumps({key: known[key] for key in stamps}))
    return [known[key] for key in stamps]
