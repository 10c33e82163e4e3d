"""Clouds, files and commands that several test files use."""

import itertools
import json
import resource
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import torch
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import pcloud
from pcloud.cloud import PointCloud
from pcloud.shapes.geometry import describe, patch, prepare

TINY = [
    *("train", "--config=demo", "--trainer.max_epochs=3", "--data.batch_size=64"),
    *("--data.geometry.points=64", "--data.geometry.centres=[12]", "--data.geometry.neighbours=[8]"),
    *("--model.network.width=16", "--model.network.depth=1", "--model.optimisation.learning_rate=0.01"),
]
TINY_PARTS = [*TINY, "--data.name=generated-parts", "--data.batch_size=16", "--data.queries=48"]
TINY_SCENES = [
    *("train", "--config=scenes", "--data.name=generated-scenes", "--trainer.max_epochs=1"),
    *("--data.steps=25", "--data.crop=1000", "--data.validation=0.2", "--model.network.widths=[16,16,16]"),
    "--model.network.depths=[1,1,1]",
]
SMALL = ["--model.network.width=16", "--model.network.depth=1"]
STEPS = ["--data.steps=2", "--data.unroll=[1,2]", "--data.horizon=2", "--data.batch_size=2", *SMALL]
FAKE = json.dumps({"num_graphs": 30, "avg_num_nodes": 12, "avg_degree": 3, "num_classes": 2})
TASKS = {
    "shapes": [*TINY, "--data.validation=0.11", "--data.batch_size=7", "--trainer.limit_train_batches=3"],
    "parts": [*TINY_PARTS, "--trainer.limit_train_batches=3"],
    "scenes": [*TINY_SCENES, "--data.steps=2", "--data.validation=0.5"],
    "dynamics": ["train", "--config=dynamics", "--data.root=episodes", *STEPS],
    "visual": ["train", "--config=visual", "--data.root=videos", "--data.geometry.size=64", *STEPS],
    "graphs": ["train", "--config=graphs", "--data.dataset=FakeDataset", f"--data.arguments={FAKE}", *SMALL],
}

CUBE = """OFF
8 6 0
0 0 0
1 0 0
1 1 0
0 1 0
0 0 1
1 0 1
1 1 1
0 1 1
4 0 3 2 1
4 4 5 6 7
4 0 1 5 4
4 1 2 6 5
4 2 3 7 6
4 3 0 4 7
"""


def lattice(*sides):
    return np.array(list(itertools.product(*map(range, sides))), float)


def blob(count, seed=0):
    """A lopsided cloud without any symmetry."""
    return np.random.default_rng(seed).gamma(2.0, size=(count, 3)) * [1.0, 0.6, 0.3]


def moved_and_shuffled(points, seed=0):
    """The moved points, and the row that each one came from."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(points))
    return points[rows] @ Rotation.from_quat(random.normal(size=4)).as_matrix() + random.normal(size=3), rows


def geometry_of(arrays, settings):
    return patch(
        describe([prepare(PointCloud(array), settings).points for array in arrays], settings)[0], settings
    )


def write_shard(path, points, labels):
    with h5py.File(path, "w") as shard:
        shard["data"], shard["label"] = np.float32(points), np.uint8(labels)


def write_modelnet(folder, classes, count=6, points=40):
    """ModelNet's HDF5 layout, with `count` shapes in each split."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "shape_names.txt").write_text("\n".join(classes), encoding="utf-8")
    for offset, split in enumerate(("train", "test")):
        shapes = [blob(points, 100 * offset + item) for item in range(count)]
        write_shard(folder / f"ply_data_{split}0.h5", shapes, np.arange(count)[:, None] % len(classes))
        (folder / f"{split}_files.txt").write_text(f"data/elsewhere/ply_data_{split}0.h5\n")
    return folder


def write_task_data(folder, filmed):
    """What `TASKS` read from the working directory."""
    random = np.random.default_rng(0)
    for split in ("train", "valid"):
        paths = [random.normal(size=(8, 20 + count, 3)).cumsum(0).cumsum(0) for count in range(3)]
        episodes = [pcloud.Episode(own, np.zeros(own.shape[1], int), dt=0.1) for own in paths]
        pcloud.write_episodes(folder / "episodes" / f"{split}.h5", episodes)
        for start in (12, 15, 18):
            pcloud.write_video(
                folder / f"videos/{split}/{start}", replace(filmed[start : start + 4], kinds=None)
            )
    return folder


@st.composite
def clouds(draw, most=300):
    """float64 clouds of the awkward kinds: ties, repeats, flat, in pieces, far from the origin."""
    count, random = draw(st.integers(1, most)), np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    points = random.normal(size=(count, 3))
    kind = draw(st.sampled_from(["random", "lattice", "repeats", "plane", "line", "pieces", "uneven"]))
    points = {
        "random": points,
        "lattice": np.round(points * 2),
        "repeats": points[random.integers(1 + count // 8, size=count) % count],
        "plane": points * [1, 1, 0],
        "line": points * [1, 0, 0],
        "pieces": points + 1e4 * random.integers(3, size=(count, 1)),
        "uneven": points * 10 ** random.uniform(-4, 2, (count, 1)),
    }[kind]
    return torch.from_numpy(points + draw(st.sampled_from([0.0, 6e6])))


def trainer(epoch=0, rank=0, processes=1):
    """As much of a Lightning trainer as the data module reads."""
    return SimpleNamespace(current_epoch=epoch, max_epochs=4, global_rank=rank, world_size=processes)


def assert_same_weights(first, second):
    first, second = (torch.load(Path(run, "last.ckpt"))["state_dict"] for run in (first, second))
    assert all(torch.equal(first[name], second[name]) for name in first)


@contextmanager
def full_disk(size):
    """No file can grow past `size` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
