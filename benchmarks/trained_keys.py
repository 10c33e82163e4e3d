"""Queries and keys as training leaves them: those of one head of the shipped lidarhd model, on real LiDAR."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import pcloud
from pcloud.nn.attention.kmip import KmipAttention
from pcloud.scenes.geometry import ScenePoints, scene_points

_found: list[tuple[Tensor, Tensor]] = []


def trained_queries_and_keys(count: int, data_root: str | Path) -> tuple[Tensor, Tensor]:
    """Two (count, d) tensors from the first attention layer, drawn from the largest file in `data_root`.

    One pass gives a token for each voxel. More come from further passes, over a turned and shifted grid.
    """
    model, random = pcloud.load("lidarhd"), np.random.default_rng(len(_found))
    layer = next(part for part in model.network.modules() if isinstance(part, KmipAttention))
    layer.register_forward_pre_hook(lambda _, given: _found.append((given[0][0, 0], given[1][0, 0])))
    path = max(Path(data_root).rglob("*.laz"), key=lambda path: path.stat().st_size)
    scene = scene_points(pcloud.read(path), model.geometry.inputs)
    while sum(len(queries) for queries, _ in _found) < count:
        flat = (scene.points[:, 0] + 1j * scene.points[:, 1]) * np.exp(2j * np.pi * random.random())
        points = np.stack([flat.real, flat.imag, scene.points[:, 2]], 1) + random.random(3)
        model.probabilities(ScenePoints(points, scene.inputs))
    queries, keys = (torch.cat(parts) for parts in zip(*_found, strict=True))
    rows = torch.from_numpy(random.permutation(len(queries))[:count])
    return queries[rows].clone(), keys[rows].clone()
