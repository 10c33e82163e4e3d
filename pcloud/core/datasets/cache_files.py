"""The cache folder, which several runs may share and which may be full."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from pcloud.errors import InputError
from pcloud.io.atomic import remove_unfinished
from pcloud.io.paths import expanded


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
