"""GRF-masked linear attention on the patches of Fashion-MNIST, against unmasked linear and softmax attention.

The mask's graph joins patches that touch, in a grid of any number of axes. With --frames, each picture
drifts through a short video, whose patches also touch those of the next frame.

On Debian and Ubuntu, the data is the package dataset-fashion-mnist.
"""

import argparse
import gzip
import math
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from tqdm import trange

from pcloud import ops
from pcloud.nn import Block, Context

PATCH, WIDTH, DEPTH, BATCH = 4, 32, 3, 64
KINDS = {"grf": "linear, GRF mask", "relu": "linear", "softmax": "softmax"}


def grid_graph(shape: tuple[int, ...]) -> ops.Graph:
    """(rows, columns) for an image, and (frames, rows, columns) for a video."""
    nodes = torch.arange(math.prod(shape)).view(shape)
    lines = [nodes.movedim(axis, 0) for axis in range(nodes.ndim)]
    edges = [torch.stack([line[:-1].flatten(), line[1:].flatten()]) for line in lines]
    return ops.Graph.from_edges(torch.cat(edges, 1), nodes.numel())


class PatchTransformer(nn.Module):
    def __init__(self, shape: tuple[int, ...], attention: str) -> None:
        super().__init__()
        # The grid never changes, so one sample of many walkers serves every batch.
        self.context = Context(walks=ops.sample_walks(grid_graph(shape), walkers=32))
        self.embed = nn.Linear(PATCH**2, WIDTH)
        self.places = nn.Parameter(0.2 * torch.randn(math.prod(shape), WIDTH))
        self.blocks = nn.ModuleList(Block(WIDTH, 2, "none", attention) for _ in range(DEPTH))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 10))

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.embed(patches.flatten(1, -2)) + self.places
        for block in self.blocks:
            tokens = block(tokens, self.context)
        return self.head(tokens.mean(1))


def read(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    images, labels = (
        np.frombuffer(
            gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return torch.tensor(images).view(-1, 28, 28), torch.tensor(labels).long()


def patches_of(images: Tensor, frames: int) -> Tensor:
    """(batch, *grid, pixels)."""
    if frames:
        images = torch.stack([images.roll(2 * frame, 2) for frame in range(frames)], 1)
    return rearrange(images / 90 - 0.8, "... (h a) (w b) -> ... h w (a b)", a=PATCH, b=PATCH)


def accuracy(attention: str, seed: int, options: argparse.Namespace) -> float:
    images, labels = read(options.root, "train")
    torch.manual_seed(seed)
    model = PatchTransformer(patches_of(images[:1], options.frames).shape[1:-1], attention)
    optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, options.steps)
    for _ in trange(options.steps, desc=f"{attention}, seed {seed}", leave=False, disable=None):
        rows = torch.randint(len(labels), (BATCH,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(patches_of(images[rows], options.frames)), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    images, labels = read(options.root, "t10k")
    with torch.no_grad():
        answers = torch.cat([model(patches_of(part, options.frames)).argmax(1) for part in images.split(250)])
    return float((answers == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.root", dest="root", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--frames", type=int, default=0, help="of a video; by default they are images")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    if not options.root.is_dir():
        parser.error(f"{options.root} is no folder; install dataset-fashion-mnist, or set --data.root")
    print("| attention | test accuracy, % | seconds a run |\n|---|---|---|")
    for attention, title in KINDS.items():
        started = time.process_time()
        found = [100 * accuracy(attention, seed, options) for seed in options.seeds]
        spread = f" ± {statistics.stdev(found):.1f}" if len(found) > 1 else ""
        seconds = (time.process_time() - started) / len(found)
        print(f"| {title} | {statistics.fmean(found):.1f}{spread} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
