"""What `pcloud eval attention` does, given a family's probe."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core.attention.diagnosis import Probe, diagnose
from pcloud.core.attention.pictures import draw_disruption, draw_hops, draw_maps, draw_sinks
from pcloud.core.family import Summary
from pcloud.core.loading import load
from pcloud.core.predictor import Predictor
from pcloud.core.terminal import track
from pcloud.errors import InputError
from pcloud.nn.attention import Attention

ITEMS = 64
MOST_HOPS = 100


def compared_with(model: Predictor, options: Namespace) -> Any:
    """The model of --against, or else the same one untrained.

    Raises:
        InputError: the two cannot be diagnosed as the options ask.
    """
    if options.max_hops > MOST_HOPS:
        raise InputError(f"--max-hops is {options.max_hops}; give at most {MOST_HOPS}")
    other = (
        load(options.against, device=model.device, backend=options.backend)
        if options.against
        else model.untrained(options.seed)
    )
    if other.family is not model.family:
        raise InputError(
            f"{options.model} is a model of {model.family.name} and {options.against} of "
            f"{other.family.name}, so they share no tokens; give --against another model of "
            f"{model.family.name}"
        )
    for name, one in ((options.model, model), (options.against, other)):
        if not any(isinstance(part, Attention) for part in one.network.modules()):
            raise InputError(f"{name} has no attention layer; train one whose network.attention is not none")
    return other


def sample_items(count: int, options: Namespace) -> np.ndarray:
    """The rows that --items and --seed draw from so many."""
    return np.random.default_rng(options.seed).permutation(count)[: options.items or ITEMS]


def diagnose_attention(probe: Probe, dataset: str, item: str, options: Namespace, stem: Path) -> Summary:
    """The diagnosis on a probe's items, each called `item`. Pictures are left beside `stem`."""
    result = diagnose(probe, options.max_hops, track)
    facts = {"dataset": dataset, "split": options.split, "item": item, "against": options.against}
    summary = facts | {"seed": options.seed} | result.summary()
    draw_hops(summary, Path(f"{stem}-hops.png"))
    draw_sinks(result.survey, Path(f"{stem}-sinks.png"))
    draw_maps(result.example, Path(f"{stem}-maps.png"))
    draw_disruption(result.disruption, Path(f"{stem}-disruption.png"))
    return summary
