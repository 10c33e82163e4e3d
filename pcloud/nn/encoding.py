"""Rotary position encodings: WIRE on spectral coordinates, and RoPE on Cartesian ones."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.errors import InputError, check_choice, check_count, check_counts
from pcloud.nn.context import Context
from pcloud.ops import rotate_pairs

ENCODINGS = ("none", "rope", "wire")


class RotaryEncoding(nn.Module):
    """Rotates channel pair n of each query and key by the angle `frequencies[head, n] . coordinates`.

    A query's product with a key then depends on their coordinates through the difference alone.
    """

    frequencies: Float[Tensor, "heads pairs m"]
    reads: str  # the part of a `Context` that holds its coordinates

    def apply_rotary(
        self, features: Float[Tensor, "batch heads tokens channels"], context: Context
    ) -> Tensor:
        """Rotate queries or keys alone, as attention between two sets of tokens needs."""
        return rotate_pairs(features, self.angles(context.get(self.reads)))

    turn = apply_rotary  # its released name

    def angles(
        self, coordinates: Float[Tensor, "*batch tokens m"]
    ) -> Float[Tensor, "*batch heads tokens pairs"]:
        """The angles, in at least float32 whatever the precision of the model."""
        heads, pairs, m = self.frequencies.shape
        if coordinates.ndim < 2 or coordinates.shape[-1] != m:
            raise InputError(f"coordinates must be (..., tokens, {m}), not {tuple(coordinates.shape)}")
        precision = torch.promote_types(self.frequencies.dtype, torch.float32)
        with torch.autocast(coordinates.device.type, enabled=False):
            angles = coordinates.to(precision) @ self.frequencies.to(precision).flatten(0, 1).T
        return angles.unflatten(-1, (heads, pairs)).transpose(-2, -3).contiguous()

    def forward(
        self,
        queries: Float[Tensor, "*batch heads tokens channels"],
        keys: Float[Tensor, "*batch heads tokens channels"],
        coordinates: Float[Tensor, "*batch tokens m"],
    ) -> tuple[Tensor, Tensor]:
        """Return the rotated queries and keys. Values are never rotated."""
        angles = self.angles(coordinates)
        heads, tokens, pairs = angles.shape[-3:]
        for features in (queries, keys):
            fits = features.ndim >= 3 and features.shape[-2] == tokens and features.shape[-1] >= 2 * pairs
            if not (fits and heads in (1, features.shape[-3])):
                raise InputError(
                    f"queries and keys must be (..., {heads} heads, {tokens} tokens, "
                    f"{2 * pairs} channels), not {tuple(features.shape)}"
                )
        return rotate_pairs(queries, angles), rotate_pairs(keys, angles)


class Wire(RotaryEncoding):
    """WIRE (arXiv 2509.22259): rotary encoding on a graph, with frequencies learned per head.

    It fits into any attention layer, just before the scores or the feature map:

        wire = Wire(head_dim=32, heads=4, m=10)
        coordinates = ops.spectral_coordinates(ops.knn_graph(points, 20), 10).vectors
        queries, keys = wire(queries, keys, coordinates)

    Args:
        head_dim: channels in each head. With an odd number, the last one is not rotated.
        heads: how many heads have frequencies of their own; 1 shares them among any number.
        m: spectral coordinates per token.
        scale: the standard deviation of the first frequencies.
    """

    reads = "spectrum"

    def __init__(self, head_dim: int, heads: int = 1, m: int = 10, scale: float = 0.3) -> None:
        super().__init__()
        check_count("head_dim", head_dim, least=2)
        check_counts("", heads=heads, m=m)
        self.frequencies = nn.Parameter(scale * torch.randn(heads, head_dim // 2, m))


class CartesianRope(RotaryEncoding):
    """Axial RoPE: pairs take x, y and z in turn, at fixed frequencies in geometric steps.

    Args:
        head_dim: channels in each head. With an odd number, the last one is not rotated.
        lowest: the first frequency, in radians per unit. The defaults suit the unit ball.
        highest: the last frequency.
    """

    reads = "positions"

    def __init__(self, head_dim: int, lowest: float = 0.5, highest: float = 8.0) -> None:
        super().__init__()
        check_count("head_dim", head_dim, least=2)
        pair = torch.arange(head_dim // 2)
        rates = lowest * (highest / lowest) ** (pair // 3 / max(1, (len(pair) - 1) // 3))
        self.register_buffer("frequencies", (torch.eye(3)[pair % 3] * rates[:, None])[None])


def make_encoding(name: str, head_dim: int, heads: int, m: int, wire_scale: float) -> RotaryEncoding | None:
    """One of `ENCODINGS`."""
    check_choice("encoding", name, ENCODINGS)
    if name == "none":
        return None
    return Wire(head_dim, heads, m, wire_scale) if name == "wire" else CartesianRope(head_dim)
