"""The cache folder, which several runs may share and which may be full, and what reading files has shown."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from pcloud.errors import InputError
from pcloud.io.atomic import remove_unfinished, replacing
from pcloud.io.paths import expanded

FORMAT = 1  # raise it whenever what is cached changes its meaning


def cache_folder(chosen: str | None = None) -> Path:
    """`chosen`, or `$PCLOUD_CACHE`, or the user's cache folder. Data folders are never written."""
    folder = expanded(chosen or os.environ.get("PCLOUD_CACHE") or user_cache_path("pcloud"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(folder, error) from error
    return folder


@contextmanager
def building(path: Path) -> Iterator[None]:
    """Let one process at a time build `path`. It may be there when the wait is over."""
    lock = FileLock(f"{path}.lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        warnings.warn(f"waiting for another process, which is building {path}", stacklevel=3)
        held = lock.acquire()
    except OSError as error:
        raise _unwritable(path.parent, error) from error
    with held:
        remove_unfinished(path.parent, path.name)
        yield


@contextmanager
def dispensable(path: Path) -> Iterator[None]:
    """Go on, with a warning, if `path` cannot be written."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        warnings.warn(f"{path} is not cached ({cause}), so it will be computed again", stacklevel=3)


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"the cache {folder} cannot be written ({error.strerror}); set PCLOUD_CACHE to another")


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


def disk_cache(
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
