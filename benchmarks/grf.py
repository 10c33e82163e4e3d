"""GRF-masked attention, walks included, against the outer-product form in torch."""

import warnings
from collections.abc import Callable

import torch
from timing import arguments, race, surface
from torch import Tensor
from torch.nn.functional import pad

from pcloud import ops

RIVAL = "outer products in torch, walks given"


def outer_products(q: Tensor, k: Tensor, v: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The published form: every key's m x d product with its value goes through both sparse factors."""
    products = (k[:, :, None] * pad(v, (0, 1), value=1.0)[:, None]).flatten(1)
    mixed = q[:, None] @ (first @ (second @ products)).view(*q.shape, -1)
    return mixed[:, 0, :-1] / mixed[:, 0, -1:].clamp(min=1e-20)


def unmasked(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Linear attention over all the points."""
    return q @ (k.T @ v) / (q @ k.sum(0))[:, None].clamp(min=1e-20)


def main() -> None:
    parser = arguments(__doc__, rounds=7)
    parser.add_argument("--points", type=int, default=32768)
    parser.add_argument("-k", type=int, default=6, help="neighbours in the graph")
    parser.add_argument("--features", type=int, default=16)
    parser.add_argument("--width", type=int, default=64)
    options = parser.parse_args()
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "Sparse")

    graph, f = ops.knn_graph(torch.from_numpy(surface(options.points)), options.k), 0.5 ** torch.arange(5.0)
    q, k = torch.randn(2, options.points, options.features).relu()
    v, walks = torch.randn(options.points, options.width), ops.sample_walks(graph)
    heads, (first, second) = [part[None, None] for part in (q, k, v)], walks.factors(f)
    factors = [
        torch.sparse_csr_tensor(part.indptr, part.indices, part.data, part.shape, dtype=torch.float32)
        for part in (first, second.T.tocsr())
    ]
    rivals = {
        "pcloud, walks included": lambda: ops.grf_attention(*heads, ops.sample_walks(graph), f),
        "pcloud, walks given": lambda: ops.grf_attention(*heads, walks, f),
        RIVAL: lambda: outer_products(q, k, v, *factors),
        "unmasked linear attention": lambda: unmasked(q, k, v),
    }
    torch.testing.assert_close(
        rivals["pcloud, walks included"]()[0, 0], rivals[RIVAL](), atol=1e-4, rtol=1e-4
    )
    sizes = f"{options.points:,} points, k = {options.k}, m = {options.features}, d = {options.width}"
    race(f"{sizes}, {walks.mask(f).nnz / options.points:.1f} entries a row", rivals, RIVAL, options.rounds)

    def with_walks(count: int) -> Callable[[], Tensor]:
        graph = ops.knn_graph(torch.from_numpy(surface(count)), options.k)
        parts = [
            torch.rand(1, 1, count, width) for width in (options.features, options.features, options.width)
        ]
        return lambda: ops.grf_attention(*parts, ops.sample_walks(graph), f)

    growth = {f"{count:,} points": with_walks(count) for count in (10 * options.points, options.points)}
    race("Ten times the points, walks included", growth, next(iter(growth)), options.rounds)


if __name__ == "__main__":
    main()
