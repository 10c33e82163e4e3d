"""Which files are trained on, which choose the epoch, and which are kept for scoring."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

TEST_SHARE = 0.15
TEST_FOLDERS = ("test", "testing")
VALIDATION_FOLDERS = ("val", "valid", "validation", "eval", "dev")
SPLIT_FOLDERS = ("train", "training", *VALIDATION_FOLDERS, *TEST_FOLDERS)

# The fingerprints of the files that a model has seen, under "train" and "validation".
SeenFiles = Mapping[str, Collection[str]]


class Files(Protocol):
    """Shapes or scenes."""

    @property
    def names(self) -> Sequence[str]:
        """Their paths below the root."""

    @property
    def fingerprints(self) -> list[str]:
        """A hash of each one's content."""

    def __len__(self) -> int: ...


class Division(NamedTuple):
    """Rows of the user's files."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_off_validation(labels: np.ndarray, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows: the same share of each class, whatever the seed of the run.

    Every class keeps a row for training, and a smaller fraction is part of a larger one.
    """
    everything = np.ones(len(labels), bool)
    held = draw_by_class(labels, np.arange(len(labels)), everything, everything, fraction)
    return np.flatnonzero(~held), np.flatnonzero(held)


def folder_role(name: str) -> str:
    """The split that a file's folders put it in: "test", "validation", "train", or "" for none."""
    folders = {part.lower() for part in PurePosixPath(name).parent.parts}
    roles = {"test": TEST_FOLDERS, "validation": VALIDATION_FOLDERS, "train": SPLIT_FOLDERS}
    return next((role for role, names in roles.items() if not folders.isdisjoint(names)), "")


def groups_of(files: Files) -> np.ndarray:
    """One number for files with the same content, or the same name but for the suffix."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in files.names]
    firsts = []
    for keys in (files.fingerprints, stems):
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = np.tile(np.arange(len(files)), 2), np.concatenate(firsts)
    return connected_components(coo_array((np.ones(len(links[0])), links), (len(files),) * 2))[1]


def among(files: Files, groups: np.ndarray, fingerprints: Collection[str]) -> np.ndarray:
    """Which files have one of the `fingerprints`, or are in the group of a file that has."""
    return np.isin(groups, groups[np.isin(files.fingerprints, list(fingerprints))])


def already_seen(files: Files, groups: np.ndarray, seen: SeenFiles) -> np.ndarray:
    """Which files a model has seen, in training or in validation."""
    return among(files, groups, [fingerprint for own in seen.values() for fingerprint in own])


def draw_by_class(
    labels: np.ndarray, groups: np.ndarray, pool: np.ndarray, free: np.ndarray, share: float
) -> np.ndarray:
    """A seeded share of each class's groups in the `pool`, but never all of them, taken from the `free`."""
    order = np.random.default_rng(0).permutation(len(labels))
    drawn = []
    for label in np.unique(labels[pool]):
        rows = order[(pool & (labels == label))[order]]
        count = len(np.unique(groups[rows]))
        drawn += list(dict.fromkeys(groups[rows[free[rows]]]))[: min(count - 1, int(np.ceil(share * count)))]
    return pool & np.isin(groups, drawn)
