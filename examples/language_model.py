"""Tune a language model on graphs written as text, under a hop window, and see what its attention does.

Needs `pip install '.[transformers]'`. The model is downloaded on first use.
"""

import argparse
import json
from copy import deepcopy
from pathlib import Path

from graph_language.diagnosis import diagnose
from graph_language.reader import MODEL, STEPS, Reader
from graph_language.task import COLOURS, generate, relinked

from pcloud.core import print_table
from pcloud.core.attention.tables import disruption_table, table
from pcloud.errors import InputError, check_count


def main(options: argparse.Namespace) -> None:
    for name, least in {"hops": 0, "steps": 1, "questions": 1, "seed": 0}.items():
        check_count(f"--{name}", getattr(options, name), least)
    options.out.mkdir(parents=True, exist_ok=True)
    untuned = Reader(options.model)
    questions = generate(options.questions, "test", options.seed)
    for question in (questions[0], relinked(questions[0])):
        print(untuned.tokenizer.decode(untuned.read(question).ids), "->", COLOURS[question.answer])

    tuned = deepcopy(untuned)
    tuned.tune(options.hops, options.steps, options.seed)
    summary = diagnose(tuned, untuned, questions, options.hops, options.out)
    (options.out / "attention.json").write_text(json.dumps(summary, indent=2), encoding="utf-8")

    for header, *rows in (table(summary), disruption_table(summary["disruption"])):
        print_table(header, rows)
    print(f"Accuracy before tuning: {summary['untuned']:.2f}. By chance: {summary['chance']:.2f}.")
    print(f"With the same words and other links, on the new answers: {summary['relinked']:.2f}.")
    print(f"The pictures and attention.json are in {options.out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--model", default=MODEL, help="a causal language model's name or folder")
    parser.add_argument("--hops", type=int, default=2, help="the window; 4 is ordinary causal attention")
    parser.add_argument("--steps", type=int, default=STEPS, help="of tuning")
    parser.add_argument("--questions", type=int, default=96, help="to test on")
    parser.add_argument("--seed", type=int, default=0, help="of the questions")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/language-model"), help="a folder for the results"
    )
    try:
        main(parser.parse_args())
    except (InputError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
