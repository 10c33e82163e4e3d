"""Random walks. The random numbers are those of `kernels.walks`, and so are the walks."""

import torch
from torch import Tensor

from pcloud.ops.device.lists import Adjacency, grouped
from pcloud.ops.visits import Visits

# SplitMix64's constants as int64, whose products wrap as unsigned ones do.
GOLDEN, FIRST_MIX, SECOND_MIX = (
    number - 2**64 for number in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
SIGN = -(2**63)


def walk(
    adjacency: Adjacency,
    rows: Tensor,
    shape: tuple[int, int],
    walkers: int,
    p_halt: float,
    steps: int,
    seed: int,
    side: int,
) -> Visits:
    """All walkers move in step. `rows` are the nodes' places in a padded batch of that `shape`."""
    starts, owners, columns = adjacency.pairs
    count = len(rows)
    choices = starts.diff()
    roots = adjacency.degrees().rsqrt()
    gains = (adjacency.weights * (roots * choices / (1 - p_halt))[owners] * roots[columns]).float()
    key = _scramble(_scramble(torch.tensor((seed - SIGN) % 2**64 + SIGN)) + torch.tensor(side + 1) * GOLDEN)
    state = _scramble(rows % shape[1] * GOLDEN + key)[:, None]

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
    starts, _, visited = grouped(rows[keys // count], rows[keys % count], shape[0] * shape[1])
    return Visits(starts.int(), visited.int(), by_step)


def _shifted(bits: Tensor, places: int) -> Tensor:
    """To the right, without carrying the sign along."""
    return (bits >> places) & (2 ** (64 - places) - 1)


def _scramble(state: Tensor) -> Tensor:
    state = (state ^ _shifted(state, 30)) * FIRST_MIX
    state = (state ^ _shifted(state, 27)) * SECOND_MIX
    return state ^ _shifted(state, 31)
