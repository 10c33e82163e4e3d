"""From a command line and its configs to the data, the task and the trainer."""

import json
import sys
from argparse import ArgumentError
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import Namespace, class_from_function
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from pcloud.cli.config_files import FLAGS, check_config
from pcloud.cli.retrained import RETRAINED, from_earlier_weights, stand_ins
from pcloud.cli.run_folder import (
    CONFIG,
    FORMER_CONFIGS,
    find_config,
    former_runs,
    is_first_version,
    stored_hash,
    stored_settings,
)
from pcloud.core import FineTuning, ModelFile, SeenFiles, Source
from pcloud.core.family import family_of_architecture, family_of_dataset
from pcloud.core.loading import locate
from pcloud.core.terminal import Parser
from pcloud.core.training.machine import fast_bfloat16
from pcloud.errors import InputError, check_choice, check_count
from pcloud.io.paths import expanded
from pcloud.registry import resolve

TRAINER_DEFAULTS = {
    "max_epochs": 20,
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,  # RunRecord keeps the checkpoint
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "reload_dataloaders_every_n_epochs": 1,  # each epoch's loader has its own seed
    "use_distributed_sampler": False,  # it pads validation with repeats; a DataModule shares out its rows
}
PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed")
DESCRIPTION = (
    "Train a shape classifier, a segmenter of parts or scenes, or a model of dynamics or graphs. --config "
    "takes a YAML file or a shipped name, such as demo, modelnet40, lidarhd, or classify, segment, scenes, "
    "dynamics, visual and graphs for your own data. Any key can be overridden; --config NAME --help lists "
    "that config's keys. Run the same command again to resume."
)


class TrainingCli(LightningCLI):
    """Parses the config, and builds the data, the task and the trainer."""

    def __init__(self, arguments: list[str], attempt: int = 0, **options: Any) -> None:
        """Some runs of earlier releases need a set-up of their own. Each `attempt` takes the next."""
        self.attempt = attempt
        self.set_up_for: Path | None = None
        self.formerly_configured = False
        # The config is printed only when `--init` has had its say.
        self.printing = [word for word in arguments if word.partition("=")[0] == "--print_config"]
        self.arguments = arguments = [word for word in arguments if word not in self.printing]
        self.fine_tuning: FineTuning | None = None
        self.remarks: list[str] = []
        self.family = family_of_dataset(_dataset(arguments))
        # The parser makes a class of the function, under a name that no other family may have.
        task = class_from_function(resolve(self.family.task), name=f"{self.family.name}_task")
        super().__init__(task, resolve(self.family.data), args=arguments, **options)

    @property
    def seen(self) -> SeenFiles:
        """The user's files that the model to fine-tune has seen."""
        return self.fine_tuning.trained.training.get("split", {}) if self.fine_tuning else {}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=str | None, help="The run folder; by default runs/CONFIG.")
        parser.add_argument("--json", action="store_true", help="Print one JSON object.")
        parser.add_argument(
            "--compile", type=bool, default=False, help="Train through torch.compile, if there is a compiler."
        )
        parser.add_argument(
            "--init", type=str | None, help="A shipped name, model file or run folder to fine-tune."
        )
        for name in resolve(self.family.data).linked:
            parser.link_arguments(f"data.{name}", f"model.{name}", apply_on="instantiate")

    def before_instantiate_classes(self) -> None:
        for key in sorted(self.parser.groups or ()):
            if not isinstance(given := self.config.get(key, Namespace()), Namespace):
                raise InputError(f"{key} holds keys and their values, not {given!r}")
        self._take_former_config()
        if self.config.init is not None:
            self._start_from_init()
        elif self.config.data.get("materials"):
            runs = (run.parent for run in self._own_runs() if run.is_file())
            former = [run for run in runs if "materials" not in (stored_settings(run) or {}).get("data", {})]
            self.config.data.materials = self._try(former) is None
        if self.printing:
            settled = json.dumps(yaml.safe_load(self.parser.dump(self.config, skip_unset=False)))
            self.parser.parse_args([f"--config={settled}", *self.printing])

    def _take_former_config(self) -> None:
        """A run resumes with the form of a shipped config that started it."""
        for place, word in enumerate(self.arguments):
            config = Path(word.removeprefix("--config="))
            if word.startswith("--config=") and self._try(former_runs(config, self.config.out)):
                self.arguments[place] = f"--config={FORMER_CONFIGS / config.name}"
                self.parse_arguments(self.parser, self.arguments)
                self.formerly_configured = True
                return

    def _start_from_init(self) -> None:
        """A model to fine-tune brings its architecture, which only the command line can overrule."""
        # Such a run's data cannot be told by its hash, so it must be where it was.
        runs = [run for run in self._own_runs() if _has_root(run, self.config.data.get("root"))]
        self.fine_tuning = tuning = _fine_tuning(
            self._try(stand_ins(runs, self.config.init)) or self.config.init
        )
        if tuning.trained.network.architecture not in self.family.architectures:
            raise InputError(
                f"--init {self.config.init} is not a model of {self.family.name}, so it cannot start "
                f"a run on {self.config.data.name}; use --config {tuning.config(None)}"
            )
        configs = [place for place, word in enumerate(self.arguments, 1) if word.startswith("--config=")]
        after = max(configs, default=0)
        brought = self._brought(tuning, self.arguments[:after])
        defaults = tuning.defaults()
        if any(is_first_version(run, self.config.init) for run in self._own_runs()):
            defaults.pop("data.augmentation", None)  # so that the same command resumes it
        words = [*_as_flags(defaults), *self.arguments[:after], *brought, *self.arguments[after:]]
        self.parse_arguments(self.parser, words)
        tuning.complete(self.config)

    def _try(self, folders: list[Path]) -> Path | None:
        self.set_up_for = next(iter(sorted(folders)[self.attempt :]), None)
        return self.set_up_for

    def _own_runs(self) -> list[Path]:
        """The configs of the runs that this command may resume."""
        out = self.config.out
        return [expanded(out) / CONFIG] if out else _runs_on(self.config.data.get("root"))

    def _brought(self, tuning: FineTuning, before: list[str]) -> list[str]:
        """The flags that go after the last config, which ends `before`."""
        init = self.config.init
        of_a_run = before and stored_hash(Path(before[-1].removeprefix("--config=")))
        if of_a_run and not _value("--init", self.arguments):
            return []  # it holds them already, as its command line left them
        flags = _as_flags(tuning.settings())
        if any(from_earlier_weights(run, init) for run in self._own_runs()):
            flags += RETRAINED[init]
        return flags

    def after_instantiate_classes(self) -> None:
        self.datamodule.prepare_for(self.model.network)
        if self.fine_tuning:
            self.remarks = self.fine_tuning.transfer(self.model.file, self.config)
            self.datamodule.choose_rows(self.seen)

    def _parse_ckpt_path(self) -> None:
        """Settings come from the config alone, never from a checkpoint."""

    def _add_instantiators(self) -> None:
        """Keep import paths out of checkpoints."""

    def instantiate_trainer(self, **overrides: Any) -> Trainer:
        trainer = self.config.trainer
        check_choice("trainer.precision", str(trainer.precision or 32), PRECISIONS)
        for name in ("check_val_every_n_epoch", "accumulate_grad_batches"):
            if trainer[name] is not None:
                check_count(f"trainer.{name}", trainer[name])
        if any(way in str(trainer.strategy) for way in ("spawn", "fork", "notebook")):
            raise InputError(
                f"trainer.strategy is {trainer.strategy}; use ddp, whose first process keeps the run"
            )
        on_card = trainer.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
        on_mac = trainer.accelerator == "auto" and torch.backends.mps.is_available()
        if on_mac:  # the fused kernels and all geometry run on the CPU, so MPS has to be asked for
            overrides["accelerator"] = "cpu"
        on_cpu = trainer.accelerator == "cpu" or on_mac or not torch.accelerator.is_available()
        if trainer.precision is None and (on_card or on_cpu) and fast_bfloat16("cuda" if on_card else "cpu"):
            overrides["precision"] = "bf16-mixed"
        if trainer.enable_progress_bar is None:  # a log gets one line per epoch instead
            overrides["enable_progress_bar"] = sys.stdout.isatty()
        built = super().instantiate_trainer(**{**overrides, "max_time": None})
        if trainer.max_time is not None:  # a run stopped within an epoch could not resume exactly
            built.callbacks.append(Timer(trainer.max_time, interval="epoch"))  # type: ignore[attr-defined]
        return built


