"""Write a file under a temporary name and rename it, so that no reader meets half of it."""

import errno
import glob
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcloud.errors import InputError

FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path, temporary: Path | None = None) -> Iterator[Path]:
    """Yield a name to write to. It replaces `path` if the block ends well, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary or path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name without its content
        temporary.replace(path)
    except OSError as error:
        if error.errno not in FULL:
            raise
        cause = f"{os.strerror(error.errno)}; what was saved before is kept, so make room and try again"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a name for a new folder. If the block ends well it becomes `folder`, which is new or empty."""
    folder = folder.resolve()
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: it exists; name a new or empty folder")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            yield (draft := Path(scratch, "draft"))
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another folder") from error


def remove_unfinished(folder: Path, name: str | None = None) -> None:
    """Remove what killed writers left of one file, or of all. The caller holds the lock on them."""
    for path in folder.glob(f".{8 * '[0-9a-f]'}.{glob.escape(name) if name else '*'}"):
        path.unlink(missing_ok=True)
