"""How widely attention spreads, and how far two attentions lie apart."""

import math

import numpy as np
from torch import Tensor
from torch.special import entr

from pcloud.core.attention.weights import Allowed, Attention, check_weights
from pcloud.errors import InputError


def entropy(attention: Attention) -> float:
    """A query's mean entropy in bits: 0 if it reads one token, and log2(n) if it reads n evenly."""
    weights = check_weights(attention)
    return float(_bits(weights.rows)[weights.live].mean())


def jensen_shannon(first: Attention, second: Attention) -> float:
    """How differently the same queries attend: from 0 if alike, to 1 if they share no token.

    It is the mean, over the queries, of the root of their Jensen-Shannon divergence in bits. A query
    that attends to nothing on one side only is at distance 1.

    Raises:
        InputError: the shapes differ.
    """
    one, other = check_weights(first), check_weights(second)
    if one.rows.shape != other.rows.shape:
        raise InputError(
            f"the attentions are {tuple(first.shape)} and {tuple(second.shape)}; they need the same "
            "tokens, and the same heads or a mean over them"
        )
    divergence = _bits((one.rows + other.rows) / 2) - (_bits(one.rows) + _bits(other.rows)) / 2
    distances = divergence.clamp(0, 1).sqrt().where(one.live == other.live, 1)
    return float(distances[one.live | other.live].mean())


def kolmogorov_smirnov(first: Attention, second: Attention, *, allowed: Allowed = None) -> float:
    """How the weights differ in size, wherever they lie: the widest gap between their distributions.

    It runs from 0 to 1. Only the `allowed` pairs count, so that a mask's zeros do not hide the gap.
    """
    samples = [
        np.sort(weights.rows[weights.live[..., None] & weights.allowed].numpy())
        for weights in (check_weights(first, allowed), check_weights(second, allowed))
    ]
    # Weights that are equal but for the rounding of their rows' sums must stay tied.
    steps = np.concatenate(samples) * (1 + 1e-12)
    one, other = (sample.searchsorted(steps, "right") / len(sample) for sample in samples)
    return float(np.abs(one - other).max())


def _bits(rows: Tensor) -> Tensor:
    return entr(rows).sum(-1) / math.log(2)
