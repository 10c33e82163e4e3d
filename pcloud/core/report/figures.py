"""One look for all pictures, drawn without a window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from pcloud.io.atomic import replacing

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
AS_TEXT: dict[str, Any] = {"parse_math": False}  # a user's name with dollar signs is not a formula


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of that size in inches, and then save it."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        with replacing(path) as temporary:
            figure.savefig(temporary)


def name_keys(legend: Legend, names: Sequence[str], longest: int) -> None:
    """Put names into a finished legend: some versions of matplotlib hide those that start with `_`."""
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name if len(name) <= longest else name[: longest - 1] + "…", **AS_TEXT)
