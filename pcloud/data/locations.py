"""Where data and caches are: folders, archives, and the clutter that comes with them."""

import hashlib
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from pcloud.errors import InputError
from pcloud.io import READABLE

DEEPEST = 3  # how many folders may wrap a dataset, as they do after unpacking
THREE_NUMBERS = re.compile(rb"^[ \t\"]*(?:[-+.\d][-+.\deE]*[ \t\",;]+){2}[-+.]*\d", re.MULTILINE)


def cache_folder(chosen: str | None = None) -> Path:
    """`chosen`, or `$PCLOUD_CACHE`, or the user's cache folder. Data folders are never written."""
    folder = Path(chosen or os.environ.get("PCLOUD_CACHE") or user_cache_path("pcloud")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def entries(folder: Path) -> list[Path]:
    """A folder's content in name order, without hidden files and `__MACOSX`."""
    found = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted(found, key=lambda path: path.name)


def files_under(folder: Path) -> list[Path]:
    """The point files at any depth, in name order. Notes and files of other types are left out."""
    found = []
    for path in entries(folder):
        if path.is_dir():
            # A link back to a folder above would never end.
            found += (
                []
                if path.is_symlink() and folder.resolve().is_relative_to(path.resolve())
                else files_under(path)
            )
        elif path.suffix.lower() in READABLE and not is_note(path):
            found.append(path)
    return found


def is_note(path: Path) -> bool:
    """Whether this is a .txt or .csv file with text in it, but with no row of coordinates near its start."""
    if path.suffix.lower() not in (".txt", ".csv") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2**16)
    return (
        bool(start.strip()) and b"\0" not in start and not THREE_NUMBERS.search(start.replace(b"\r", b"\n"))
    )


def folders_under(root: Path) -> Iterator[Path]:
    """`root` and the folders a few levels below it, the shallowest first."""
    level = [root]
    for _ in range(DEEPEST):
        yield from level
        level = [path for folder in level for path in entries(folder) if path.is_dir()]
    yield from level


def read_lines(path: Path) -> list[str]:
    """The lines of a list file that are not blank."""
    if not path.is_file():
        raise InputError(f"{path} is missing; it belongs to the dataset")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return [line.strip() for line in text.splitlines() if line.strip()]


def unpacked(archive: Path, cache: Path) -> Path:
    """The folder in the cache that holds a zip or tar archive's content, unpacked on first use."""
    status = archive.stat()
    identity = f"{archive.resolve()} {status.st_size} {status.st_mtime_ns}"
    target = cache / f"unpacked-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]}"
    with FileLock(f"{target}.lock"):
        if not target.exists():
            scratch = Path(tempfile.mkdtemp(prefix=".unpacking-", dir=cache))
            try:
                _unpack(archive, scratch)
                scratch.rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as members:
                members.extractall(folder)
        else:
            with tarfile.open(archive) as stream:
                stream.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(
            f"{archive} is not a whole zip or tar archive ({str(error).splitlines()[0].rstrip(':')}); "
            "download it again, or give the dataset's folder"
        ) from error
