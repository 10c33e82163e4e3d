"""Smooth fields from particles, through a sparse grid, as in the material point method."""

from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.ops.kernels import grid as kernel
from pcloud.ops.kernels.grid import AXIS_BITS
from pcloud.ops.kernels.memory import empty
from pcloud.ops.kernels.rows import as_rows
from pcloud.ops.kernels.threads import spans, thread_map

RIM = 2 ** (AXIS_BITS - 1) - 2  # in cells: what lies farther out is taken to lie there
STEPS = torch.cartesian_prod(*[torch.arange(-1, 2)] * 3)  # from a cell to its nodes
STRIDES = 1 << AXIS_BITS * torch.arange(2, -1, -1)
AROUND = STEPS @ STRIDES
SPAN = 4096  # the fewest particles that are worth a thread


class PlainGrid:
    """The nodes at whole-numbered places that lie around some particles, in torch and on any device.

    Gradients reach the values and the places. Particles of different `scenes` share no node.
    """

    def __init__(self, places: Float[Tensor, "n 3"], scenes: Int[Tensor, " n"]) -> None:
        places = places.clamp(-RIM, RIM)
        cells = places.detach().round()
        keys = ((cells.long() + 2 ** (AXIS_BITS - 1)) * STRIDES.to(scenes)).sum(1) + (scenes << 3 * AXIS_BITS)
        distinct, self._nodes = (keys[:, None] + AROUND.to(keys)).unique(return_inverse=True)
        self.count = len(distinct)
        self._arms = (cells - places)[:, None] + STEPS.to(places)
        splines = torch.where(STEPS.to(keys) == 0, 0.75 - self._arms**2, 0.5 * (1.5 - self._arms.abs()) ** 2)
        self._weights = splines[..., :1] * splines[..., 1:2] * splines[..., 2:]

    def scatter(self, values: Float[Tensor, "n channels"]) -> Float[Tensor, "nodes channels"]:
        """Share each particle's values among its 27 nodes, by quadratic B-splines."""
        shares = (self._weights * values[:, None]).flatten(0, 1)
        return values.new_zeros(self.count, values.shape[1]).index_add(0, self._nodes.flatten(), shares)

    def interpolate(self, nodes: Float[Tensor, "nodes channels"]) -> Float[Tensor, "n channels"]:
        """The field at each particle."""
        return (self._weights * nodes[self._nodes]).sum(1)

    def gather(
        self, nodes: Float[Tensor, "nodes channels"], headings: Float[Tensor, " n"]
    ) -> Float[Tensor, "n 4 channels"]:
        """The same, and its least-squares slopes per cell: along each one's heading, to its left, and up."""
        x, y, z = self._arms.unbind(2)
        cosines, sines = headings.cos()[:, None], headings.sin()[:, None]
        arms = torch.stack([cosines * x + sines * y, cosines * y - sines * x, z], 2)
        return torch.cat([self._weights, 4 * self._weights * arms], 2).mT @ nodes[self._nodes]


class HostGrid:
    """The same in Numba. Its nodes come in another order."""

    def __init__(self, places: Float[Tensor, "n 3"], scenes: Int[Tensor, " n"]) -> None:
        self._places = places.clamp(-RIM, RIM).contiguous()
        self._stencil, self.count = kernel.locate(
            self._places.detach().numpy(), scenes.contiguous().numpy(), AROUND.numpy()
        )

    def scatter(self, values: Float[Tensor, "n channels"]) -> Float[Tensor, "nodes channels"]:
        """See `PlainGrid`."""
        return _Scatter.apply(self._places, values[:, None].contiguous(), self._stencil, self.count)

    def interpolate(self, nodes: Float[Tensor, "nodes channels"]) -> Float[Tensor, "n channels"]:
        """See `PlainGrid`."""
        return _Gather.apply(self._places, nodes.contiguous(), None, self._stencil)[:, 0]

    def gather(
        self, nodes: Float[Tensor, "nodes channels"], headings: Float[Tensor, " n"]
    ) -> Float[Tensor, "n 4 channels"]:
        """See `PlainGrid`."""
        return _Gather.apply(self._places, nodes.contiguous(), headings, self._stencil)


Grid = PlainGrid | HostGrid


def grid_around(places: Float[Tensor, "n 3"], scenes: Int[Tensor, " n"]) -> Grid:
    """The grid that suits the device. `places` are finite, and in cells."""
    return (HostGrid if places.is_cpu else PlainGrid)(places, scenes)


class _Transfer:
    """The kernels, for one set of particles. Without headings, these have a value each and no slopes."""

    def __init__(self, places: Tensor, stencil: kernel.Stencil, headings: Tensor | None = None) -> None:
        self._places = places.detach()
        self._stencil = stencil
        self._terms = 1 if headings is None else 4
        angles = self._places.new_empty(0) if headings is None else headings.detach()
        self._turns = torch.stack([angles.cos(), angles.sin()], 1).numpy()

    def scatter(self, rows: Tensor, count: int) -> Tensor:
        """Many particles go in two halves, whatever the threads, so that sums keep their order."""
        ends = (0, len(rows) // 2, len(rows)) if len(rows) >= 2 * SPAN else (0, len(rows))
        nodes = rows.new_zeros(len(ends) - 1, count, rows.shape[2])
        work = [(*self._arguments(rows, own), *span) for own, span in zip(nodes, pairwise(ends), strict=True)]
        thread_map(lambda arguments: kernel.scatter(*arguments), work)
        return nodes.sum(0)

    def gather(self, nodes: Tensor) -> Tensor:
        rows = empty(nodes, len(self._places), self._terms, nodes.shape[1])
        arguments = self._arguments(rows, nodes)
        thread_map(lambda span: kernel.gather(*arguments, span.start, span.stop), spans(len(rows), SPAN))
        return rows

    def by_places(self, rows: Tensor, nodes: Tensor) -> Tensor:
        out = torch.empty_like(self._places)
        kernel.by_places(*self._arguments(rows, nodes), out.numpy())
        return out

    def _arguments(self, rows: Tensor, nodes: Tensor) -> tuple[Any, ...]:
        ours, theirs = (as_rows(part.detach().contiguous().numpy()) for part in (rows, nodes))
        return self._places.numpy(), self._stencil, ours, self._turns, theirs


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, places: Tensor, rows: Tensor, stencil: kernel.Stencil, count: int) -> Tensor:
        context.save_for_backward(rows)
        context.transfer = _Transfer(places, stencil)
        return context.transfer.scatter(rows, count)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows,) = context.saved_tensors
        by_places = context.transfer.by_places(rows, gradient) if context.needs_input_grad[0] else None
        return by_places, context.transfer.gather(gradient), None, None


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, places: Tensor, nodes: Tensor, headings: Tensor | None, stencil: kernel.Stencil
    ) -> Tensor:
        context.save_for_backward(nodes)
        context.transfer = _Transfer(places, stencil, headings)
        return context.transfer.gather(nodes)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (nodes,) = context.saved_tensors
        transfer, gradient = context.transfer, gradient.contiguous()
        by_places = transfer.by_places(gradient, nodes) if context.needs_input_grad[0] else None
        by_headings = None
        if context.needs_input_grad[2]:
            rows = transfer.gather(nodes)
            by_headings = (gradient[:, 1] * rows[:, 2] - gradient[:, 2] * rows[:, 1]).sum(1)
        return by_places, transfer.scatter(gradient, len(nodes)), by_headings, None
