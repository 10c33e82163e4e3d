"""What torch.compile does to a training step. It takes the arguments of `pcloud train`, and needs a compiler.

The eager and the compiled network take turns on the same batches. Each batch is new, as in training.
"""

import argparse
import statistics
import time
from itertools import chain, islice, repeat
from typing import Any

import torch

from pcloud.cli.training_config import parse
from pcloud.core.training.machine import fast_bfloat16, keep_freed_memory
from pcloud.core.training.optimiser import MuonAdamW

WARMUP = 8  # steps, in which sizes that vary are found to do so


def seconds_of_step(task: Any, optimiser: MuonAdamW, batch: Any) -> float:
    start = time.perf_counter()
    optimiser.zero_grad()
    with torch.autocast("cpu", enabled=fast_bfloat16("cpu")):
        loss = task.training_step(batch, 0)
    loss.backward()
    optimiser.step()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=24, help="timed steps of each")
    options, training = parser.parse_known_args()
    keep_freed_memory()
    runs = {name: parse(training)[0] for name in ("eager", "compiled")}
    runs["compiled"].model.network.compile()
    rivals = {}
    for name, run in runs.items():
        task = run.model
        task._log = lambda *_, **__: None  # there is no trainer to log to
        rivals[name] = task, MuonAdamW(task.network, task.network.hidden_matrices(), task.optimisation)
    data = runs["eager"].datamodule
    data.setup("fit")
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for batch in islice(chain.from_iterable(repeat(data.train_dataloader())), WARMUP + options.steps):
        for name, rival in rivals.items():
            times[name].append(seconds_of_step(*rival, batch))
    print(f"| | first {WARMUP} steps, s | a later step, median ms | mean ms |\n|---|---|---|---|")
    for name, own in times.items():
        median, mean = (1000 * middle(own[WARMUP:]) for middle in (statistics.median, statistics.fmean))
        print(f"| {name} | {sum(own[:WARMUP]):.1f} | {median:.1f} | {mean:.1f} |")


if __name__ == "__main__":
    main()
