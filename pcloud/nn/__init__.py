"""Layers with parameters. Queries, keys and values are (batch, heads, tokens, channels)."""

from pcloud.nn.attention.window import set_hops
from pcloud.nn.block import Block
from pcloud.nn.context import Context
from pcloud.nn.encoding import CartesianRope, Wire
from pcloud.nn.gated import GatedGcn
from pcloud.nn.spectral_encoder import SpectralEncoder

__all__ = ["Block", "CartesianRope", "Context", "GatedGcn", "SpectralEncoder", "Wire", "set_hops"]
