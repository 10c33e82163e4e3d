"""Rerun a published claim or a public benchmark of attention on graphs, and print our figures beside it."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from graph_claims.options import natural

from pcloud.errors import InputError

TASKS = (
    "shortest-path",
    "monochromatic",
    "resistance",
    "grf-error",
    "windows",
    "minesweeper",
    "tolokers",
    "peptides-func",
    "pattern",
)


def main(arguments: Sequence[str]) -> None:
    chooser = argparse.ArgumentParser(description=__doc__, epilog="TASK --help lists a task's options.")
    chooser.add_argument("task", choices=TASKS)
    name = chooser.parse_args(arguments[:1]).task
    task = import_module(f"graph_claims.{name.replace('-', '_')}")

    parser = argparse.ArgumentParser(
        f"{chooser.prog} {name}",
        description=task.__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seeds", type=natural, nargs="+", default=[0], help="one run for each")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of tables")
    task.add_arguments(parser)
    options = parser.parse_args(arguments[1:])
    if len(set(options.seeds)) < len(options.seeds):
        parser.error("a repeated seed would understate the spread; give each seed once")
    try:
        with redirect_stdout(sys.stderr):
            result = {"task": name, "seeds": options.seeds, **task.run(options)}
    except InputError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    print(json.dumps(result, allow_nan=False) if options.json else task.describe(result))


if __name__ == "__main__":
    main(sys.argv[1:])
