"""How the time of GRF attention and of the spectrum grows with a hub, from 10,000 edges to 100,000."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from timing import arguments, surface

from pcloud import ops

SIZES = (10_000, 100_000)


def with_virtual_node(
    sources: torch.Tensor, targets: torch.Tensor, count: int, share: float = 1
) -> ops.Graph:
    nodes = torch.arange(int(share * count))
    edges = torch.stack([torch.cat([sources, nodes]), torch.cat([targets, 0 * nodes + count])])
    return ops.Graph.from_edges(edges, count + 1)


def coincident(count: int) -> ops.Graph:
    points = torch.as_tensor(surface(count))
    points[: count // 5] = points[0]
    return ops.knn_graph(points, 10)


def plain(count: int) -> ops.Graph:
    return ops.knn_graph(torch.as_tensor(surface(count)), 10)


GRAPHS: dict[str, Callable[[int], ops.Graph]] = {
    "a star": lambda count: with_virtual_node(torch.arange(0), torch.arange(0), count),
    "a ring and a virtual node": lambda count: with_virtual_node(
        torch.arange(count), torch.arange(count).roll(1), count
    ),
    "a random graph of degree 6, in pieces, and a virtual node": lambda count: with_virtual_node(
        *torch.randint(count, (2, 3 * count)), count
    ),
    "a random graph of degree 20 and a virtual node": lambda count: with_virtual_node(
        *torch.randint(count, (2, 10 * count)), count
    ),
    "a surface and a virtual node": lambda count: with_virtual_node(*plain(count).links()[:2], count),
    "a surface and a hub on half of it": lambda count: with_virtual_node(
        *plain(count).links()[:2], count, 0.5
    ),
    "a surface with a fifth of its points at one place": coincident,
    "a surface without a hub": plain,
}


def attend(graph: ops.Graph, heads: torch.Tensor) -> None:
    ops.grf_attention(*heads, ops.sample_walks(graph), 0.5 ** torch.arange(5))


def seconds(call: Callable[[], object], rounds: int) -> float:
    """The median, of fewer rounds if they are slow."""
    times: list[float] = []
    while len(times) < rounds and sum(times) < 4:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    rounds = arguments(__doc__, rounds=5).parse_args().rounds
    torch.manual_seed(0)
    print("| graph | GRF, ms | growth | spectrum, ms | growth |\n|---|---|---|---|---|")
    for title, make in GRAPHS.items():
        times = []
        for graph in map(make, (1000, *SIZES)):  # the first compiles the kernels
            heads = torch.rand(3, 1, 1, *graph.shape, 16)
            calls = partial(attend, graph, heads), partial(ops.spectral_coordinates, graph, 10)
            times.append([seconds(call, rounds) for call in calls])
        cells = [
            f"{1000 * large:,.0f} | {large / small:.0f}" for small, large in zip(*times[1:], strict=True)
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
