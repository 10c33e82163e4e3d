"""The two passes that k-MIP, GRF and hop windows share off the CPU: scores of pairs, and sums over them."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag

from pcloud.ops.kernels import gpu
from pcloud.ops.operators import differentiable, is_traced, last_derivative, operator


class Pairs(NamedTuple):
    """Row i is paired with `columns[starts[i] : starts[i + 1]]`, in every head.

    On CUDA a pass stores one number for a pair. Elsewhere it is plain torch, which is the kernels' twin.
    """

    starts: Int[Tensor, " rows+1"]
    owners: Int[Tensor, " pairs"]
    columns: Int[Tensor, " pairs"]

    @staticmethod
    def of(starts: Tensor, columns: Tensor) -> "Pairs":
        """From compressed rows."""
        starts = starts.long()
        return Pairs(
            starts, torch.repeat_interleave(starts.diff(), output_size=columns.shape[0]), columns.long()
        )

    def dots(
        self, q: Float[Tensor, "heads rows width"], k: Float[Tensor, "heads columns width"]
    ) -> Float[Tensor, "heads pairs"]:
        """`q_i . k_j` for each pair."""
        return _dots(q, k, *self) if gpu.serves(q) else (q[:, self.owners] * k[:, self.columns]).sum(-1)

    def sums(
        self, weights: Float[Tensor, "heads pairs"], v: Float[Tensor, "heads columns channels"]
    ) -> Float[Tensor, "heads rows channels"]:
        """`sum_j w_ij v_j` for each row."""
        if gpu.serves(v):
            return _sums(weights, v, *self)
        if is_traced():
            zeros = v.new_zeros(v.shape[0], self.starts.shape[0] - 1, v.shape[2])
            return zeros.index_add(1, self.owners, weights[..., None] * v[:, self.columns])
        # An embedding bag sums its rows without first gathering a value for every pair.
        return torch.stack(
            [
                embedding_bag(self.columns, head, self.starts[:-1], mode="sum", per_sample_weights=own)
                for head, own in zip(v, weights, strict=True)
            ]
        )

    def totals(self, weights: Float[Tensor, "heads pairs"], columns: int) -> Float[Tensor, "heads rows 1"]:
        """`sum_j w_ij` for each row, where j is below `columns`."""
        return self.sums(weights, weights.new_ones(weights.shape[0], columns, 1))


@operator(lambda q, k, starts, owners, columns: q.new_empty(q.shape[0], columns.shape[0]), anywhere=True)
def _pair_dots(q: Tensor, k: Tensor, starts: Tensor, owners: Tensor, columns: Tensor) -> Tensor:
    from pcloud.ops.kernels.gpu.pairs import dots

    return dots(q, k, owners, columns)


@operator(
    lambda weights, v, starts, *_: v.new_empty(v.shape[0], starts.shape[0] - 1, v.shape[2]), anywhere=True
)
def _pair_sums(weights: Tensor, v: Tensor, starts: Tensor, owners: Tensor, columns: Tensor) -> Tensor:
    from pcloud.ops.kernels.gpu.pairs import gather

    return gather(weights, v, starts, columns)


@operator(
    lambda weights, v, owners, columns, count: v.new_empty(v.shape[0], count, v.shape[2]), anywhere=True
)
def _pair_scatter(weights: Tensor, v: Tensor, owners: Tensor, columns: Tensor, count: int) -> Tensor:
    from pcloud.ops.kernels.gpu.pairs import scatter

    return scatter(weights, v, owners, columns, count)


def _dots_backward(gradient: Tensor, q: Tensor, k: Tensor, *pairs: Tensor) -> tuple[Tensor, Tensor]:
    return _sums(gradient, k, *pairs), _scatter(gradient, q, *pairs[1:], k.shape[1])


def _sums_backward(gradient: Tensor, weights: Tensor, v: Tensor, *pairs: Tensor) -> tuple[Tensor, Tensor]:
    return _dots(gradient, v, *pairs), _scatter(weights, gradient, *pairs[1:], v.shape[1])


_scatter = last_derivative(_pair_scatter)
_dots = differentiable(_pair_dots, lambda *known: known[:-1], _dots_backward)
_sums = differentiable(_pair_sums, lambda *known: known[:-1], _sums_backward)
