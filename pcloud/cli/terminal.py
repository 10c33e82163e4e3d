"""Printing. Results go to stdout; progress and refusals go to stderr."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from pcloud.errors import InputError

REFUSED = 2


class Parser(argparse.ArgumentParser):
    """Refuses bad arguments in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def count(text: str) -> int:
    """An argument type: a whole number of at least 1."""
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def plain(text: object) -> str:
    """Spell out control characters, so that a file or class name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def note(message: object) -> None:
    """One line on stderr."""
    print(plain(message), file=sys.stderr)


def complain(error: Exception) -> None:
    """One line on stderr that says why input was refused."""
    note("pcloud: " + " ".join(line.strip() for line in str(error).split("\n")))


def print_json(result: dict[str, Any]) -> None:
    """One JSON object on stdout."""
    print(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table whose cells are shown as they are, never read as markup or cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def track(steps: Sequence[int], title: str) -> Iterable[int]:
    """A `pcloud.progress.Track`: a bar on a terminal, and a line every few seconds in a log."""
    from tqdm import tqdm

    delay, interval = (0.5, 0.1) if sys.stderr.isatty() else (10, 10)
    return tqdm(steps, title, leave=False, delay=delay, mininterval=interval)
