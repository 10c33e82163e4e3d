"""Passes over the (row, column) pairs of sparse attention. Tensors are contiguous, with heads first."""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = 2048  # numbers that one program holds


@triton.jit
def dots_kernel(
    out: tl.tensor, left: tl.tensor, right: tl.tensor, owners: tl.tensor, columns: tl.tensor,
    pairs: int, left_rows: int, right_rows: int, width: int, BLOCK: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    head = tl.program_id(1).to(tl.int64)
    lanes = tl.arange(0, WIDTH)[None, :]
    pair = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real = pair < pairs
    row = head * left_rows + tl.load(owners + pair, real, 0)
    column = head * right_rows + tl.load(columns + pair, real, 0)
    inside = real[:, None] & (lanes < width)
    ours = tl.load(left + row[:, None] * width + lanes, inside, 0.0)
    theirs = tl.load(right + column[:, None] * width + lanes, inside, 0.0)
    tl.store(out + head * pairs + pair, tl.sum(ours * theirs, 1), real)


@triton.jit
def gather_kernel(
    out: tl.tensor, weights: tl.tensor, values: tl.tensor, starts: tl.tensor, columns: tl.tensor,
    pairs: int, rows: int, value_rows: int, width: int, BLOCK: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    head = tl.program_id(1).to(tl.int64)
    lanes = tl.arange(0, WIDTH)[None, :]
    row = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    pair = tl.load(starts + row, row < rows, 0)
    stop = tl.load(starts + row + 1, row < rows, 0)
    sums = tl.zeros((BLOCK, WIDTH), out.dtype.element_ty)
    left = tl.max(stop - pair, 0)
    while left > 0:
        real = pair < stop
        column = head * value_rows + tl.load(columns + pair, real, 0)
        value = tl.load(values + column[:, None] * width + lanes, real[:, None] & (lanes < width), 0.0)
        sums += tl.load(weights + head * pairs + pair, real, 0.0)[:, None] * value
        pair += 1
        left -= 1
    tl.store(
        out + (head * rows + row)[:, None] * width + lanes, sums, (row < rows)[:, None] & (lanes < width)
    )


@triton.jit
def scatter_kernel(
    out: tl.tensor, weights: tl.tensor, values: tl.tensor, owners: tl.tensor, columns: tl.tensor,
    pairs: int, out_rows: int, value_rows: int, width: int, BLOCK: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    head = tl.program_id(1).to(tl.int64)
    lanes = tl.arange(0, WIDTH)[None, :]
    pair = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real = pair < pairs
    row = head * value_rows + tl.load(owners + pair, real, 0)
    column = head * out_rows + tl.load(columns + pair, real, 0)
    inside = real[:, None] & (lanes < width)
    value = tl.load(values + row[:, None] * width + lanes, inside, 0.0)
    weight = tl.load(weights + head * pairs + pair, real, 0.0)
    tl.atomic_add(out + column[:, None] * width + lanes, weight[:, None] * value, inside, "relaxed")


def dots(left: Tensor, right: Tensor, owners: Tensor, columns: Tensor) -> Tensor:
    """`left[:, owner] . right[:, column]` for each pair."""
    out = left.new_empty(len(left), len(columns))
    _launch(dots_kernel, len(columns), (out, left, right, owners, columns), left.shape[1], right.shape[1])
    return out


def gather(weights: Tensor, values: Tensor, starts: Tensor, columns: Tensor) -> Tensor:
    """Each row's weighted sum of its columns' values, always added in one order."""
    out = values.new_empty(len(values), rows := len(starts) - 1, values.shape[2])
    _launch(gather_kernel, rows, (out, weights, values, starts, columns), rows, values.shape[1])
    return out


def scatter(weights: Tensor, values: Tensor, owners: Tensor, columns: Tensor, count: int) -> Tensor:
    """The transpose of `gather`. Its adds are atomic, because one key may serve every query."""
    out = values.new_zeros(len(values), count, values.shape[2])
    _launch(scatter_kernel, len(columns), (out, weights, values, owners, columns), count, values.shape[1])
    return out


def _launch(kernel: triton.JITFunction, items: int, tensors: tuple[Tensor, ...], *rows: int) -> None:
    heads, _, width = tensors[2].shape
    pairs = len(tensors[4])
    lanes = triton.next_power_of_2(width)
    block = max(2, TILE // lanes)
    if items:
        with torch.cuda.device_of(tensors[0]):
            kernel[triton.cdiv(items, block), heads](
                *(part.contiguous() for part in tensors), pairs, *rows, width, BLOCK=block, WIDTH=lanes
            )
