"""Which shapes are trained on, which choose the epoch, and which are kept for scoring."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pcloud.shapes.datasets.shapes import Shapes

TEST_SHARE = 0.15
TEST_FOLDERS = ("test", "testing")
VALIDATION_FOLDERS = ("val", "valid", "validation", "eval", "dev")
SPLIT_FOLDERS = ("train", "training", *VALIDATION_FOLDERS, *TEST_FOLDERS)

# The fingerprints of the files that a model has met, under "train" and "validation".
Met = Mapping[str, Collection[str]]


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

    Every class keeps a shape for training, and a smaller fraction is part of a larger one.
    """
    everything = np.ones(len(labels), bool)
    held = _draw(labels, np.arange(len(labels)), everything, everything, fraction)
    return np.flatnonzero(~held), np.flatnonzero(held)


def divide(shapes: Shapes, test: float, validation: float, met: Met) -> Division:
    """Split the user's files by their folders, and draw the shares that have no folder.

    Copies of a shape stay on one side. What a model to be fine-tuned has `met` is not drawn for a
    role that it would spoil.
    """
    groups = groups_of(shapes)
    trained, known = among(shapes, groups, met.get("train", ())), seen(shapes, groups, met)
    tested, validated = _marked(shapes)
    if not tested.any():
        tested = _draw(shapes.labels, groups, ~tested, ~known, test)
    rest = ~np.isin(groups, groups[tested])
    if not validated.any():
        validated = _draw(shapes.labels, groups, rest, ~trained, validation)
    validated &= rest
    rest &= ~np.isin(groups, groups[validated])
    return Division(*map(np.flatnonzero, (rest, validated, tested)))


def unseen(shapes: Shapes, met: Met) -> np.ndarray:
    """The rows to score a model on: those it has not met, and only of the test folders if there are any."""
    tested, _ = _marked(shapes)
    return np.flatnonzero(~seen(shapes, groups_of(shapes), met) & (tested | ~tested.any()))


def folder_role(name: str) -> str:
    """The split that a file's folders put it in: "test", "validation", "train", or "" for none."""
    folders = {part.lower() for part in PurePosixPath(name).parent.parts}
    roles = {"test": TEST_FOLDERS, "validation": VALIDATION_FOLDERS, "train": SPLIT_FOLDERS}
    return next((role for role, names in roles.items() if not folders.isdisjoint(names)), "")


def _marked(shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """Which files lie in test folders and in validation folders. With no test folder, val is the test."""
    roles = np.array([folder_role(name) for name in shapes.names])
    tested, validated = roles == "test", roles == "validation"
    return (tested, validated) if tested.any() else (validated, tested)


def groups_of(shapes: Files) -> np.ndarray:
    """One number for files with the same content, or the same name but for the suffix."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in shapes.names]
    firsts = []
    for keys in (shapes.fingerprints, stems):
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = np.tile(np.arange(len(shapes)), 2), np.concatenate(firsts)
    return connected_components(coo_array((np.ones(len(links[0])), links), (len(shapes),) * 2))[1]


def among(shapes: Files, groups: np.ndarray, fingerprints: Collection[str]) -> np.ndarray:
    """Which files have one of the `fingerprints`, or are in the group of a file that has."""
    return np.isin(groups, groups[np.isin(shapes.fingerprints, list(fingerprints))])


def seen(shapes: Files, groups: np.ndarray, met: Met) -> np.ndarray:
    """Which files a model has met, in training or in validation."""
    return among(shapes, groups, [fingerprint for own in met.values() for fingerprint in own])


def _draw(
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
