"""GatedGCN's sum over each node's incoming edges, and its gradient.

What makes it fast: nothing is stored per edge. Gates and messages live in vector registers, sixteen
channels at a time, and the backward pass computes them again.

`nodes` is (N, 3, chunks * 16): a node's term in the gates of its own edges, its term in the gates of
the edges that leave it, and its message. `weights` is (2, F, chunks * 16), for gates and messages.
"""

from typing import Any

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import LANES, load, scale, sigmoid, spread, store


@njit(cache=True, nogil=True, forceinline=True)
def _edge(
    own: Any, nodes: np.ndarray, source: int, features: np.ndarray, edge: int, weights: np.ndarray, chunk: int
) -> Any:
    """One edge's gate and message."""
    chunks = nodes.shape[2] // LANES
    channels = features.shape[1]
    gate = own + load(nodes, (3 * source + 1) * chunks + chunk)
    message = load(nodes, (3 * source + 2) * chunks + chunk)
    for channel in range(channels):
        value = features[edge, np.uint64(channel)]
        gate = gate + scale(value, load(weights, channel * chunks + chunk))
        message = message + scale(value, load(weights, (channels + channel) * chunks + chunk))
    return sigmoid(gate), message


@njit(cache=True, nogil=True)
def forward(
    nodes: np.ndarray,
    weights: np.ndarray,
    edges: tuple[np.ndarray, ...],
    floor: float,
    first: int,
    last: int,
    out: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill rows `first:last` of `out`, and of `totals`, the sums of the gates that it was divided by."""
    starts, sources, features, strengths = edges
    chunks = nodes.shape[2] // LANES
    for node in range(first, last):
        for chunk in range(chunks):
            own = load(nodes, 3 * node * chunks + chunk)
            mixed = spread(np.float32(0))
            total = spread(np.float32(floor))
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                gate, message = _edge(own, nodes, sources[edge], features, edge, weights, chunk)
                gate = scale(strengths[edge], gate)
                mixed = mixed + gate * message
                total = total + gate
            store(out, node * chunks + chunk, mixed / total)
            store(totals, node * chunks + chunk, total)


@njit(cache=True, nogil=True)
def backward(
    nodes: np.ndarray,
    weights: np.ndarray,
    edges: tuple[np.ndarray, ...],
    out: np.ndarray,
    by_sum: np.ndarray,
    chunk: int,
    by_nodes: np.ndarray,
    by_weights: np.ndarray,
) -> None:
    """Add one chunk's gradients, given `by_sum`, the output's over the totals. Chunks never collide."""
    starts, sources, features, strengths = edges
    chunks = nodes.shape[2] // LANES
    channels = features.shape[1]
    one = spread(np.float32(1))
    partial = np.zeros((2 * channels, LANES), np.float32)
    for node in range(len(nodes)):
        own = load(nodes, 3 * node * chunks + chunk)
        by_own = spread(np.float32(0))
        mean, outer = load(out, node * chunks + chunk), load(by_sum, node * chunks + chunk)
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            gate, message = _edge(own, nodes, sources[edge], features, edge, weights, chunk)
            by_message = scale(strengths[edge], gate) * outer
            by_gate = by_message * (message - mean) * (one - gate)
            by_own = by_own + by_gate
            row = (3 * sources[edge] + 1) * chunks + chunk
            store(by_nodes, row, load(by_nodes, row) + by_gate)
            store(by_nodes, row + chunks, load(by_nodes, row + chunks) + by_message)
            for channel in range(channels):
                value = features[edge, np.uint64(channel)]
                store(partial, channel, load(partial, channel) + scale(value, by_gate))
                row = channels + channel
                store(partial, row, load(partial, row) + scale(value, by_message))
        store(by_nodes, 3 * node * chunks + chunk, by_own)
        if node % 256 == 255 or node == len(nodes) - 1:  # one float32 sum of millions would drift
            for row in range(2 * channels):
                place = row * chunks + chunk
                store(by_weights, place, load(by_weights, place) + load(partial, row))
                store(partial, row, spread(np.float32(0)))
