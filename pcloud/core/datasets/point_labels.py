"""Find the label of each point in the user's own files, and the names of the labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.datasets.locations import entries, is_note, read_lines
from pcloud.errors import AmbiguityError, InputError
from pcloud.io.label_file import SUFFIX, read_label_file
from pcloud.io.npy import DAMAGE
from pcloud.io.text_layout import FILLER
from pcloud.io.unnamed_columns import are_flags, could_be_classes

UNLABELLED = -1
NAMES = "classes.txt"
FROM_FILE = "a label file"
MOST_LABELS = 1000  # more are surely measurements or instance numbers
USUAL_FIELDS = ("label", "labels", "class", "part", "segment", "seg", "semantic", "classification")
# What follows a cloud's stem in the name of its label file.
LABEL_FILE = re.compile(r"(?P<stem>.+?)(\.(labels?|seg)|[._-]labels?\.(txt|csv|npy))", re.IGNORECASE)
NUMBERED = re.compile(r'(-?\d+(?:\.0*)?(?:[eE]\+?0+)?)[\s,;:="]+(.+)')


def label_files(files: Sequence[Path]) -> dict[Path, Path | None]:
    """Each cloud among `files`, and its label file if any: beside it, or in `labels` beside its folder."""

    @cache
    def by_stem(folder: Path) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in entries(folder) if folder.is_dir() else []:
            if match := LABEL_FILE.fullmatch(path.name):
                found[match["stem"]].append(path)
            elif is_note(path):  # one number a line
                found[path.stem].append(path)
        return found

    beside = {}
    for path in files:
        folders = dict.fromkeys([path.parent, path.parent.parent / "labels"])
        candidates = [
            file
            for folder in folders
            for stem in (path.stem, path.name)
            for file in by_stem(folder).get(stem, [])
        ]
        if len(candidates) > 1:
            raise InputError(
                f"{path} has several label files: {', '.join(p.name for p in candidates)}; keep one"
            )
        beside[path] = candidates[0] if candidates else None
    taken = set(beside.values())
    return {path: labels for path, labels in beside.items() if path not in taken}


def read_labels(
    cloud: PointCloud, path: Path, beside: Path | None, field: str | None
) -> tuple[np.ndarray, str]:
    """(N,) whole numbers or words, and where they were: the named field, the label file, or a usual field."""
    if beside and field is None:
        return _checked(_label_file(beside, path, len(cloud)), cloud, path, beside), FROM_FILE
    name = _field(cloud, path, field)
    return _checked(cloud.fields[name], cloud, path, path), f"the field {name}"


def _checked(labels: np.ndarray, cloud: PointCloud, path: Path, origin: Path) -> np.ndarray:
    """One label for each row, and none where the row is not finite."""
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.shape != (len(cloud),):
        shape = " x ".join(map(str, labels.shape))
        raise InputError(f"{origin} has {shape} labels, but {path.name} has {len(cloud)} points")
    if labels.dtype.kind not in "biuf":
        return np.where(cloud.finite, labels.astype(str), "")
    labels = np.where(np.isnan(labels) | ~cloud.finite, UNLABELLED, labels.astype(np.float64))
    if (strange := labels[(labels != np.round(labels)) | (np.abs(labels) > 2**53)]).size:
        raise InputError(f"{origin}: labels must be whole numbers, but one is {strange[0]:g}")
    return labels.astype(np.int64)


def number(
    found: Sequence[np.ndarray],
    unlabelled: Collection[int],
    listing: Path | None,
    usual: Mapping[int, str] | None = None,
) -> tuple[list[np.ndarray], dict[int, str]]:
    """Each file's labels as ids, and the ids' names, which `listing` gives, or else `usual`."""
    names = _names(listing) if listing else {}
    words = sorted(
        {str(word) for labels in found if labels.dtype.kind == "U" for word in np.unique(labels)} - {""}
    )
    if words and not names and any(labels.dtype.kind != "U" for labels in found):
        raise InputError(f"some files have words as labels, such as {words[0]!r}, and others have numbers")
    known = {name: label for label, name in names.items()}
    known |= {
        word: label for label, word in enumerate(sorted(set(words) - set(known)), max(names, default=-1) + 1)
    }
    names = {label: name for name, label in known.items()} | names

    parts = []
    for labels in found:
        if labels.dtype.kind == "U":
            own, rows = np.unique(labels, return_inverse=True)
            labels = np.array([known.get(word, UNLABELLED) for word in own])[rows]
        parts.append(np.where((labels < 0) | np.isin(labels, list(unlabelled)), UNLABELLED, labels))
    ids = sorted({int(label) for labels in parts for label in np.unique(labels)} - {UNLABELLED})
    if not 0 < len(ids) <= MOST_LABELS:
        raise InputError(f"the files have {len(ids):,} different labels; check data.label_field")
    names = {**({} if words else usual or {}), **names}
    return parts, {label: names.get(label, str(label)) for label in ids}


def _field(cloud: PointCloud, path: Path, field: str | None) -> str:
    if field and field in cloud.fields:
        return field
    # CloudCompare puts "scalar_" before a field's name.
    plain = {name.lower().removeprefix("scalar_"): name for name in cloud.fields}
    if field is None and _predicted(cloud, plain):
        return plain["classification"]
    for name in [field.lower()] if field else USUAL_FIELDS:
        if name in plain:
            return plain[name]
    numbered = [name for name in cloud.fields if re.fullmatch(r"segment\d+", name)]  # Pointcept's ScanNet
    if field is None and len(numbered) == 1:
        return numbered[0]
    if field is None and (unnamed := [name for name in cloud.fields if re.fullmatch(r"column_\d+", name)]):
        _check_last_column({name: cloud.fields[name] for name in unnamed}, path)
        return unnamed[-1]
    fields = f"its fields are {', '.join(cloud.fields)}" if cloud.fields else "it has no fields"
    if field:
        raise InputError(f"{path} has no field {field!r}; {fields}")
    raise InputError(
        f"{path} has no labels: {fields}; set data.label_field, or put {path.stem}.labels beside it"
    )


def _check_last_column(unnamed: dict[str, np.ndarray], path: Path) -> None:
    """Refuse to take it for the labels if its values, or those of another, speak against that."""
    *others, last = unnamed
    if others == ["column_3", "column_4", "column_5"] and are_flags([unnamed[name] for name in others]):
        others = []  # black, or normals that were never found
    if rivals := [name for name in others if could_be_classes(unnamed[name])]:
        doubt = f"{rivals[-1]} could hold the classes as well as {last}, which may number instances"
    elif not could_be_classes(unnamed[last]):
        count = len(np.unique(unnamed[last]))
        doubt = f"{last} has {count:,} different values, like instance numbers, a colour or a measurement"
    else:
        return
    raise AmbiguityError(
        f"{path}: the columns are ambiguous: {doubt}; name them, as in --columns "
        f'"x y z label instance" (data.columns in a config), or set data.label_field to one such as {last}'
    )


def _predicted(cloud: PointCloud, plain: Mapping[str, str]) -> bool:
    """Whether `predict` wrote both label and classification. It is the latter that people then correct."""
    if not plain.keys() >= {"label", "confidence", "classification"}:
        return False
    label, classes = cloud.fields[plain["label"]], cloud.fields[plain["classification"]]
    return "original_classification" in plain or (
        cloud.las is not None and label.shape == classes.shape and np.mean(label == classes) > 0.5
    )


def _label_file(path: Path, cloud: Path, count: int) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            return np.array(np.lib.format.open_memmap(path, mode="r"))
        if path.suffix.lower() == SUFFIX and (cloud.suffix.lower() == ".bin" or b"\0" in path.read_bytes()):
            return read_label_file(path)
    except (OSError, *DAMAGE) as error:
        raise InputError(f"{path} is not a whole array of labels: {error}") from error
    lines = [line.strip(FILLER) for line in read_lines(path)]
    if len(lines) == count + 1 and lines[0][:1].isalpha():
        del lines[0]  # a title
    try:
        return np.array(lines, np.float64)
    except ValueError:
        if not all(any(map(str.isalpha, line)) and not re.search("[,;\t]", line) for line in lines):
            raise InputError(f"{path} must hold one label on each line: all numbers, or all words") from None
        return np.array(lines)


def _names(listing: Path) -> dict[int, str]:
    """Lines of "ID NAME", or names alone for the ids 0, 1, 2 and so on."""
    lines = [name for line in read_lines(listing) if (name := line.strip(FILLER))]
    matches = [match for line in lines if (match := NUMBERED.fullmatch(line))]
    if len(matches) == len(lines):
        return {int(float(match[1])): match[2] for match in matches}
    if matches:
        raise InputError(f"{listing}: start every line with an id, or none")
    if lines and all(map(str.isdecimal, lines)):
        raise InputError(f"{listing} has ids but no names; write lines such as '7 lid', or remove it")
    return dict(enumerate(lines))
