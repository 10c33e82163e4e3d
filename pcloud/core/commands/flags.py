"""The flags that families add to a command, and those that several of them take. This imports no torch."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from pcloud.core import Check, Family, count, natural
from pcloud.core.terminal import COLUMNS_HELP
from pcloud.errors import InputError


class Flag:
    """The arguments of argparse's `add_argument`. The value of `--data.some-key` is `options.some_key`."""

    def __init__(self, *names: str, **options: Any) -> None:
        self.names = names
        self.options = options
        self.dest = re.split(r"^--|\.", names[0])[-1].replace("-", "_")


class FamilyFlags:
    """The flags of one command, by the name of each family that has the command.

    Families may share a flag. Where two define one name differently, the first in `FAMILIES` decides.
    """

    def __init__(self, parser: ArgumentParser, flags: Mapping[str, Sequence[Flag]]) -> None:
        self.parser = parser
        self.families = list(flags)
        self.owners: dict[str, dict[str, Flag]] = {}
        for family, own in flags.items():
            for flag in own:
                self.owners.setdefault(flag.names[0], {})[family] = flag
        group = cache(parser.add_argument_group)
        for owners in self.owners.values():
            flag = next(iter(owners.values()))
            group(f"for {models_of(owners)}").add_argument(*flag.names, dest=flag.dest, **flag.options)

    def check(self, options: Namespace, family: Family) -> None:
        """Refuse the command, or a flag that was given, if only other families take it."""
        mismatch = f"{options.model} is a model of {family.name}"
        if family.name not in self.families:
            program = "" if self.parser.prog.startswith("pcloud eval") else "pcloud "
            others = [f"{program}eval {name}" for name in family.checks]
            raise InputError(
                f"{self.parser.prog.removeprefix('pcloud ')} is for {models_of(self.families)}, and "
                f"{mismatch}; use {_either([*others, 'pcloud.load in Python'])}"
            )
        for name, owners in self.owners.items():
            dest = next(iter(owners.values())).dest
            if family.name not in owners and getattr(options, dest) != self.parser.get_default(dest):
                raise InputError(f"{name} is for {models_of(owners)}, and {mismatch}")


def models_of(families: Iterable[str]) -> str:
    """Such as "models of scenes or shapes"."""
    return f"models of {_either(sorted(families))}"


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def id_list(text: str) -> list[int]:
    """An argument type: ids, such as 9,17 or a training config's list."""
    words = re.findall(r"[^\s,\[\]]+", text)
    if not all(re.fullmatch(r"-?\d+", word) for word in words):
        raise ArgumentTypeError(f"must be a list of ids such as 0,7 or '[0,7]', not {text!r}")
    return list(map(int, words))


def split_and_hops(model: Any, options: Namespace) -> dict[str, bool]:
    """The `Check.variants` of a score with `SPLIT_FLAGS`."""
    return {"validation": options.split == "validation", f"hops-{options.hops}": options.hops is not None}


# Of a check on one split of a labelled dataset.
SPLIT_FLAGS = (
    Flag("--data.root", help="the dataset's folder or archive, or one scene's file (default datasets/NAME)"),
    Flag("--data.name", help="as in training, such as class-folders or scenes (default: the model's own)"),
    Flag("--data.cache", help="where an archive is unpacked"),
    Flag("--split", choices=("test", "validation"), default="test", help="default test"),
    Flag("--seed", type=natural, default=0, help="for random rotations and other changes"),
    Flag("--hops", type=int, help="another window, for a model with hop windows"),
)
# The same, where the dataset is made of point clouds.
CLOUD_FLAGS = (
    *SPLIT_FLAGS,
    Flag("--data.up", help="the axis that points up in the data (default: by its layout)"),
    Flag("--data.label_field", help="in labelled files, the field that holds the labels"),
    Flag("--data.columns", "--columns", help=COLUMNS_HELP),
    Flag("--data.unlabelled", type=id_list, help="ids that do not count, such as '[0,7]'"),
)
ATTENTION_FLAGS = (
    Flag("--against", help="a model to compare with (default: the same one untrained)"),
    Flag("--items", type=count, help="how many to draw (default 64; of scenes, 4 crops)"),
    Flag("--max-hops", type=count, default=6, help="the last distance told apart (default 6)"),
)
# Of `pcloud predict`, for a `LabellingJob`.
LABELLING_FLAGS = (
    Flag("--format", help="of labelled files in a folder, such as laz (default: each input's own, or ply)"),
    Flag("--field", help="the name of the field that gets the labels (default label)"),
)


def attention_check(
    run: str, flags: Sequence[Flag], report: str = "pcloud.core.attention.tables:section"
) -> Check:
    """A family's `pcloud eval attention`, which takes `flags` beside its own."""
    return Check("what attention does with the graph", run, report, (*flags, *ATTENTION_FLAGS))
