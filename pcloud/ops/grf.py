"""Linear attention under a mask of graph random features (arXiv 2410.03462)."""

from collections.abc import Sequence

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud.errors import InputError
from pcloud.ops.grf_host import FLOOR, attend_fused
from pcloud.ops.operators import is_traced
from pcloud.ops.top_keys import check_heads, working_precision
from pcloud.ops.walks import NEGATIVE, SampledWalks, Walks


def grf_attention(
    q: Float[Tensor, "batch heads nodes features"],
    k: Float[Tensor, "batch heads nodes features"],
    v: Float[Tensor, "batch heads nodes channels"],
    walks: Walks,
    f: Float[Tensor, "*heads steps"] | Sequence[float],
) -> Float[Tensor, "batch heads nodes channels"]:
    """`sum_j M_ij (q_i . k_j) v_j / sum_j M_ij (q_i . k_j)`, where M is `walks.mask(f)`.

    `q`, `k` and `f` are not negative. `f` is (max_length + 1,), or (H, max_length + 1) for one per head,
    and gets a gradient. The walks of a single graph serve every item of the batch.

    Sums are in float32 or float64, under autocast too; the result has the type of `v`. A query whose
    denominator is zero gets zero and passes no gradient. So does padding, which may hold anything.
    Time and memory are linear in the walks' steps, at hubs too. There are no second derivatives.

    Raises:
        InputError: the shapes do not fit each other or the walks, or, on a CPU, an input is negative.
    """
    _check(q, k, v, walks)
    assert isinstance(walks, SampledWalks)
    precision = working_precision(q, k, v)
    batch, heads = q.shape[:2]
    f = torch.as_tensor(f, dtype=precision, device=q.device)
    if f.ndim == 2 and f.shape[0] not in (1, heads):
        raise InputError(f"f has {len(f)} rows, but there are {heads} heads")
    with torch.autocast(q.device.type, enabled=False):
        ours, theirs = walks.coefficients(f)
        queries, keys, values = (part.to(precision) for part in (q, k, v))
        if walks.lengths.shape[0] == 1:  # the batch becomes more heads
            queries, keys, values = (part.flatten(0, 1)[None] for part in (queries, keys, values))
            ours, theirs = (rows if rows.shape[0] == 1 else rows.repeat(batch, 1) for rows in (ours, theirs))
        if q.is_cpu and walks.rows.is_cpu:
            mixed = attend_fused(queries, keys, values, ours, theirs, walks.operands())
        else:
            mixed = attend_by_gathering(queries, keys, values, ours, theirs, walks)
        return mixed.reshape(v.shape).to(v.dtype)


def _check(q: Tensor, k: Tensor, v: Tensor, walks: Walks) -> None:
    for name, part in {"q": q, "k": k, "v": v}.items():
        check_heads(name, part)
    if q.shape != k.shape or v.shape[:3] != k.shape[:3] or 0 in (q.numel(), v.numel()):
        shapes = f"q {tuple(q.shape)}, k {tuple(k.shape)} and v {tuple(v.shape)}"
        raise InputError(f"{shapes} must agree in all but the width of v, and not be empty")
    if not q.device == k.device == v.device:
        raise InputError(f"q, k and v must be on one device, not {q.device}, {k.device} and {v.device}")
    if not isinstance(walks, SampledWalks):
        raise InputError(f"walks must come from sample_walks, not {type(walks).__name__}")
    graphs = walks.lengths.shape[0]
    if q.shape[2] != walks.extent.shape[-2] or (graphs != 1 and graphs != q.shape[0]):
        raise InputError(f"the walks are of {walks.shape} nodes, which does not fit q {tuple(q.shape)}")
    for name, part in {"q": q.detach(), "k": k.detach()}.items():
        if (
            part.is_cpu and not is_traced() and not part.amin() >= NEGATIVE
        ):  # other devices are not made to wait
            real = torch.arange(q.shape[2]) < torch.tensor(walks.counts)[:, None, None]
            if ((part < NEGATIVE).any(-1) & real).any():
                raise InputError(f"{name} must hold features that are not negative, such as {name}.relu()")


def attend_by_gathering(
    q: Tensor, k: Tensor, v: Tensor, of_queries: Tensor, of_keys: Tensor, walks: SampledWalks
) -> Tensor:
    """`grf_attention` of checked tensors and `walks.coefficients(f)` on any device."""
    parts = (rearrange(part, "b h n d -> h (b n) d") for part in (q, k, pad(v, (0, 1), value=1.0)))
    sums = walks.product(q.device).sums((walks.queries.phi(of_queries), walks.keys.phi(of_keys)), *parts)
    totals = sums[..., -1:]
    mixed = (sums[..., :-1] / totals.clamp(min=FLOOR)).masked_fill(totals <= FLOOR, 0)
    return rearrange(mixed, "h (b n) d -> b h n d", b=q.shape[0])
