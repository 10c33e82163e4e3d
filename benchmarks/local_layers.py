"""GRF masking, message passing and no mask as the Interlacer's local layer, and a GNS-style network.

Every run gets the same CPU time on one thread, and configs/dough.yaml's data, loss, optimiser and unrolling,
spread over that time. It prints the error after 30 steps of the particles that moved 1 cm, as a share of that
of "nothing moves". Finished runs are kept, so several of these can share the work with --only and --seeds.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from ablation import cell
from gns import Gns

from pcloud import open_episodes
from pcloud.cli.training_config import parse
from pcloud.core.training.machine import fast_bfloat16, keep_freed_memory
from pcloud.core.training.optimiser import MuonAdamW
from pcloud.dynamics.datasets.windows import stack_windows
from pcloud.dynamics.model.integrator import roll
from pcloud.dynamics.scoring import MOVED
from pcloud.io.episodes import FREE, Episodes

VARIANTS = {local: [f"--model.network.local={local}"] for local in ("grf", "message", "unmasked")} | {
    "gns": []
}
SPLITS = ("valid", "test")
STEPS = 30
TICKS = 10_000  # of the learning rate's schedule


def train(variant: str, seed: int, root: str, seconds: float) -> tuple[torch.nn.Module, int]:
    """The network, and how many steps it took."""
    cli, _ = parse(["--config=dough", f"--data.root={root}", f"--seed_everything={seed}", *VARIANTS[variant]])
    data, task = cli.datamodule, cli.model
    data.seed = seed
    if variant == "gns":
        task.network = Gns(data.motion)
    optimiser = MuonAdamW(task.network, task.network.hidden_matrices(), task.optimisation)
    peaks = [group["lr"] for group in optimiser.param_groups]
    (first, last), steps, spent = data.unroll, 0, 0.0
    while (done := spent / seconds) < 1:
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * task.optimisation.factor(int(done * TICKS), TICKS)
        data.unroll = (round(first * (last / first) ** done),) * 2
        batch = data.training_batch(steps)
        start = time.process_time()
        with torch.autocast("cpu", enabled=fast_bfloat16("cpu")):
            loss = task.training_loss(batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(task.network.parameters(), cli.config.trainer.gradient_clip_val)
        optimiser.step()
        spent += (time.process_time() - start) * (steps > 0)  # the first may compile kernels
        steps += 1
    return task.network.eval(), steps


@torch.inference_mode()
def error_share(network: torch.nn.Module, episodes: Episodes) -> float:
    sums = torch.zeros(2)
    for row in range(len(episodes)):
        state, future = stack_windows([episodes.read(row, 0, 3 + STEPS)], [0], 3, STEPS)
        *_, last = roll(network, state, future.transpose(0, 1))
        ways = (future[0] - state.history[0, -1]).norm(dim=2)
        moved = (ways.amax(0) >= MOVED) & (state.kinds[0] == FREE)
        sums += torch.stack([(last[0] - future[0, -1]).norm(dim=1), ways[-1]])[:, moved].sum(1)
    return float(sums[0] / sums[1])


def result(variant: str, seed: int, root: str, minutes: float) -> dict[str, float]:
    path = Path("runs", "local-layers", f"{variant}-{seed}-{minutes:g}.json")
    if not path.exists():
        network, steps = train(variant, seed, root, 60 * minutes)
        shares = {split: error_share(network, open_episodes(root, split)) for split in SPLITS}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"steps": steps, **shares}))
    return json.loads(path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.root", dest="root", default="datasets/dough")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    print(f"| network | steps | {' | '.join(SPLITS)} |\n|---|---|---|---|")
    for variant in options.only:
        runs = [result(variant, seed, options.root, options.minutes) for seed in options.seeds]
        cells = [cell([run[name] for run in runs], 3 * (name in SPLITS)) for name in ("steps", *SPLITS)]
        print(f"| {variant} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
