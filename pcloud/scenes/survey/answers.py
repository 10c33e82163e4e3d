"""What tiles have found for a file's points, kept on disk and put back in the file's order block by block."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcloud.core.predictor import SKIPPED

# A file of answers holds such records, by rising row.
ANSWER = np.dtype(
    [("row", "<i8"), ("label", "<i4"), ("confidence", "<f4"), ("height", "<f4"), ("classification", "u1")]
)
BLOCK = 1_000_000


def answer_records(
    rows: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    heights: np.ndarray | float = np.nan,
    earlier: np.ndarray | int = 0,
) -> np.ndarray:
    """Records for rising rows. One without a label keeps its `earlier` classification."""
    records = np.empty(len(rows), ANSWER)
    records["row"] = rows
    records["label"] = labels
    records["confidence"] = confidence
    records["height"] = heights
    records["classification"] = classification_of(labels, earlier)
    return records


def classification_of(labels: np.ndarray, earlier: np.ndarray | int) -> np.ndarray:
    """The labels as a LAS file's classes."""
    return np.where(labels == SKIPPED, earlier, labels).astype(np.uint8)


def count_labels(labels: np.ndarray) -> list[tuple[int, int]]:
    """Each label that occurs, and how often."""
    found, counts = np.unique(labels, return_counts=True)
    return list(zip(found.tolist(), counts.tolist(), strict=True))


class Answers:
    """Those of all `count` points of a file, from files that hold each row once between them."""

    def __init__(self, paths: Sequence[Path], count: int) -> None:
        self.paths = [path for path in paths if path.stat().st_size]
        self.count = count
        self._block: tuple[range, np.ndarray] = (range(0), np.empty(0, ANSWER))

    def between(self, start: int, stop: int) -> np.ndarray:
        """The records of these rows. The last ones asked for stay in memory."""
        rows = range(start, min(stop, self.count))
        if rows != self._block[0]:
            whole = np.dtype((np.void, ANSWER.itemsize))  # which is copied faster than field by field
            block = np.empty(len(rows), whole)
            for path in self.paths:
                stored = np.memmap(path, ANSWER, "r")
                first, last = (bisect_left(stored["row"], row) for row in (rows.start, rows.stop))
                part = np.asarray(stored[first:last])
                block[part["row"] - start] = part.view(whole)
            self._block = (rows, block.view(ANSWER))
        return self._block[1]

    def labels_of(self, rows: np.ndarray) -> np.ndarray:
        """The labels of some rising rows."""
        starts = range(0, self.count, BLOCK)
        parts = np.split(rows, np.searchsorted(rows, starts[1:]))
        pairs = zip(starts, parts, strict=True)
        return np.concatenate(
            [self.between(start, start + BLOCK)["label"][part - start] for start, part in pairs]
        )


class Column:
    """One field of the answers, with as much of an array as writing a LAS file needs.

    A memory map would not do: every page that has been read of it counts as the process's memory.
    """

    ndim = 1

    def __init__(self, answers: Answers, field: str) -> None:
        self.answers = answers
        self.field = field
        self.dtype = ANSWER[field]
        self.itemsize = self.dtype.itemsize
        self.shape = (answers.count,)

    def __len__(self) -> int:
        return self.answers.count

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        return self.answers.between(start, stop)[self.field]
