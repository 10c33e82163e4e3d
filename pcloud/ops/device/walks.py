"""Random walks and their mask. The random numbers are those of `kernels.walks`, and so are the walks."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.ops.device.lists import Adjacency, entries_of, grouped
from pcloud.ops.pairs import Pairs

# SplitMix64's constants as int64, whose products wrap as unsigned ones do.
GOLDEN, FIRST_MIX, SECOND_MIX = (
    number - 2**64 for number in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
SIGN = -(2**63)


class Loads(NamedTuple):
    """One set of walks: what those from each row leave on each hub at each step. Rows ascend."""

    rows: Int[Tensor, " entries"]
    hubs: Int[Tensor, " entries"]
    by_step: Float[Tensor, "steps entries"]

    def phi(self, f: Float[Tensor, "*heads steps"]) -> Float[Tensor, "*heads entries"]:
        """Each entry's value."""
        return (f[..., None] * self.by_step).sum(-2)


def walk(
    adjacency: Adjacency,
    rows: Tensor,
    size: int,
    walkers: int,
    p_halt: float,
    steps: int,
    seed: int,
    side: int,
) -> Loads:
    """All walkers move in step. `rows` are the nodes' places in a batch that is padded to `size` each."""
    starts, owners, columns = adjacency.pairs
    count = len(rows)
    choices = starts.diff()
    roots = adjacency.degrees().rsqrt()
    gains = (adjacency.weights * (roots * choices / (1 - p_halt))[owners] * roots[columns]).float()
    key = _scramble(_scramble(torch.tensor((seed - SIGN) % 2**64 + SIGN)) + torch.tensor(side + 1) * GOLDEN)
    state = _scramble(rows % size * GOLDEN + key)[:, None]

    nodes, numbers = (torch.arange(length, device=rows.device) for length in (count, walkers))
    alive = (walkers * (choices > 0))[:, None]
    places = nodes[:, None].expand(count, walkers)
    carried = gains.new_full(places.shape, 1 / walkers)
    hubs = [places]
    loads = [gains.new_ones(places.shape) * (numbers == 0)]
    for _ in range(steps if len(columns) else 0):
        stays = (_scramble(state + (numbers + 1) * GOLDEN) ^ SIGN) >= int(p_halt * 2.0**64) + SIGN
        state = state + alive * GOLDEN
        alive = (stays & (numbers < alive)).sum(1, True)
        turns = _shifted(_scramble(state + (numbers + 1) * GOLDEN), 32) * choices[places] >> 32
        state = state + alive * GOLDEN
        edges = (starts[places] + turns).clamp(max=len(columns) - 1)
        places = columns[edges]
        carried = (carried * gains[edges]).masked_fill(numbers >= alive, 0)
        hubs.append(places)
        loads.append(carried)

    step, node, walker = (left := torch.stack(loads)).nonzero().unbind(1)
    keys, entries = (node * count + torch.stack(hubs)[step, node, walker]).unique(return_inverse=True)
    by_step = left.new_zeros(steps + 1, len(keys))
    by_step.index_put_((step, entries), left[step, node, walker], accumulate=True)
    return Loads(rows[keys // count], rows[keys % count], by_step)


class Product:
    """Where the mask has entries: for two rows, wherever their walks share a hub."""

    def __init__(self, queries: Loads, keys: Loads, count: int) -> None:
        self.queries = queries
        self.keys = keys
        visitors = grouped(*keys.hubs.sort(stable=True), count)
        self._ours, theirs = entries_of(visitors, queries.hubs)
        self._theirs = visitors.columns[theirs]
        met = queries.rows[self._ours] * count + keys.rows[self._theirs]
        met, self._entries = met.unique(return_inverse=True)
        self._pairs = grouped(met // count, met % count, count)

    def pairs(self, device: torch.device) -> tuple[Pairs, slice, slice]:
        """As `Pattern.pairs`. The rows are in their own order here."""
        return Pairs(*(part.to(device) for part in self._pairs)), slice(None), slice(None)

    def values(self, of_queries: Tensor, of_keys: Tensor) -> Float[Tensor, "heads entries"]:
        """The mask for each row of `Walks.coefficients(f)`, with a gradient."""
        terms = self.queries.phi(of_queries)[:, self._ours] * self.keys.phi(of_keys)[:, self._theirs]
        return terms.new_zeros(len(terms), len(self._pairs.columns)).index_add(1, self._entries, terms)


def _shifted(bits: Tensor, places: int) -> Tensor:
    """To the right, without carrying the sign along."""
    return (bits >> places) & (2 ** (64 - places) - 1)


def _scramble(state: Tensor) -> Tensor:
    state = (state ^ _shifted(state, 30)) * FIRST_MIX
    state = (state ^ _shifted(state, 27)) * SECOND_MIX
    return state ^ _shifted(state, 31)
