"""`kmip_attention` against torch's fused attention and, with --sweep, against two exact searches.

pcloud's times include the softmax and the sum of values; FAISS and PyKeOps only search. Queries,
keys and values have one width, which torch's fused kernel needs on a CPU.
"""

import platform
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import faiss
import torch
from matplotlib.figure import Figure
from timing import arguments, race
from torch import Tensor
from torch.nn.functional import layer_norm, normalize, pad, scaled_dot_product_attention

from pcloud import ops

WIDTH, TOP_K = 10, 10
SIZES = [1000, 4096, 16_384, 32_768, 65_536, 262_144, 1_000_000]
OURS, FUSED = "pcloud k-MIP attention", "torch fused attention"

Rival = Callable[[Tensor, Tensor, Tensor], object]  # of (1, 1, N, d) queries, keys and values
Source = Callable[[int], tuple[Tensor, Tensor]]  # so many (N, d) queries and keys
Times = dict[str, dict[int, float]]  # seconds by rival and size

ATTENTIONS = {OURS: partial(ops.kmip_attention, top_k=TOP_K), FUSED: scaled_dot_product_attention}


def fused_and_padded(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Fused attention with zeros up to a width of 16, at which torch's kernel can be faster."""
    wide = (pad(part, (0, 16 - WIDTH)) for part in (q, k, v))
    return scaled_dot_product_attention(*wide, scale=WIDTH**-0.5)[..., :WIDTH]


def headline(count: int, rounds: int) -> None:
    """Print how many times as fast as fused attention the forward pass is, and both passes."""
    inputs = [torch.randn(1, 1, count, WIDTH, requires_grad=True) for _ in range(3)]
    gradient = torch.randn(1, 1, count, WIDTH)
    check_exact(*inputs[:2])

    def both_passes(attend: Rival) -> object:
        return torch.autograd.grad(attend(*inputs), inputs, gradient)

    title = f"{count:,} Gaussian points, width {WIDTH}, k = {TOP_K}, float32"
    rivals = {**ATTENTIONS, "the same, padded to width 16": fused_and_padded}
    with torch.no_grad():
        forward = {name: partial(attend, *inputs) for name, attend in rivals.items()}
        race(f"Forward, {title}", forward, FUSED, rounds)
    both = {name: partial(both_passes, attend) for name, attend in rivals.items()}
    race(f"Forward and backward, {title}", both, FUSED, rounds)


@torch.no_grad()
def wide(count: int, width: int, rounds: int) -> None:
    """The forward pass with layer-normed keys, which no bound can prune."""
    q, k, v = torch.randn(3, 1, 1, count, width)
    k = layer_norm(k, [width])
    check_exact(q, k)
    rivals = {name: partial(attend, q, k, v) for name, attend in ATTENTIONS.items()}
    race(f"Forward, {count:,} layer-normed keys, width {width}, k = {TOP_K}, float32", rivals, FUSED, rounds)


@torch.no_grad()
def check_exact(q: Tensor, k: Tensor) -> None:
    """Compare the keys found for a sample of queries with all of their scores in float64."""
    # What is pruned for one query depends on those beside it, so whole neighbourhoods are searched.
    directions = normalize(q[0, 0])
    near = (directions[:: 1 + len(directions) // 8] @ directions.T).topk(min(1024, len(directions))).indices
    q = q[:, :, near.unique()]
    sample = slice(None, None, max(1, q.shape[2] // 256))
    found, keys = ops.top_keys(q, k, TOP_K).indices[0, 0, sample], k[0, 0].double()
    rounding = q.shape[3] * torch.finfo(q.dtype).eps * keys.norm(dim=1).max()
    for query, indices in zip(q[0, 0, sample].double(), found, strict=True):
        scores = keys @ query
        shortfall = (scores.topk(TOP_K).values - scores[indices]).abs().max()
        if len(indices.unique()) < TOP_K or shortfall > rounding * query.norm():
            raise SystemExit(f"the search missed one of the best of {len(keys):,} keys")


def with_faiss(q: Tensor, k: Tensor, v: Tensor) -> object:
    index = faiss.IndexFlatIP(k.shape[3])
    index.add(k[0, 0].numpy())
    return index.search(q[0, 0].numpy(), TOP_K)


def optional_rivals() -> dict[str, Rival]:
    """PyKeOps, where it is installed. It compiles its kernel at the first call."""
    try:
        from pykeops.torch import LazyTensor
    except ImportError as error:
        print(f"PyKeOps is left out: {error}")
        return {}

    def with_keops(q: Tensor, k: Tensor, v: Tensor) -> object:
        return (LazyTensor(-q[0, 0, :, None]) | LazyTensor(k[0, 0, None])).argKmin(TOP_K, dim=1)

    return {"PyKeOps argKmin": with_keops}


def sources(data: Path | None) -> dict[str, Source]:
    """The kinds of keys. Equal norms are the hard case, since no key is too short to matter."""
    kinds: dict[str, Source] = {
        "Gaussian": lambda count: (torch.randn(count, WIDTH), torch.randn(count, WIDTH)),
        "Equal-norm": lambda count: (torch.randn(count, WIDTH), normalize(torch.randn(count, WIDTH))),
    }
    if data is not None:
        from trained_keys import trained_queries_and_keys

        kinds["Trained"] = lambda count: trained_queries_and_keys(count, data)
    return kinds


def seconds(call: Callable[[], object], rounds: int) -> float:
    """The median time of `rounds` calls, or of fewer if they take over a second together."""
    time.sleep(0.1)  # the last rival's threads stop spinning
    times: list[float] = []
    while len(times) < rounds and sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def sweep(title: str, source: Source, rivals: dict[str, Rival], sizes: list[int], cap: float) -> Times:
    """Time and print each rival, until quadratic growth says that its next call would pass `cap`."""
    times: Times = {name: {} for name in rivals}
    for count in sizes:
        q, k = (part[None, None].contiguous() for part in source(count))
        v = torch.randn_like(k)
        check_exact(q, k)
        if count == sizes[0]:
            for rival in rivals.values():
                rival(q, k, v)
            print(f"\n{title} keys, width {k.shape[3]}, ms\n\n| points | {' | '.join(rivals)} |")
            print("|---" * (len(rivals) + 1) + "|")
        for name, rival in rivals.items():
            last = max(times[name], default=0)
            if name == OURS or not last or times[name][last] * (count / last) ** 2 <= cap:
                times[name][count] = seconds(partial(rival, q, k, v), rounds=9)
        cells = [f"{1000 * row[count]:,.1f}" if count in row else "" for row in times.values()]
        print(f"| {count:,} | {' | '.join(cells)} |", flush=True)
    return times


def draw(panels: dict[str, Times], path: Path) -> None:
    """One panel for each kind of keys, with time against size on logarithmic axes."""
    figure = Figure(figsize=(max(9, 3.6 * len(panels)), 4), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, times) in zip(row, panels.items(), strict=True):
        for (name, line), marker in zip(times.items(), "os^D", strict=False):
            style = {"marker": marker, "markersize": 4, "linewidth": 2.5 if name == OURS else 1.2}
            axes.loglog(list(line), list(line.values()), label=name, **style)
        axes.set(title=f"{title} keys", xlabel="points")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel("seconds")
    figure.suptitle(
        f"One head, k = {TOP_K}, float32 ({platform.machine()}, {torch.get_num_threads()} threads)"
    )
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"\nDrew {path}")


def main() -> None:
    parser = arguments(__doc__, rounds=3)
    parser.add_argument("--points", type=int, default=32768, help="the size of the races")
    parser.add_argument("--widths", type=int, nargs="*", default=[32, 64, 128], help="of layer-normed keys")
    parser.add_argument("--sweep", action="store_true", help="also time every size and draw the picture")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--cap", type=float, default=15, help="seconds that one call of a peer may take")
    parser.add_argument("--data", type=Path, help="the data root, for the panel of trained keys")
    parser.add_argument("--picture", type=Path, default=Path(__file__).parents[1] / "docs/images/kmip.png")
    options = parser.parse_args()
    torch.manual_seed(0)
    kinds = sources(options.data)
    headline(options.points, options.rounds)
    for width in options.widths:
        wide(options.points, width, options.rounds)
    if options.sweep:
        rivals, sizes = (
            {**ATTENTIONS, "FAISS IndexFlatIP": with_faiss, **optional_rivals()},
            sorted(options.sizes),
        )
        panels = {title: sweep(title, source, rivals, sizes, options.cap) for title, source in kinds.items()}
        draw(panels, options.picture)


if __name__ == "__main__":
    main()
