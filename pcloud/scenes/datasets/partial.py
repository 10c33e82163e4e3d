"""Partial labels: in some scenes an id may only mean "one of these classes"."""

from collections.abc import Mapping, Sequence

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.errors import InputError
from pcloud.scenes.datasets.scenes import Scenes

# For each pattern of scene names, the classes that some of their ids stand for.
Partial = Mapping[str, Mapping[int, Sequence[int]]]


class Targets:
    """What training asks of each point: one class, or one of a set.

    Attributes:
        names: the classes by their ids. An id that only ever stands for others is none.
        sets: positions among them. First comes each class alone, and a label is a position in this list.
    """

    def __init__(self, scenes: Scenes, partial: Partial, more: Mapping[int, str]) -> None:
        self.meanings: list[dict[int, Sequence[int]]] = [{} for _ in scenes.names]
        for pattern, meanings in partial.items():
            for row in np.flatnonzero(scenes.matching([pattern], "data.partial")):
                self.meanings[row] |= meanings
        self.ids = list(scenes.classes)
        known = {**more, **scenes.classes}
        meant = {label for own in self.meanings for labels in own.values() for label in labels}
        if not meant <= known.keys() or not all(labels for own in self.meanings for labels in own.values()):
            raise InputError(f"each list in data.partial needs one or more of the classes {sorted(known)}")
        plain = {
            label for row in range(len(scenes)) for label in self._found(scenes, row) - {*self.meanings[row]}
        }
        replaced = {label for own in self.meanings for label in own} - plain - meant - more.keys()
        self.names = {label: known[label] for label in sorted(known.keys() - replaced)}
        several = {self._positions(labels) for own in self.meanings for labels in own.values()}
        self.sets: list[tuple[int, ...]] = [(place,) for place in range(len(self.names))]
        self.sets += sorted(several - {*self.sets})

    def table(self, row: int) -> np.ndarray:
        """The label that each of the data's ids gets in one scene."""
        meanings = [self.meanings[row].get(label, [label]) for label in self.ids]
        return np.array(
            [
                self.sets.index(self._positions(own)) if own[0] in self.names else UNLABELLED
                for own in meanings
            ]
        )

    def labels(self, row: int, ids: np.ndarray) -> np.ndarray:
        """The labels for some ids of one scene."""
        return np.where(ids == UNLABELLED, UNLABELLED, self.table(row)[np.searchsorted(self.ids, ids)])

    def counts(self, scenes: Scenes, rows: np.ndarray) -> list[int]:
        """The points of each class in some scenes, without those that have a partial label."""
        counts = np.zeros(len(self.sets) + 1, np.int64)  # the last is `UNLABELLED`'s
        for part in rows[:, None] if any(self.meanings) else [rows]:
            np.add.at(counts, self.table(part[0]), scenes.class_counts(part))
        return counts[: len(self.names)].tolist()

    def _positions(self, labels: Sequence[int]) -> tuple[int, ...]:
        return tuple(place for place, label in enumerate(self.names) if label in labels)

    def _found(self, scenes: Scenes, row: int) -> set[int]:
        return (
            {*self.ids} if scenes.counts is None else {*np.array(self.ids)[scenes.counts[row] > 0].tolist()}
        )
