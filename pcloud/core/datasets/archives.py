"""Unpack a dataset's zip or tar archive into the cache."""

import hashlib
import os
import shutil
import tarfile
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path, PureWindowsPath

from pcloud.core.datasets.cache import building
from pcloud.errors import InputError
from pcloud.limits import check_expansion

SMALLEST = 4096  # the bytes that even an empty member takes on a disk


def unpacked(archive: Path, cache: Path) -> Path:
    """The folder in the cache that holds an archive's content, unpacked on first use."""
    status = archive.stat()
    identity = f"{archive.resolve()} {status.st_size} {status.st_mtime_ns}"
    target = cache / f"unpacked-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]}"
    if target.exists():
        return target
    with building(target):
        if not target.exists():
            scratch = target.with_name(f".{target.name}")
            shutil.rmtree(scratch, ignore_errors=True)  # what a killed process left
            scratch.mkdir()
            try:
                _unpack(archive, scratch)
                scratch.rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target


def _unpack(archive: Path, folder: Path) -> None:
    try:
        (_unzip if zipfile.is_zipfile(archive) else _untar)(archive, folder)
    except (InputError, tarfile.FilterError) as error:
        raise InputError(f"{archive} is not unpacked: {error}") from error
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, LZMAError, RuntimeError) as error:
        raise InputError(
            f"{archive} is not a whole zip or tar archive ({str(error).splitlines()[0].rstrip(':')}); "
            "download it again, or give the dataset's folder"
        ) from error
    except OSError as error:
        raise InputError(
            f"{archive} cannot be unpacked into {folder.parent} ({error.strerror or error}); "
            "make room, set PCLOUD_CACHE to another folder, or give the dataset's folder"
        ) from error


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        if outside := [name for name in members.namelist() if ".." in PureWindowsPath(name).parts]:
            raise InputError(f"{outside[0]!r} would be extracted outside the destination")
        sizes = (max(SMALLEST, member.file_size) for member in members.infolist())
        check_expansion(archive.stat().st_size, sum(sizes))
        members.extractall(folder)


def _untar(archive: Path, folder: Path) -> None:
    packed = archive.stat().st_size
    total = 0
    with tarfile.open(archive) as members:
        for member in members:  # a tar has no index, so its size is known only member by member
            total += max(SMALLEST, member.size)
            check_expansion(packed, total)
            members.extract(member, folder, filter="data")
