"""Choose the files that a command will write, and refuse them before any work is done."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pcloud.core.commands.inputs import Input
from pcloud.errors import InputError
from pcloud.io import READABLE, WRITABLE

PICTURES = (".png", ".jpg", ".pdf", ".svg")
FALLBACK = ".ply"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse a file that cannot be written, or that exists and is not to be replaced."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; choose another name")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: {folder} is not a folder that you can write in; choose another")


def check_picture(path: Path, overwrite: bool) -> None:
    """Refuse a name that is taken, or is not that of a picture."""
    if path.suffix.lower() not in PICTURES:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(PICTURES)}")
    check_free(path, overwrite)


def cloud_outputs(
    inputs: Sequence[Input], out: str, suffix: str | None, overwrite: bool, formats: Sequence[str] = WRITABLE
) -> list[Path]:
    """A file of its own for each input.

    Args:
        inputs: at least one.
        out: a file, or a folder. A name that ends in a slash or has no suffix is a folder's.
        suffix: the format that was asked for, if any.
        overwrite: whether existing files may be replaced. Even then, no input is lost to another's result.
        formats: the suffixes that may be asked for.
    """
    path = Path(out)
    if path.is_dir() or out.endswith(("/", os.sep)) or not path.suffix:
        outputs = [path / name for name in _names_in_a_folder(inputs, suffix)]
    elif len(inputs) > 1:
        if path.suffix.lower() in (*READABLE, *formats, ".json"):
            raise InputError(f"{out} names one file, but there are {len(inputs)} inputs; give -o a folder")
        outputs = [path / name for name in _names_in_a_folder(inputs, suffix)]
    elif path.suffix.lower() not in formats:
        raise InputError(f"{out}: labelled points go to one of {', '.join(formats)}, or to a folder/")
    elif suffix not in (None, path.suffix.lower()):
        raise InputError(f"{out} is not a {suffix} file; leave out --format, which is for a folder")
    else:
        outputs = [path]

    readers = {file.path.resolve(): file for file in inputs}
    writers: dict[str, Input] = {}
    for file, output in zip(inputs, outputs, strict=True):
        if (other := writers.setdefault(_identity(output.resolve()), file)) is not file:
            raise InputError(f"{other.name} and {file.name} would both be written to {output}; rename one")
        if (other := readers.get(output.resolve(), file)) is not file:
            raise InputError(f"the result for {file.name} would replace the input {other.name}; change -o")
        check_free(output, overwrite)
    return outputs


def _names_in_a_folder(inputs: Sequence[Input], suffix: str | None) -> list[Path]:
    """Sub-folders are kept. Where a.obj and a.off would meet in a.ply, they are a.obj.ply and a.off.ply."""
    common = os.path.commonpath([os.path.abspath(file.root) for file in inputs])  # noqa: PTH100
    old = [file.path.relative_to(common) for file in inputs]
    new = [
        path.with_suffix(suffix or (path.suffix if path.suffix.lower() in WRITABLE else FALLBACK))
        for path in old
    ]
    uses = Counter(map(_identity, new))
    return [
        path if uses[_identity(path)] == 1 or path == source else source.with_name(source.name + path.suffix)
        for source, path in zip(old, new, strict=True)
    ]


def _identity(path: Path) -> str:
    return str(path).casefold()  # many file systems ignore case
