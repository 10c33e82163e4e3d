"""What tuning did: the diagnostics of `pcloud eval attention`, on a language model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from pcloud.core.attention import GRADES, Survey
from pcloud.core.attention.pictures import draw_disruption, draw_hops, draw_maps, draw_sinks

from .reader import Reader
from .task import CHANCE, DIAMETER, Question, disrupted, relinked

SURVEYED = 16


def diagnose(
    tuned: Reader, untuned: Reader, questions: Sequence[Question], hops: int, out: Path
) -> dict[str, Any]:
    """The figures of `Survey.summary` and the accuracies, with their pictures in `out`."""
    survey = Survey(max_hops=DIAMETER)
    for question in tqdm(questions[:SURVEYED], "Measuring attention"):
        text = tuned.read(question)
        layers = tuned.attention(text, hops)
        causal = torch.ones_like(text.hops, dtype=torch.bool).tril()
        survey.add(layers, text.hops, allowed=causal, other=untuned.attention(text, hops))

    scores = {"none": tuned.accuracy(questions, hops)}
    for grade in tqdm(GRADES, "Disrupting the links"):
        damaged = [disrupted(question, grade, seed) for seed, question in enumerate(questions)]
        scores[grade] = tuned.accuracy(damaged, hops)
    summary = survey.summary() | {
        "chance": CHANCE,
        "untuned": untuned.accuracy(questions, hops),
        "relinked": tuned.accuracy([relinked(question) for question in questions], hops),
        "disruption": {"metric": "accuracy", "scores": scores},
    }
    draw_hops(summary, out / "hops.png")
    draw_sinks(survey, out / "sinks.png")
    draw_maps(layers, out / "maps.png")
    draw_disruption(summary["disruption"], out / "disruption.png")
    return summary
