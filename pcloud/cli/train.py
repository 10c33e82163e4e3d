"""`pcloud train`: LightningCLI with shipped configs, one folder per run, and automatic resume."""

import json
import logging
import pickle
import sys
import warnings
from argparse import ArgumentError
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from pcloud.cli.run_folder import CONFIG, choose_folder, config_text, experiment, find_config
from pcloud.cli.terminal import Parser, note, print_json, print_table, track
from pcloud.data.catalogue import OWN
from pcloud.data.module import ShapeData
from pcloud.errors import InputError, check_choice, check_count
from pcloud.inference.loading import MODEL_FILE, locate
from pcloud.inference.model_file import ModelFile
from pcloud.io.atomic import replacing
from pcloud.models import PctSegmenter
from pcloud.report.curves import CURVES, draw_curves
from pcloud.tasks.choice import make_task
from pcloud.tasks.machine import fast_bfloat16, keep_freed_memory
from pcloud.tasks.record import CHECKPOINT, History, RunRecord
from pcloud.tasks.transfer import transfer

TRAINER_DEFAULTS = {
    "max_epochs": 20,
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,  # RunRecord keeps the checkpoint
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "reload_dataloaders_every_n_epochs": 1,  # each epoch's loader has its own seed
    "use_distributed_sampler": False,  # it pads validation with repeats; ShapeData shares shapes out itself
}
PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed")
DESCRIPTION = (
    "Train a shape classifier or a part segmenter. --config takes a YAML file or a shipped name, such as "
    "demo, modelnet40, or classify and segment for your own files. Any key can be overridden. Run the "
    "same command again to resume."
)


class TrackedData(ShapeData):
    __doc__ = ShapeData.__doc__
    track = staticmethod(track)


class TrainingCli(LightningCLI):
    """Parses the config, and builds the data, the task and the trainer."""

    def __init__(self, arguments: list[str], **options: Any) -> None:
        self.flags = {word.partition("=")[0] for word in arguments}
        self.trained: ModelFile | None = None
        super().__init__(make_task, TrackedData, args=arguments, **options)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=str | None, help="The run folder; by default runs/CONFIG.")
        parser.add_argument("--json", action="store_true", help="Print one JSON object.")
        parser.add_argument(
            "--init", type=str | None, help="A shipped name, model file or run folder to fine-tune."
        )
        for name in ("classes", "scheme", "geometry"):
            parser.link_arguments(f"data.{name}", f"model.{name}", apply_on="instantiate")

    def before_instantiate_classes(self) -> None:
        """A model to fine-tune brings its architecture, which only the command line can overrule."""
        if self.config.init is None:
            return
        self.trained = ModelFile.open(locate(self.config.init))
        network = self.trained.network
        sections = {"model.network": asdict(network.settings), "data.geometry": asdict(network.geometry)}
        for section, settings in sections.items():
            for key, value in settings.items():
                if f"--{section}.{key}" not in self.flags:
                    self.config[f"{section}.{key}"] = value
        if self.config.data.name in OWN and self.config.data.up is None:
            self.config.data.up = self.trained.up

    def after_instantiate_classes(self) -> None:
        if self.trained:
            transfer(self.trained, self.model.file)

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
        on_card = trainer.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
        on_cpu = trainer.accelerator == "cpu" or not torch.accelerator.is_available()
        if trainer.precision is None and (on_card or on_cpu) and fast_bfloat16("cuda" if on_card else "cpu"):
            overrides["precision"] = "bf16-mixed"
        if trainer.enable_progress_bar is None:  # a log gets one line per epoch instead
            overrides["enable_progress_bar"] = sys.stdout.isatty()
        built = super().instantiate_trainer(**{**overrides, "max_time": None})
        if trainer.max_time is not None:  # a run stopped within an epoch could not resume exactly
            built.callbacks.append(Timer(trainer.max_time, interval="epoch"))  # type: ignore[attr-defined]
        return built