def parse(arguments: list[str], attempt: int = 0) -> tuple[TrainingCli, str]:
    """Build all that a run needs. Also returns the name of the last config."""
    resolved = []
    name = "run"
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=")
        if flag in FLAGS:
            path = find_config(value or next(words, ""))
            check_config(path)
            word = f"--config={path}"
            name = path.stem
        elif flag == "--columns":  # as the other commands spell it
            word = word.replace(flag, "--data.columns", 1)
        resolved.append(word)
    if name == "run" and (init := _value("--init", resolved)):
        root = None if _value("--data.name", resolved) else _value("--data.root", resolved)
        path = find_config(_fine_tuning(init).config(root))
        resolved.insert(0, f"--config={path}")
        name = path.stem
    if not resolved:
        raise InputError("name a config, as in: pcloud train --config demo")
    options = {"prog": "pcloud train", "description": DESCRIPTION, "exit_on_error": False}
    try:
        cli = TrainingCli(
            resolved,
            attempt,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs=options,
            run=False,
            auto_configure_optimizers=False,
        )
    except (ArgumentError, ValueError, MisconfigurationException) as error:
        raise refusal(error) from error
    return cli, name


def _runs_on(root: str | None) -> list[Path]:
    """The configs of the runs in the default place that have that data."""
    return [path for path in Path("runs").glob(f"*/{CONFIG}") if _has_root(path, root)]


def _has_root(config: Path, root: str | None) -> bool:
    return config.is_file() and f"  root: {root}".encode() in config.read_bytes().splitlines()


def _fine_tuning(model: str | Path) -> FineTuning:
    trained = ModelFile.open(locate(model))
    return resolve(family_of_architecture(trained.network.architecture).fine_tuning)(trained)


def _as_flags(settings: dict[str, Any]) -> list[str]:
    return [
        f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    ]


def _dataset(arguments: list[str]) -> str:
    """The one that the arguments end on. It decides the family, and so which keys they may have."""
    name = Source.name
    for place, word in enumerate(arguments):
        flag, _, value = word.partition("=")
        value = value or "".join(arguments[place + 1 : place + 2])
        # Such an error means that it names no dataset, or the parser will say what is wrong with it.
        with suppress(yaml.YAMLError, KeyError, TypeError):
            if flag == "--config":
                name = str(yaml.safe_load(Path(value).read_bytes())["data"]["name"])
            elif flag == "--data":
                name = str(yaml.safe_load(value)["name"])
            elif flag == "--data.name":
                name = value
    return name


def _value(flag: str, arguments: list[str]) -> str | None:
    parser = Parser(add_help=False, allow_abbrev=False)
    parser.add_argument(flag, dest="value")
    return parser.parse_known_args(arguments)[0].value


def refusal(error: BaseException) -> InputError:
    """Our own message if the parser has wrapped one, else the parser's."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            return InputError(str(cause))
        cause = cause.__cause__
    return InputError(f"{error}; see pcloud train --help")
