"""`pcloud train`: one folder per run, and automatic resume."""

import json
import logging
import signal
import sys
import warnings
from contextlib import nullcontext, redirect_stdout
from hashlib import sha256
from itertools import count
from pathlib import Path
from traceback import walk_tb
from typing import Any

import yaml
from filelock import FileLock, Timeout
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import LambdaCallback

from pcloud.cli.config_files import naming_configs
from pcloud.cli.retrained import RESHAPED, RETRAINED, from_earlier_weights, learned_the_same
from pcloud.cli.run_folder import (
    CONFIG,
    choose_folder,
    config_text,
    experiment,
    is_first_version,
    stored_hash,
    stored_settings,
)
from pcloud.cli.training_config import TrainingCli, parse, refusal
from pcloud.core import Facts
from pcloud.core.loading import MODEL_FILE, locate
from pcloud.core.report.figures import CURVES, draw_curves
from pcloud.core.terminal import note, print_json, print_table, warnings_as_notes
from pcloud.core.training.compiling import compiled_steps
from pcloud.core.training.machine import keep_freed_memory
from pcloud.core.training.record import History, RunRecord, find_checkpoint
from pcloud.errors import InputError
from pcloud.io.atomic import remove_unfinished, replacing
from pcloud.process import Stop


def run(arguments: list[str]) -> int:
    """Train, or resume, and say where the model is."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    with warnings_as_notes(), redirect_stdout(sys.stderr) if "--json" in arguments else nullcontext():
        for advice in (
            "LightningCLI's args parameter",
            "many workers",
            "Total length of",
            "LeafSpec",
            "instantiate_classes",
            "DeprecationWarning",
        ):
            warnings.filterwarnings("ignore", f".*{advice}")
        result = None
        attempts = count()
        with naming_configs(arguments):
            while result is None:
                cli, name = parse(arguments, next(attempts))
                result = _train(cli, name)
    if cli.trainer.is_global_zero and cli.config.json:
        print_json(result)
    elif cli.trainer.is_global_zero:
        kept = "the epoch of lowest validation loss" if "val_loss" in result else "the last epoch"
        print_table(("", kept), result.items())
    return 0


def _train(cli: TrainingCli, name: str) -> dict[str, Any] | None:
    """None if it was set up to resume a run of an earlier release, and turns out to be another."""
    data = cli.datamodule
    facts = cli.datamodule.facts()
    dump = cli.parser.dump(cli.config, skip_unset=False)
    settings = experiment(yaml.safe_load(dump))
    digest = _digest(cli, facts)
    cli.model.file.training = {"config": settings, **_own_split(cli, facts)}

    def same_data(folder: Path) -> bool:
        if from_earlier_weights(folder / CONFIG, cli.config.init):
            return (
                cli.set_up_for == folder
                if cli.config.init in RESHAPED
                else learned_the_same(folder, cli.model.file)
            )
        return stored_hash(folder / CONFIG) == digest

    folder = choose_folder(cli.config.out, name, settings, same_data)
    if cli.set_up_for not in (None, folder):
        return None
    folder.mkdir(parents=True, exist_ok=True)
    if from_earlier_weights(folder / CONFIG, cli.config.init):
        digest = stored_hash(folder / CONFIG) or digest
    stored = stored_settings(folder)
    first_version = is_first_version(folder / CONFIG, cli.config.init)
    if former := stored is not None and (cli.formerly_configured or data.resume_as(stored.get("data", {}))):
        cli.model.file.training["config"] = stored

    def tell(message: str) -> None:
        if cli.trainer.is_global_zero:
            note(message)

    def on_epoch(history: History) -> None:
        if cli.trainer.progress_bar_callback is None:
            note("  ".join(f"{key} {value:.4g}" for key, value in history[-1].items()))
        if _worth_drawing(history):
            draw_curves(history, cli.model.metric, folder / CURVES)

    data.seed = int(cli.config.seed_everything)
    cli.model.file.up = facts.up
    record = RunRecord(folder, data.seed, on_epoch)
    cli.trainer.callbacks.append(record)  # type: ignore[attr-defined]
    keep_freed_memory()
    try:
        lock = FileLock(folder / f".lock-{cli.trainer.global_rank}").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another process is training in {folder}; wait, or choose another --out") from error
    with lock:
        if cli.trainer.is_global_zero:
            remove_unfinished(folder)
        if cli.trainer.is_global_zero and not former:
            with replacing(folder / CONFIG) as temporary:
                temporary.write_text(config_text(dump, digest, first_version), encoding="utf-8")
        checkpoint = find_checkpoint(folder)
        weights = sum(parameter.numel() for parameter in cli.model.parameters())
        for remark in (*facts.remarks, *cli.remarks):
            tell(remark)
        tell(
            f"{'Resuming' if checkpoint else 'Training'} in {folder}: {weights:,} parameters, "
            f"{len(data.train_rows):,} {facts.items}, "
            f"{len(data.validation_rows):,} held out, precision {cli.trainer.precision}"
        )
        with compiled_steps(cli.model.network, cli.trainer, tell) if cli.config.compile else nullcontext():
            _fit(cli, checkpoint)
            if cli.trainer.is_global_zero and record.history:
                cli.model.finish(folder / MODEL_FILE, data)
    if not record.history:
        raise InputError("no epoch was trained; raise trainer.max_epochs")
    if cli.config.trainer.max_time and cli.trainer.global_step < cli.trainer.estimated_stepping_batches:
        tell(f"Stopped after epoch {len(record.history)}; to go on, raise trainer.max_time or leave it out")
    if cli.trainer.is_global_zero:
        draw_curves(record.history, cli.model.metric, folder / CURVES)
    return {"model": str(folder / MODEL_FILE), "parameters": weights, **record.best}


def _fit(cli: TrainingCli, checkpoint: Path | None) -> None:
    """Lightning would end with the status 0 after SIGTERM, and with 1 after Ctrl-C."""
    if isinstance(stop := signal.getsignal(signal.SIGTERM), Stop):
        restore = LambdaCallback(on_train_start=lambda *_: signal.signal(signal.SIGTERM, stop))
        cli.trainer.callbacks.append(restore)  # type: ignore[attr-defined]
    try:
        cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=checkpoint, weights_only=True)
    except SystemExit as error:
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        error.__context__.add_note("the same command resumes from the last finished epoch")
        raise error.__context__ from None
    except (MisconfigurationException, ValueError, TypeError) as error:
        *_, (frame, _) = walk_tb(error.__traceback__)
        if frame.f_globals["__name__"].startswith("lightning."):  # it checks some settings only now
            raise refusal(error) from error
        raise


def _digest(cli: TrainingCli, facts: Facts) -> str:
    """A hash of what a run learns from: the data, its labels and names, and its first weights."""
    named = json.dumps([*facts.identity, cli.model.file.names]).encode()
    if cli.config.init in RETRAINED:
        return f"{sha256(named).hexdigest()[:16]} from {cli.config.init}"
    return sha256(named + (locate(cli.config.init).read_bytes() if cli.config.init else b"")).hexdigest()[:16]


def _own_split(cli: TrainingCli, facts: Facts) -> dict[str, Any]:
    """The user's files that a model or its parent has seen, so that scoring never takes them for new."""
    data = cli.datamodule
    seen = {name: {*cli.seen.get(name, ())} for name in ("train", "validation")}
    if facts.fingerprints:
        seen["train"] |= {facts.fingerprints[row] for row in data.train_rows}
        seen["validation"] |= {facts.fingerprints[row] for row in data.validation_rows}
    seen["validation"] -= seen["train"]
    return {"split": {name: sorted(own) for name, own in seen.items()}} if seen["train"] else {}


def _worth_drawing(history: History) -> bool:
    """Drawing takes half a second, so it happens about once a minute."""
    return len(history) > 1 and history[-1]["seconds"] // 60 > history[-2]["seconds"] // 60
