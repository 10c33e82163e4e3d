"""Choose a command and turn its outcome into an exit code. This file does not import torch."""

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from pcloud import __version__
from pcloud.core.terminal import REFUSED, Parser, complain, note
from pcloud.errors import InputError
from pcloud.process import stopping_on_signals

COMMANDS = {
    "demo": ("demo", "train a small model, and show the shipped ones at work; it needs no data"),
    "sample": ("sample", "write a generated scan, survey or robot log to try the commands on"),
    "predict": ("predict", "name the shapes in your files, or label their points"),
    "info": ("info", "describe a file, a dataset or a model"),
    "view": ("view", "show a file in a window, or draw it"),
    "train": ("train", "train a model from a YAML config"),
    "eval": ("evaluate", "score a model, roll it out, or check its invariance or its attention"),
    "simulate": ("simulate", "record robot episodes with MuJoCo"),
    "convert": ("convert", "turn a robot's ROS bags into episodes or videos"),
    "plan": ("plan", "push objects to goals in MuJoCo, planning with a learned model"),
}
SIGNALLED = 128  # a shell adds the signal's number to this


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, 1 if a check failed, 2 if input was refused, or 128 + n after signal n."""
    remarks: list[str] = []
    with stopping_on_signals() as stop:
        try:
            status = _run(list(sys.argv[1:] if arguments is None else arguments))
            if stop.number is None:
                return status
        except BaseException as error:
            if stop.number is None and not isinstance(error, KeyboardInterrupt):
                raise
            remarks = getattr(error, "__notes__", [])
        cause = signal.Signals(stop.number or signal.SIGINT)
        with suppress(OSError):  # the terminal may be gone
            note("; ".join([f"pcloud: interrupted by {cause.name}", *remarks]))
        return SIGNALLED + cause


def _run(arguments: list[str]) -> int:
    parser = Parser(
        prog="pcloud",
        usage="pcloud [-h] [--version] COMMAND ...",
        description="Point-cloud transformers that are fast on a CPU.\n\ncommands:\n"
        + "\n".join(f"  {name:9} {summary}" for name, (_, summary) in COMMANDS.items()),
        epilog="Each command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"pcloud {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    try:
        module, _ = COMMANDS[parser.parse_args(arguments[:1] or ["--help"]).command]
        return _imported(f"pcloud.cli.{module}").run(arguments[1:])
    except (InputError, OSError) as error:
        complain(error)
        return REFUSED


def _imported(name: str) -> ModuleType:
    """Searching torch's modules for garbage, as they load and again at exit, would take seconds."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.enable()
