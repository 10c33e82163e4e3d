"""Hand the tokens' features back to single points."""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.context import Context
from pcloud.nn.encoding import make_encoding

HEADS = 3
KEY_WIDTH = 16
REACH = (40.0, 20.0, 8.0)  # how fast each head's score first falls with distance, in radii of the shape
ZOOM = 8.0


class PointDecoder(nn.Module):
    """Each point attends to the tokens near it, and learns where it lies from them.

    Points do not see each other. So training decodes a small sample of each cloud, prediction
    decodes any number in chunks, and both compute the same function.

    Args:
        width: channels of a token and of a point.
        encoding: "none", "rope" or "wire", as in `Block`.
        m: spectral coordinates per point, for WIRE.
        wire_scale: the standard deviation of WIRE's first frequencies.
        invariant: take the axes' signs out of each point's offset from the tokens.
    """

    def __init__(self, width: int, encoding: str, m: int, wire_scale: float, invariant: bool) -> None:
        super().__init__()
        values = -(-width // HEADS) * HEADS
        self.invariant = invariant
        self.token_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query = nn.Linear(width, HEADS * KEY_WIDTH, bias=False)
        self.key = nn.Linear(width, HEADS * KEY_WIDTH, bias=False)
        self.value = nn.Linear(width, values, bias=False)
        self.encoding = make_encoding(encoding, KEY_WIDTH, HEADS, m, wire_scale)
        self.log_reach = nn.Parameter(torch.tensor(REACH).log())
        self.join = nn.Linear(values + 3 * HEADS, width, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(width, width, bias=False), nn.ReLU(), nn.Linear(width, width, bias=False)
        )

    def forward(
        self,
        points: Float[Tensor, "batch points width"],
        own: Context,
        tokens: Float[Tensor, "batch tokens width"],
        context: Context,
    ) -> Float[Tensor, "batch points width"]:
        """`own` is the points' context, and `context` the tokens'. Both need positions."""
        tokens = self.token_norm(tokens)
        queries, keys, values = (
            rearrange(part, "b n (h d) -> b h n d", h=HEADS).contiguous()
            for part in (self.query(points), self.key(tokens) * KEY_WIDTH**-0.5, self.value(tokens))
        )
        if self.encoding is not None:
            queries = self.encoding.apply_rotary(queries, own)
            keys = self.encoding.apply_rotary(keys, context)
        scores = queries @ keys.mT

        places = own.get("positions")[:, None]
        centres = context.get("positions")[:, None]
        with torch.autocast(places.device.type, enabled=False):
            # Rounded off at zero, where the root would magnify the product's rounding.
            distances = (torch.cdist(places, centres).square() + 1e-3).sqrt()
            weights = torch.addcmul(scores.float(), distances, -self.log_reach.exp()[:, None, None]).softmax(
                3
            )
            offsets = (weights @ centres - places) * ZOOM
            offsets = offsets * torch.tanh(10 * places) if self.invariant else offsets
        attended = torch.cat([weights @ values, offsets.to(values.dtype)], 3)
        points = points + self.join(rearrange(attended, "b h n d -> b n (h d)"))
        return points + self.mlp(self.mlp_norm(points))
