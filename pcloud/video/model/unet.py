"""A small U-Net (Ronneberger et al., 2015) that gives features at half of its input's resolution."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import interpolate


class UNet(nn.Module):
    """Each width halves the resolution. The way up narrows, enlarges and adds, since joining costs more."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise([channels, *widths]))
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[1:])
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))

    def forward(self, images: Float[Tensor, "n height width channels"]) -> Float[Tensor, "n h w features"]:
        """Pixel (y, x) of an image of any size has the features at (y // 2, x // 2)."""
        maps = images.permute(0, 3, 1, 2)
        skips = []
        for down in self.down:
            skips.append(maps := torch.relu_(down(maps)))
        for skip, mix, up in reversed(list(zip(skips[:-1], self.mix, self.up, strict=True))):
            maps = skip + interpolate(up(torch.relu_(mix(maps))), skip.shape[2:])
        return maps.permute(0, 2, 3, 1)
