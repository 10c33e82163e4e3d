"""The GRF mask's error against walkers and nodes, and what its diagonal sees that message passing cannot."""

from argparse import ArgumentParser, Namespace
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import norm
from tqdm import tqdm

from pcloud import ops
from pcloud.errors import InputError
from pcloud.geometry import Topology
from pcloud.graphs.model import GpsNetwork, GpsSettings

from .graphs import as_graph
from .options import positive
from .tables import spread, table

F = 0.5 ** np.arange(5)  # as a GRF layer starts
NEIGHBOURS, WALKERS, NODES = 6, 8, 1000
CYCLE_WALKERS = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    walkers, nodes = [1, 4, 16, 64, 256, 1024], [100, 1000, 10_000, 100_000]
    parser.add_argument("--walkers", type=positive, nargs="+", default=walkers, help=f"on {NODES} nodes")
    parser.add_argument("--nodes", type=positive, nargs="+", default=nodes, help=f"with {WALKERS} walkers")


def exact_rows(graph: ops.Graph, count: int) -> scipy.sparse.csr_array:
    """The first rows of `Phi Phi^T`, by sparse products and without walks."""
    adjacency = graph.adjacency()
    roots = scipy.sparse.diags_array(adjacency.sum(1).clip(min=1e-30) ** -0.5)
    step = roots @ adjacency @ roots
    power, rows = scipy.sparse.eye_array(count, adjacency.shape[0], format="csr"), 0
    for weight in np.convolve(F, F):
        rows, power = rows + weight * power, power @ step
    return rows


def mask_errors(nodes: int, walkers: list[int], seed: int) -> list[float]:
    """Relative Frobenius errors on the k-NN graph of random points on a sphere, over 1,000 rows at most."""
    points = torch.randn(nodes, 3, generator=torch.Generator().manual_seed(seed))
    graph, count = ops.knn_graph(points / points.norm(dim=1, keepdim=True), NEIGHBOURS), min(nodes, NODES)
    exact = exact_rows(graph, count)
    factors = (ops.sample_walks(graph, number, seed=seed).factors(F) for number in walkers)
    return [float(norm(first[:count] @ second.T - exact) / norm(exact)) for first, second in factors]


def slope(sizes: list[int], errors: list[list[float]]) -> float:
    """Of the least-squares line through log mean error against log size."""
    return float(np.polyfit(np.log(sizes), np.log(np.mean(errors, 1)), 1)[0])


def passed_messages(network: nx.Graph, inputs: np.ndarray, seed: int) -> torch.Tensor:
    """Each node's output from a random GPS network without attention, given one number for each node."""
    torch.manual_seed(seed)
    model = GpsNetwork(1, 16, GpsSettings(depth=6, attention="none", encoding="none"))
    topology = Topology.from_edges(torch.tensor(list(network.to_directed().edges)).T, len(network), m=0)
    with torch.no_grad():
        return model(torch.tensor(inputs, dtype=torch.float32)[:, None], topology)


def views(network: nx.Graph, seed: int) -> dict[str, Any]:
    """What each method makes of a graph's nodes."""
    graph, count = as_graph(network), len(network)
    walks, exact = ops.sample_walks(graph, CYCLE_WALKERS, seed=seed), exact_rows(graph, count).diagonal()
    alike = torch.ones(1, 1, count, 1)
    attention = ops.grf_attention(alike, alike, torch.eye(count)[None, None], walks, F)[0, 0]
    return {
        "exact diagonal": exact,
        "estimated diagonal": walks.mask(F).diagonal(),
        "GRF attention to self": attention.diagonal().numpy(),
        "message passing": passed_messages(network, graph.adjacency().sum(1), seed).numpy(),
        "message passing, given the diagonal": passed_messages(network, exact, seed).numpy(),
    }


def cycle_against_triangles(seeds: list[int]) -> dict[str, dict[str, list[float]]]:
    """For each method and seed: the mean on either graph, and the largest difference at any node."""
    networks = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    pairs = [[views(network, seed) for network in networks] for seed in seeds]
    return {
        method: {
            "cycle": [float(cycle[method].mean()) for cycle, _ in pairs],
            "triangles": [float(triangles[method].mean()) for _, triangles in pairs],
            "difference": [float(abs(cycle[method] - triangles[method]).max()) for cycle, triangles in pairs],
        }
        for method in pairs[0][0]
    }


def run(options: Namespace) -> dict[str, Any]:
    seeds, walkers, nodes = options.seeds, options.walkers, options.nodes
    if min(len(set(walkers)), len(set(nodes))) < 2 or min(nodes) <= NEIGHBOURS:
        raise InputError(f"a slope needs two numbers of --walkers, and two of --nodes above {NEIGHBOURS}")
    by_walkers = np.transpose([mask_errors(NODES, walkers, seed) for seed in tqdm(seeds, "walkers")]).tolist()
    by_nodes = [[mask_errors(count, [WALKERS], seed)[0] for seed in seeds] for count in tqdm(nodes, "nodes")]
    return {
        "walkers": walkers,
        "error_by_walkers": by_walkers,
        "slope_walkers": slope(walkers, by_walkers),
        "nodes": nodes,
        "error_by_nodes": by_nodes,
        "slope_nodes": slope(nodes, by_nodes),
        "cycle_against_triangles": cycle_against_triangles(seeds),
    }


def describe(result: dict[str, Any]) -> str:
    parts = []
    for name, published in {"walkers": "-0.5", "nodes": "0"}.items():
        header = [name, *(f"{size:,}" for size in result[name]), "slope", "published"]
        errors = [spread(values) for values in result[f"error_by_{name}"]]
        parts.append(table(header, [["error", *errors, f"{result[f'slope_{name}']:.3f}", published]]))
    rows = [
        [method, spread(found["cycle"]), spread(found["triangles"]), f"{max(found['difference']):.2g}"]
        for method, found in result["cycle_against_triangles"].items()
    ]
    parts.append(table(["", "one 6-cycle", "two triangles", "largest difference"], rows))
    return "\n\n".join(parts)
