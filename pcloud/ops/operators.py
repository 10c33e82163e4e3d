"""Make kernels into operators of torch, which its compiler, its exporter and `torch.func` can pass through.

`torch.library.custom_op` would import the compiler on its first call, which takes longer than a prediction.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

LIBRARY = torch.library.Library("pcloud", "FRAGMENT")

Function = Callable[..., Any]
_UNCOMPILED: dict[Function, Function] = {}


def is_traced() -> bool:
    """Whether tensors may be stand-ins, whose values cannot be read outside an operator."""
    return torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()


def free_size() -> Any:
    """In a fake kernel, a size that depends on the inputs' values."""
    return torch.library.get_ctx().new_dynamic_size()


def operator(
    fake: Function, *, anywhere: bool = False, float32: bool = True
) -> Callable[[Function], Function]:
    """Register a kernel as `torch.ops.pcloud.NAME`, with a schema from its annotations.

    Args:
        fake: gives empty results of the kernel's shapes, types and strides.
        anywhere: whether it serves every device, or only the CPU.
        float32: whether autocast raises its inputs to float32, or leaves them as they are.
    """

    def register(kernel: Function) -> Function:
        name = kernel.__name__.lstrip("_")
        schema = torch.library.infer_schema(kernel, mutates_args=(), op_name=name)
        LIBRARY.define(schema, tags=torch.Tag.pt2_compliant_tag)
        LIBRARY.impl(name, partial(_run, kernel), "CompositeExplicitAutograd" if anywhere else "CPU")
        registered = getattr(torch.ops.pcloud, name).default
        torch.library.register_fake(registered, fake, lib=LIBRARY)
        torch.library.register_vmap(registered, partial(_one_by_one, registered), lib=LIBRARY)
        for device in ("cpu", "cuda") if float32 else ():
            torch.library.register_autocast(registered, device, torch.float32, lib=LIBRARY)
        return registered

    return register


def _run(kernel: Function, *inputs: Any) -> Any:
    """Where the compiler gives up on a caller, it would go on to trace the kernel's NumPy code."""
    if "torch._dynamo" not in sys.modules:
        return kernel(*inputs)
    if kernel not in _UNCOMPILED:
        _UNCOMPILED[kernel] = torch.compiler.disable(kernel)
    return _UNCOMPILED[kernel](*inputs)


def _one_by_one(registered: Function, info: Any, axes: tuple[Any, ...], *inputs: Any) -> tuple[Any, int]:
    """The rule for `vmap`. A kernel already spreads one item over the threads."""

    def pick(item: int, part: Any, axis: int | None) -> Any:
        return part if axis is None else part.select(axis, item)

    results = [registered(*tree_map(partial(pick, item), inputs, axes)) for item in range(info.batch_size)]
    return tree_map(lambda *parts: torch.stack(parts), *results), 0


def differentiable(forward: Any, saved: Function, backward: Function, notes: bool = True) -> Function:
    """Give an operator its gradient, and return what calls it.

    Args:
        forward: an `operator`.
        saved: from its inputs and then its results, picks the arguments of `backward` after the gradient.
        backward: gives the gradients of the leading inputs.
        notes: whether the results after the first are only notes for `backward`, without a gradient.
    """

    def setup(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        results = output if isinstance(output, tuple) else (output,)
        if notes:
            ctx.mark_non_differentiable(*results[1:])
        leaves, ctx.layout = tree_flatten(saved(*inputs, *results))
        ctx.constants = {place: leaf for place, leaf in enumerate(leaves) if not isinstance(leaf, Tensor)}
        ctx.save_for_backward(*(_savable(leaf) for leaf in leaves if isinstance(leaf, Tensor)))

    def gradients(context: Any, gradient: Tensor, *_: Any) -> tuple[Any, ...]:
        leaves = list(context.saved_tensors)
        for place, constant in context.constants.items():
            leaves.insert(place, constant)
        found = backward(gradient, *tree_unflatten(leaves, context.layout))
        found = found if isinstance(found, tuple) else (found,)
        rest = context.needs_input_grad[len(found) :]
        return *found, *([None] * len(part) if isinstance(part, list) else None for part in rest)

    torch.library.register_autograd(forward, gradients, setup_context=setup, lib=LIBRARY)

    class Transformable(torch.autograd.Function):
        """`torch.func` refuses the function that `register_autograd` makes."""

        generate_vmap_rule = True
        setup_context = staticmethod(setup)
        backward = staticmethod(gradients)  # type: ignore[assignment]

        @staticmethod
        def forward(*inputs: Any) -> Any:
            return forward(*inputs)

    def call(*inputs: Any) -> Any:
        transformed = torch._C._are_functorch_transforms_active()
        return Transformable.apply(*inputs) if transformed else forward(*inputs)

    return call


def last_derivative(backward: Function) -> Function:
    """An operator that computes a gradient, and refuses to have one taken of it."""

    def refuse(gradient: Tensor) -> None:
        raise RuntimeError(f"{backward} has no derivative: pcloud's kernels cannot differentiate twice")

    return differentiable(backward, lambda *_: (), refuse, notes=False)


def _savable(tensor: Tensor) -> Tensor:
    """A graph that was built during validation may serve training too."""
    return tensor.clone() if not is_traced() and tensor.is_inference() else tensor
