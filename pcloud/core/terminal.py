"""Printing. Results go to stdout; progress and refusals go to stderr."""

import argparse
import json
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NoReturn

from pcloud.errors import InputError
from pcloud.process import check_not_stopped

REFUSED = 2
COLUMNS_HELP = 'the names of the columns in tables without a header, such as "id x y z"; _ skips one'
WIPE = "\r\x1b[K"


class Parser(argparse.ArgumentParser):
    """Refuses bad arguments in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def count(text: str, least: int = 1) -> int:
    """An argument type: a whole number of at least 1."""
    if not text.isdigit() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {least}, not {text!r}")
    return int(text)


def natural(text: str) -> int:
    """An argument type: a whole number of at least 0."""
    return count(text, least=0)


def positive(text: str) -> float:
    """An argument type: a finite number above 0."""
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")


def plain(text: object) -> str:
    """Spell out control characters, so that a file or class name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def caption(*lines: str, width: int = 44) -> str:
    """Plain lines for a picture. A long one keeps its end, which tells files apart."""
    shown = (plain(line) for line in lines if line)
    return "\n".join(line if len(line) <= width else "…" + line[1 - width :] for line in shown)


def some(names: Collection[object], most: int = 8) -> str:
    """The first few of a list that may be long."""
    listed = ", ".join(map(str, islice(names, most)))
    return listed + (f" and {len(names) - most} more" if len(names) > most else "")


def note(message: object) -> None:
    """One line on stderr. On a terminal it first wipes a progress bar off the line."""
    print((WIPE if sys.stderr.isatty() else "") + plain(message), file=sys.stderr)


def complain(error: Exception) -> None:
    """One line on stderr that says why input was refused."""
    check_not_stopped()
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
    note("pcloud: " + " ".join(line.strip() for line in str(text).split("\n")))


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Show each warning as one plain line, without the source code that gave it."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *where, **options: note(message)
        yield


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


def print_legend(keys: Iterable[tuple[str, Iterable[float]]]) -> None:
    """A line for each name, after a patch of its colour, whose channels are in 0..1."""
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for name, color in keys:
        code = "#" + bytes(round(255 * channel) for channel in color).hex()
        console.print(Text.assemble((code, f"{code} on {code}"), " ", plain(name)))


def track(steps: Sequence[int], title: str) -> Iterable[int]:
    """A `pcloud.progress.Track`: a bar on a terminal, and a line every few seconds in a log."""
    from tqdm import tqdm

    delay, interval = (0.5, 0.1) if sys.stderr.isatty() else (10, 10)
    position = None if sys.stderr.isatty() else 0  # a bar below another would write cursor codes into a log
    return tqdm(steps, title, leave=False, delay=delay, mininterval=interval, position=position)


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1 scene" or "2 scenes"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def skipped_rows(counts: Mapping[str, int], total: int) -> str:
    """A note on the rows of a cloud that did not count, from `Screening.set_aside`."""
    if list(counts) == ["not_finite"]:
        return f"skipped {counts['not_finite']} of {total} points that are not finite"
    reasons = {"not_finite": "not finite", "no_returns": "repeated at (0, 0, 0)", "strays": "stray"}
    listed = ", ".join(f"{count} {reasons.get(reason, reason)}" for reason, count in counts.items())
    return f"skipped {sum(counts.values())} of {total} points: {listed}"


def add_device(parser: argparse.ArgumentParser) -> None:
    """The flag of every command that runs a trained model."""
    parser.add_argument("--device", default="cpu", help="where the network runs, such as cuda (default cpu)")


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that reads clouds. `reading_options` hands them to `read`."""
    parser.add_argument("--columns", help=COLUMNS_HELP)
    group = parser.add_argument_group("ROS bags")
    group.add_argument("--topic", help="the PointCloud2 topic (default: that of the first cloud)")
    group.add_argument(
        "--index", type=int, default=0, help="which of its messages; -1 is the last (default 0)"
    )
    group.add_argument("--frame", help="take the cloud into this frame of tf, such as map")


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `pcloud.read`."""
    return {name: getattr(options, name) for name in ("columns", "topic", "index", "frame")}
