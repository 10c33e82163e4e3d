"""Hop windows (arXiv 2505.02130): attention that reaches a set number of edges."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from torch import nn

from pcloud import ops
from pcloud.errors import InputError, check_count
from pcloud.nn.attention.base import Attention, Heads
from pcloud.nn.context import Context
from pcloud.ops.operators import is_traced

# The blocks on one graph share its windows, for as long as the graph lives.
_FOUND: WeakKeyDictionary[ops.Graph, dict[int, ops.HopWindows]] = WeakKeyDictionary()


class WindowAttention(Attention):
    """Softmax attention over the tokens within `hops` edges on `context.graph`, the token's own included."""

    options = ("hops",)
    reads_graph = True

    def __init__(self, head_dim: int, hops: int = 2) -> None:
        super().__init__(head_dim)
        check_count("hops", hops, least=0)
        self.hops = hops

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        graph = context.get("graph")
        if not isinstance(graph, ops.Graph):
            raise InputError(f"context.graph must be an ops.Graph, not {type(graph).__name__}")
        if is_traced():
            return ops.window_attention(
                queries, keys, values, ops.hop_windows(graph, self.hops), scale=self.scale
            )
        found = _FOUND.setdefault(graph, {})
        if self.hops not in found:
            found[self.hops] = ops.hop_windows(graph, self.hops)
        if context.mask is not None and context.mask.is_cpu:  # other devices are not made to wait
            _check_mask(context.mask.numpy(), found[self.hops])
        return ops.window_attention(queries, keys, values, found[self.hops], scale=self.scale)


def _check_mask(mask: np.ndarray, windows: ops.HopWindows) -> None:
    linked = np.asarray(windows.starts.diff().cpu() > 1)
    counts = np.array(windows.counts)
    if len(mask) == len(counts):
        real = mask[np.arange(mask.shape[1]) < counts[:, None]]
    else:
        real = np.asarray(mask[:, : len(linked)].all(0))
    if len(real) == len(linked) and linked[~real].any():
        raise InputError("context.mask hides a token that has edges; leave them out of context.graph")


def set_hops(model: Any, hops: int) -> None:
    """Change the window of every "window" attention in a module, or in a model from `pcloud.load`.

    No weight depends on the window. The network's settings follow, so it is saved with the new one.

    Raises:
        InputError: `hops` is negative, or the model has no such attention.
    """
    check_count("hops", hops, least=0)
    network = model if isinstance(model, nn.Module) else getattr(model, "network", None)
    parts: list[Any] = list(network.modules()) if isinstance(network, nn.Module) else []
    if not any(isinstance(part, WindowAttention) for part in parts):
        raise InputError(
            f'this {type(model).__name__} has no hop window to change; train one with attention "window"'
        )
    for part in parts:
        if isinstance(part, WindowAttention):
            part.hops = int(hops)
        elif hasattr(getattr(part, "settings", None), "hops"):
            part.settings = replace(part.settings, hops=int(hops))
