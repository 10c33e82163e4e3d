"""How each two patches lie to one another, for attention with relations."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.operators import is_traced

PAIR_CHANNELS = 16


def pair_features(
    centres: Float[Tensor, "batch tokens 3"], normals: Float[Tensor, "batch tokens 3"], dtype: torch.dtype
) -> Float[Tensor, "batch tokens tokens channels"]:
    """How each other patch lies as seen from each patch, whatever the signs of the axes."""
    differentiated = centres.requires_grad or normals.requires_grad
    if is_traced() or differentiated or not centres.is_cpu or centres.dtype != torch.float32:
        return plain_pair_features(centres, normals, dtype)
    parts = (centres, normals, normalize(centres, dim=2, eps=1e-2), 2 * torch.tanh(10 * centres))
    arrays = [part.contiguous().numpy() for part in parts]
    pairs = np.empty((*centres.shape[:2], centres.shape[1], PAIR_CHANNELS), np.float32)
    for cloud, own in enumerate(pairs):
        _fill(*(array[cloud] for array in arrays), own)
    return torch.from_numpy(pairs).to(dtype)


def plain_pair_features(
    centres: Float[Tensor, "batch tokens 3"], normals: Float[Tensor, "batch tokens 3"], dtype: torch.dtype
) -> Float[Tensor, "batch tokens tokens channels"]:
    """The same in torch alone."""
    offsets = centres.mT.contiguous()[:, None] - centres[..., None]
    squares = (offsets * offsets).sum(2)
    distance = squares.sqrt()
    height = normals @ centres.mT - (normals * centres).sum(2, keepdim=True)
    slope = height.abs() / (distance + 0.02)
    facing = normals @ normals.mT
    outwards = normalize(centres, dim=2, eps=1e-2)
    lengths = [2 * distance, 1 / (1 + 20 * squares), 2 * height, 2 * height.mT, 1 / (1 + 40 * height.abs())]
    angles = [slope, slope.mT, facing, facing.abs(), outwards @ outwards.mT]
    offsets = offsets.to(dtype)
    folded = [3 * offsets.abs(), offsets * (2 * torch.tanh(10 * centres)).to(dtype)[..., None]]
    return torch.cat([part.to(dtype)[:, :, None] for part in lengths + angles] + folded, 2).mT.contiguous()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill(
    centres: np.ndarray, normals: np.ndarray, outwards: np.ndarray, signs: np.ndarray, out: np.ndarray
) -> None:
    """One pass that writes each pair's channels side by side, where torch joins and transposes 16 planes."""
    for own in range(len(centres)):
        for other in range(len(centres)):
            pair = out[own, other]
            squares = height = depth = facing = alike = 0.0
            for axis in range(3):
                offset = centres[other, axis] - centres[own, axis]
                squares += offset * offset
                height += normals[own, axis] * offset
                depth -= normals[other, axis] * offset
                facing += normals[own, axis] * normals[other, axis]
                alike += outwards[own, axis] * outwards[other, axis]
                pair[10 + axis] = 3 * abs(offset)
                pair[13 + axis] = offset * signs[own, axis]
            distance = np.sqrt(squares)
            pair[0] = 2 * distance
            pair[1] = 1 / (1 + 20 * squares)
            pair[2] = 2 * height
            pair[3] = 2 * depth
            pair[4] = 1 / (1 + 40 * abs(height))
            pair[5] = abs(height) / (distance + 0.02)
            pair[6] = abs(depth) / (distance + 0.02)
            pair[7] = facing
            pair[8] = abs(facing)
            pair[9] = alike
