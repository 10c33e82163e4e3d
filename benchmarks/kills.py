"""Kill training and recording at random moments, and check that each goes on to an unbroken run's result."""

import argparse
import io
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image
from tqdm import trange

import pcloud
from pcloud.cli import main as command

TRAIN = [
    *("train", "--config=demo", "--trainer.max_epochs=20", "--trainer.limit_train_batches=2", "--out=out"),
    *("--data.geometry.points=64", "--data.geometry.centres=[12]", "--data.geometry.neighbours=[8]"),
    *("--model.network.width=16", "--model.network.depth=1"),
]
RECORD = ["simulate", "out", "--episodes=4", "--particles=512"]
READERS: dict[str, Callable[[Path], object]] = {
    "*.safetensors": pcloud.load,
    "*.ckpt": torch.load,
    "*.yaml": lambda path: yaml.safe_load(path.read_text())["model"],
    "*.png": lambda path: Image.open(path).load(),
    "*.h5": lambda path: list(pcloud.open_episodes(path)),
}


def weights(folder: Path) -> list[np.ndarray]:
    return [tensor.numpy() for tensor in torch.load(folder / "last.ckpt")["state_dict"].values()]


def positions(folder: Path) -> list[np.ndarray]:
    return [episode.positions for episode in pcloud.open_episodes(folder / "train.h5")]


def work(arguments: list[str], folder: Path) -> None:
    os.chdir(folder)
    os.environ["PCLOUD_CACHE"] = "cache"
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
        status = command(arguments)
    sys.exit(said.getvalue() if status else 0)


def run(arguments: list[str], folder: Path, seconds: float | None = None) -> bool:
    """Whether the command was still running after so many seconds, and was killed."""
    folder.mkdir(exist_ok=True)
    process = multiprocessing.get_context("forkserver").Process(target=work, args=(arguments, folder))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    if process.exitcode not in (0, -9):
        sys.exit(f"{arguments[0]} failed in {folder}")
    return process.exitcode == -9


def trial(arguments: list[str], result: Callable[[Path], list[np.ndarray]], kills: int, root: Path) -> None:
    run(arguments, root / "unbroken")  # this one also compiles the kernels
    expected, started = result(root / "unbroken" / "out"), time.perf_counter()
    run(arguments, root / "timed")
    seconds, with_files = time.perf_counter() - started, 0
    for _ in trange(kills, desc=arguments[0]):
        while not run(arguments, folder := Path(tempfile.mkdtemp(dir=root)), random.uniform(0, seconds)):
            pass
        left = [(read, path) for name, read in READERS.items() for path in folder.glob(f"out/[!.]{name}")]
        for read, path in left:
            read(path)
        with_files += any(path.suffix in (".ckpt", ".h5") for _, path in left)
        run(arguments, folder)
        np.testing.assert_equal(result(folder / "out"), expected)
    print(
        f"{arguments[0]}: {kills} kills, {with_files} of them after the first save. Every file opened, "
        "and every run went on to the result of an unbroken one."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="of each command")
    kills = parser.parse_args().kills
    # Imports are done once, so that the kills fall where files are written.
    multiprocessing.set_forkserver_preload(
        ["pcloud.cli.train", "pcloud.sim", "pcloud.dynamics.report.episodes"]
    )
    for arguments, result in ((TRAIN, weights), (RECORD, positions)):
        with tempfile.TemporaryDirectory() as root:
            trial(arguments, result, kills, Path(root))


if __name__ == "__main__":
    main()
