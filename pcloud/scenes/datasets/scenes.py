"""A dataset of labelled scenes, whatever its layout on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import UNLABELLED, SeenFiles, Source
from pcloud.core.datasets import splits
from pcloud.core.datasets.splits import Division
from pcloud.errors import InputError
from pcloud.progress import Track, silent
from pcloud.scenes.evidence import screen

COUNTED = 200  # the most scenes that are read to estimate how common each class is

# A share of the scenes, or patterns of their names.
Choice = float | Sequence[str]
# Gives a scene's cloud and its (N,) labels. It is picklable, for the sake of data-loader workers.
Reader = Callable[[], tuple[PointCloud, np.ndarray]]


@dataclass(frozen=True)
class Scene:
    """One scan, tile or room."""

    name: str
    cloud: PointCloud
    labels: np.ndarray  # (N,) int64 in the data's own ids; `UNLABELLED` where ignored or not finite


@dataclass(frozen=True)
class Scenes:
    """Labelled scenes, each read when it is asked for."""

    names: list[str]  # paths below the root
    readers: Sequence[Reader]
    classes: dict[int, str]  # by the data's own ids, ascending; any other label is ignored
    fingerprints: list[str]  # of points and labels; they do not change when a scene is moved or renamed
    roles: Sequence[str]  # the dataset's own split: "train", "validation", "test", or "" where it has none
    labels_from: str
    up: str = "z"
    ignored: list[str] = field(default_factory=list)  # what lies among the data and is left out
    counts: np.ndarray | None = None  # (S, C) labelled points, where opening the dataset has counted them
    standard: bool = False  # whether the labels are a classification by the LAS standard

    def __len__(self) -> int:
        return len(self.names)

    def read(self, item: int) -> Scene:
        """Scene number `item`. Rows that are never evidence, such as withheld ones, are not finite."""
        cloud, labels = self.readers[item]()
        finite = cloud.finite
        if not finite.any():
            raise InputError(f"{self.names[item]} has no finite point; remove it from the dataset")
        ignored = screen(cloud, self.standard).ignored
        if (ignored & finite).any():
            cloud = replace(cloud, points=np.where(ignored[:, None], np.nan, cloud.points))
        if ignored.all():
            raise InputError(f"all the points of {self.names[item]} are withheld or noise; remove it")
        labels = labels.astype(np.int64)
        labels[ignored | ~np.isin(labels, list(self.classes))] = UNLABELLED
        return Scene(self.names[item], cloud, labels)

    def class_counts(self, rows: Sequence[int] | np.ndarray, track: Track = silent) -> np.ndarray:
        """(C,) the labelled points of each class in some scenes. Of very many, an even spread is counted."""
        rows = np.asarray(rows, np.int64)
        if self.counts is not None:
            return self.counts[rows].sum(axis=0)
        spread = rows[np.linspace(0, len(rows) - 1, min(len(rows), COUNTED)).round().astype(int)]
        counts = np.zeros(len(self.classes), np.int64)
        for item in track(spread.tolist(), "Counting"):
            labels = self.read(item).labels
            places = np.searchsorted(list(self.classes), labels[labels != UNLABELLED])
            counts += np.bincount(places, minlength=len(counts))
        return counts * len(rows) // max(len(spread), 1)

    def divide(self, test: Choice, validation: Choice, seen: SeenFiles) -> Division:
        """Split whole scenes. Name patterns come first, then the dataset's own split, then a drawn share.

        Copies of a scene stay on one side. What a model to be fine-tuned has `seen` is not drawn for a
        role that it would spoil.

        Raises:
            InputError: a share is not in 0..1, or a pattern matches no scene that is free for its role.
        """
        groups = splits.groups_of(self)
        tested, validated = self._held(test, validation)
        if not tested.any() and isinstance(test, int | float):
            count = max(round(test * len(set(groups))), 1) if test else 0
            free = ~splits.already_seen(self, groups, seen) & ~np.isin(groups, groups[validated])
            tested = _draw(groups, ~tested, free, count)
        rest = ~np.isin(groups, groups[tested])
        if not isinstance(validation, int | float):
            if validated.any() and not (validated & rest).any():
                raise InputError("data.validation matches only test scenes; choose others, or set data.test")
        elif not validated.any():
            count = int(validation * len(set(groups[rest])) + 1e-9)
            validated = _draw(groups, rest, ~splits.among(self, groups, seen.get("train", ())), count)
        validated &= rest
        rest &= ~np.isin(groups, groups[validated])
        return Division(*map(np.flatnonzero, (rest, validated, tested)))

    def unseen(self, test: Choice, seen: SeenFiles) -> np.ndarray:
        """The rows to score a model on: the test scenes, or all if there is no split, less those it has seen.

        `test` is the model's own. Its patterns may match nothing here, since these may be other scenes.
        """
        patterns = [] if isinstance(test, int | float) else test
        named = np.array([any(_fits(name, str(pattern)) for pattern in patterns) for name in self.names])
        marked = (named, np.array(self.roles) == "test", np.array(self.roles) == "validation")
        tested = next((mask for mask in marked if mask.any()), ~named)
        return np.flatnonzero(tested & ~splits.already_seen(self, splits.groups_of(self), seen))

    def matching(self, patterns: Sequence[str], setting: str) -> np.ndarray:
        """(S,) which scenes have a run of folders, or a name, that fits one of the shell `patterns`."""
        found = np.zeros(len(self), bool)
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            fits = np.array([_fits(name, str(pattern)) for name in self.names])
            if not fits.any():
                raise InputError(
                    f"{setting}: no scene matches {pattern!r}; give folders or names, as in {self.names[0]}"
                )
            found |= fits
        return found

    def _held(self, test: Choice, validation: Choice) -> tuple[np.ndarray, np.ndarray]:
        """The test and validation scenes that are named, by the user or by the dataset."""
        masks = []
        for role, choice in (("test", test), ("validation", validation)):
            if not isinstance(choice, int | float):
                masks.append(self.matching(choice, f"data.{role}"))
            elif 0 <= choice < 1:
                masks.append(np.array(self.roles) == role)
            else:
                raise InputError(f"data.{role} must be a share from 0 to below 1, or a list of names")
        tested, validated = masks
        shares = isinstance(test, int | float) and isinstance(validation, int | float)
        return (validated, tested) if shares and not tested.any() else (tested, validated)


def _fits(name: str, pattern: str) -> bool:
    path = PurePosixPath(name)
    wanted = PurePosixPath(pattern.replace("\\", "/")).parts
    return bool(wanted) and any(
        all(own == part or fnmatchcase(own, part) for own, part in zip(parts[start:], wanted, strict=False))
        for parts in (path.parts, path.with_suffix("").parts)
        for start in range(len(parts) - len(wanted) + 1)
    )


def _draw(groups: np.ndarray, pool: np.ndarray, free: np.ndarray, count: int) -> np.ndarray:
    """A seeded `count` of the groups in the `pool`, but never all of them, taken from the `free`."""
    order = np.random.default_rng(0).permutation(len(groups))
    candidates = list(dict.fromkeys(groups[order[(pool & free)[order]]]))
    return pool & np.isin(groups, candidates[: max(0, min(count, len(set(groups[pool])) - 1))])


def fixed_classes(source: Source, classes: dict[int, str]) -> dict[int, str]:
    """The classes of a dataset whose layout decides its labels, less those that are to be ignored."""
    if source.label_field:
        raise InputError(f"{source.name} has no label field to choose; leave data.label_field out")
    kept = {label: name for label, name in classes.items() if label not in (source.unlabelled or ())}
    if not kept:
        raise InputError(f"data.unlabelled leaves {source.name} no class; name fewer ids")
    return kept
