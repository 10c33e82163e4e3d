"""What a family of models tells the commands, and the registry of families. This file imports no torch.

Wherever a part may be a `str`, that is an import string, so a command imports only what it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from pcloud.errors import UnregisteredError
from pcloud.registry import Registry

if TYPE_CHECKING:
    from argparse import Namespace
    from pathlib import Path

    from pcloud.core import DataModule, FineTuning, Flag, Job, Network, Predictor, Section, Source, Task
    from pcloud.progress import Track

Summary = dict[str, Any]  # plain values, which --json prints as they are

# A dataset of unknown kind is offered to them in this order, so the least particular come last.
FAMILIES: Registry[Family] = Registry(
    {
        "video": "pcloud.video:FAMILY",
        "dynamics": "pcloud.dynamics:FAMILY",
        "scenes": "pcloud.scenes:FAMILY",
        "shapes": "pcloud.shapes:FAMILY",
        "graphs": "pcloud.graphs:FAMILY",
    },
    "pcloud.families",
)


class Architecture(NamedTuple):
    """One kind of model file."""

    network: type[Network] | str
    predictor: type[Predictor] | str  # what `pcloud.load` gives
    config: str  # the shipped name or the path of the config that fine-tunes it on a user's files


class Dataset(NamedTuple):
    """How to read the data behind one `data.name`.

    Attributes:
        read: from a source and a split to what its family trains on, or to None if the layout is not there.
        where_to_get: the advice for a missing dataset. One without any is generated, and takes no root.
        splits: the splits that lie at a source, which may be one file. Any at all prove the layout.
        marks: patterns of files that only this dataset has, which prove it too.
        resembles: a guess at a folder for which there is no such proof.
    """

    read: Callable[[Source, str, Track], Any] | str
    where_to_get: str = ""
    splits: Callable[[Source], Collection[str]] | str = lambda source: ()
    marks: Sequence[str] = ()
    resembles: Callable[[Source], bool] | str = lambda source: False


class Check(NamedTuple):
    """One subcommand of `pcloud eval`."""

    purpose: str  # its line in --help
    run: (
        Callable[[Any, Namespace, Path], Summary] | str
    )  # from the model, the options, and a stem for pictures
    report: Callable[[Any, Summary], Section] | str  # from the model and what `run` gave, now or earlier
    flags: Sequence[Flag] = ()
    # The words that set one run's part of the report apart from another's, and which of them apply.
    variants: Callable[[Any, Namespace], Mapping[str, bool]] = lambda model, options: {}


@dataclass(frozen=True, eq=False)
class Family:
    """How to load, train, fine-tune, describe, predict with, score and report on some models.

    Attributes:
        name: as in `FAMILIES`, and in "a model of shapes".
        architectures: by the name that a model file stores.
        datasets: by `data.name`.
        data: the arguments of this class are the `data` keys of a config.
        task: the arguments of this function are the `model` keys.
        fine_tuning: what `--init` does.
        describe_model: what `pcloud info` says of a predictor, beside its size and training.
        describe_dataset: what it says of a dataset.
        checks: by their name after `pcloud eval`.
        predict: builds the job of `pcloud predict`, if the models take point files.
        predict_flags: what it adds to that command.
        sensor: how `pcloud plan` shows a simulated world to the models, if they can plan.
    """

    name: str
    architectures: Mapping[str, Architecture]
    datasets: Mapping[str, Dataset]
    data: type[DataModule] | str
    task: Callable[..., Task] | str
    fine_tuning: type[FineTuning] | str = "pcloud.core.training.fine_tuning:FineTuning"
    describe_model: Callable[[Any], Summary] | str = lambda model: {}
    describe_dataset: Callable[[Source], Summary] | str = lambda source: {}
    checks: Mapping[str, Check] = field(default_factory=dict)
    predict: Callable[..., Job] | str | None = None
    predict_flags: Sequence[Flag] = ()
    sensor: Callable[..., Any] | str | None = None


def family_of_architecture(name: str) -> Family:
    """The family whose model files store that name."""
    return _owner("the architecture", name, lambda family: family.architectures)


def find_architecture(name: str) -> Architecture:
    """The one that model files store under that name."""
    return family_of_architecture(name).architectures[name]


def family_of_dataset(name: str) -> Family:
    """The family that trains on that dataset."""
    return _owner("data.name", name, lambda family: family.datasets)


def _owner(setting: str, name: str, names: Callable[[Family], Mapping[str, object]]) -> Family:
    # An entry point must not take a name from another family.
    for family in sorted(FAMILIES.values(), key=lambda family: name not in getattr(names(family), "own", ())):
        if name in names(family):
            return family
    known = ", ".join(other for family in FAMILIES.values() for other in names(family))
    raise UnregisteredError(f"{setting} is {name!r}; choose one of {known}")
