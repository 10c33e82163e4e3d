"""Users' names in pictures, in whatever script they are."""

import warnings
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

USUAL = "DejaVu Sans"  # it comes with Matplotlib, and has Latin, Greek, Cyrillic, Hebrew and Arabic


def make_legible(figure: Figure) -> None:
    """Give each text the installed fonts that it needs. A character that none has is spelled by its code."""
    for axis in figure.findobj(Axis):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if (spelled := list(map(_spelled, labels))) != labels:  # tick labels are made anew in drawing
            axis.set_ticklabels(spelled)
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            text.set_text(_spelled(text.get_text()))
            text.set_fontfamily(list(dict.fromkeys([USUAL, *filter(None, map(_family, text.get_text()))])))


def _spelled(text: str) -> str:
    missing = {character for character in text if not character.isascii() and not _family(character)}
    if any(character.isprintable() for character in missing):
        warnings.warn(
            "no installed font has some characters of the names, so pictures show their codes; "
            "install one for that script, such as Noto Sans",
            stacklevel=2,
        )
    return "".join(ascii(character)[1:-1] if character in missing else character for character in text)


@cache
def _family(character: str) -> str | None:
    if ord(character) in _characters(font_manager.findfont(USUAL)):
        return USUAL
    return next((name for name, file in _installed().items() if ord(character) in _characters(file)), None)


@cache
def _installed() -> dict[str, str]:
    """The file of each family. Matplotlib's own list is a cache, which lacks fonts installed since."""
    manager = font_manager.fontManager
    system = set(font_manager.findSystemFonts())
    for file in system - {entry.fname for entry in manager.ttflist}:
        with suppress(OSError, RuntimeError, NotImplementedError):  # not a scalable font
            manager.addfont(file)
    names = {
        entry.name for entry in manager.ttflist if entry.fname in system and entry.weight in (400, "normal")
    }
    names = {name for name in names if "lastresort" not in name.lower().replace(" ", "")}  # only boxes
    return {name: manager.findfont(font_manager.FontProperties(family=[name])) for name in sorted(names)}


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(file).get_charmap())