def run(arguments: list[str]) -> int:
    """Train, or resume, and say where the model is."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings(), redirect_stdout(sys.stderr) if "--json" in arguments else nullcontext():
        for advice in (
            "LightningCLI's args parameter",
            "many workers",
            "LeafSpec",
            "instantiate_classes",
            "DeprecationWarning",
        ):
            warnings.filterwarnings("ignore", f".*{advice}")
        cli, name = _parse(arguments)
        result = _train(cli, name)
    if cli.trainer.is_global_zero and cli.config.json:
        print_json(result)
    elif cli.trainer.is_global_zero:
        print_table(("", "the epoch of lowest validation loss"), result.items())
    return 0


def _parse(arguments: list[str]) -> tuple[TrainingCli, str]:
    """Also returns the name of the last config."""
    resolved, name = [], "run"
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=")
        if flag in ("-c", "--config"):
            path = find_config(value or next(words, ""))
            word, name = f"--config={path}", path.stem
        resolved.append(word)
    if name == "run" and (init := _value("--init", resolved)):
        name = "segment" if isinstance(ModelFile.open(locate(init)).network, PctSegmenter) else "classify"
        resolved.insert(0, f"--config={find_config(name)}")
    if not resolved:
        raise InputError("name a config, as in: pcloud train --config demo")
    options = {"prog": "pcloud train", "description": DESCRIPTION, "exit_on_error": False}
    try:
        cli = TrainingCli(
            resolved,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs=options,
            run=False,
            auto_configure_optimizers=False,
        )
    except (ArgumentError, ValueError, MisconfigurationException) as error:
        raise _refusal(error) from error
    return cli, name


def _value(flag: str, arguments: list[str]) -> str | None:
    parser = Parser(add_help=False, allow_abbrev=False)
    parser.add_argument(flag, dest="value")
    return parser.parse_known_args(arguments)[0].value


def _refusal(error: BaseException) -> InputError:
    """Our own message if the parser has wrapped one, else the parser's."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            return InputError(str(cause))
        cause = cause.__cause__
    return InputError(f"{error}; see pcloud train --help")


def _train(cli: TrainingCli, name: str) -> dict[str, Any]:
    data: ShapeData = cli.datamodule
    dump = cli.parser.dump(cli.config, skip_unset=False)
    settings = experiment(yaml.safe_load(dump))
    digest = _digest(cli)
    folder = choose_folder(cli.config.out, name, settings, digest)
    folder.mkdir(parents=True, exist_ok=True)

    def tell(message: str) -> None:
        if cli.trainer.is_global_zero:
            note(message)

    def on_epoch(history: History) -> None:
        if cli.trainer.progress_bar_callback is None:
            note("  ".join(f"{key} {value:.4g}" for key, value in history[-1].items()))
        if _worth_drawing(history):
            draw_curves(history, folder / CURVES)

    data.seed = int(cli.config.seed_everything)
    cli.model.file.up, cli.model.file.training = data.shapes.up, {"config": settings, **_own_split(data)}
    record = RunRecord(folder, data.seed, on_epoch)
    cli.trainer.callbacks.append(record)  # type: ignore[attr-defined]
    keep_freed_memory()
    try:
        lock = FileLock(folder / f".lock-{cli.trainer.global_rank}").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another process is training in {folder}; wait, or choose another --out") from error
    with lock:
        with replacing(folder / CONFIG) as temporary:
            temporary.write_text(config_text(dump, digest), encoding="utf-8")
        checkpoint = _checkpoint(folder)
        weights = sum(parameter.numel() for parameter in cli.model.parameters())
        if ignored := data.shapes.ignored:
            tell(f"Ignored, as notes or strays: {', '.join(ignored[:5])}{', ...' * (len(ignored) > 5)}")
        tell(
            f"{'Resuming' if checkpoint else 'Training'} in {folder}: {weights:,} parameters, "
            f"{len(data.train_rows):,} shapes with {data.shapes.up} up, "
            f"{len(data.validation_rows):,} held out, precision {cli.trainer.precision}"
        )
        try:
            cli.trainer.fit(cli.model, datamodule=data, ckpt_path=checkpoint, weights_only=True)
        except MisconfigurationException as error:
            raise _refusal(error) from error
    if not record.history:
        raise InputError("no epoch was trained; raise trainer.max_epochs")
    if cli.config.trainer.max_time and cli.trainer.global_step < cli.trainer.estimated_stepping_batches:
        tell(f"Stopped after epoch {len(record.history)}; to go on, raise trainer.max_time or leave it out")
    if cli.trainer.is_global_zero:
        draw_curves(record.history, folder / CURVES)
    return {"model": str(folder / MODEL_FILE), "parameters": weights, **record.best}


def _digest(cli: TrainingCli) -> str:
    """A hash of what a run learns from: the shapes, their labels and names, and its first weights."""
    shapes = cli.datamodule.shapes
    named = json.dumps([shapes.digest, shapes.labels.tolist(), cli.model.file.names]).encode()
    return sha256(named + (locate(cli.config.init).read_bytes() if cli.config.init else b"")).hexdigest()[:16]


def _own_split(data: ShapeData) -> dict[str, Any]:
    """Which of the user's files a model has met, by content, so that scoring never takes them for new."""
    if data.source.name not in OWN:
        return {}
    rows = {"train": data.train_rows, "validation": data.validation_rows}
    return {"split": {name: [data.shapes.fingerprints[row] for row in own] for name, own in rows.items()}}


def _worth_drawing(history: History) -> bool:
    """Drawing takes half a second, so it happens about once a minute."""
    return len(history) > 1 and history[-1]["seconds"] // 60 > history[-2]["seconds"] // 60


def _checkpoint(folder: Path) -> Path | None:
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    try:
        torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged; move it away to start this run again") from error
    return path
