"""Generated questions that only a graph's links can answer.

The centre is an animal with four animals as neighbours, each linked to a colour. The answer is the colour
two hops away through the neighbour of the centre's own kind. Every graph has the same four colours, so
without the links one answer in four is right.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud import ops
from pcloud.core.attention import disrupt_edges

ANIMALS = ("cat", "dog", "fox", "owl", "pig", "cow", "rat", "bee", "hen", "ant", "bat", "ape")
COLOURS = ("red", "blue", "green", "white")
ARMS = len(COLOURS)
CHANCE = 1 / ARMS
DIAMETER = 4
SPLITS = ("train", "test")


class Question(NamedTuple):
    """A graph with a word at each node. Node 0 is the centre."""

    words: list[str]
    edges: Tensor
    answer: int  # in `COLOURS`

    @property
    def graph(self) -> ops.Graph:
        return ops.Graph.from_edges(self.edges, len(self.words))


def generate(count: int, split: str, seed: int) -> list[Question]:
    """Questions for "train" or "test", from separate random streams."""
    random = np.random.default_rng([SPLITS.index(split), seed])
    questions = []
    for _ in range(count):
        animals = random.choice(ANIMALS, ARMS, replace=False).tolist()
        questions.append(
            _linked([animals[random.integers(ARMS)], *animals, *COLOURS], random.permutation(ARMS))
        )
    return questions


def relinked(question: Question) -> Question:
    """The same words in the same shape, with each colour passed on to the next animal: another answer."""
    return _linked(question.words, np.roll(question.edges[1, ARMS:].numpy() - 1 - ARMS, 1))


def disrupted(question: Question, grade: str, seed: int) -> Question:
    """The links damaged by one of `pcloud.core.attention.GRADES`. The old answer still counts."""
    return question._replace(edges=disrupt_edges(question.edges, len(question.words), grade, seed))


def _linked(words: list[str], colours: np.ndarray) -> Question:
    arms = list(range(1, 1 + ARMS))
    edges = torch.tensor([[0] * ARMS + arms, arms + (1 + ARMS + colours).tolist()])
    return Question(words, edges, int(colours[words.index(words[0], 1) - 1]))
