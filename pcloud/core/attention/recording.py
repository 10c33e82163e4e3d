"""Read the weights out of any kind of attention, even one that never writes them down."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.core.attention.weights import Queries
from pcloud.nn.attention import Attention
from pcloud.nn.relations import Relations


@contextmanager
def record_attention(
    network: nn.Module, queries: Queries = None
) -> Iterator[list[Float[Tensor, "batch heads queries tokens"]]]:
    """Yield a list, to which each of the network's blocks adds its weights as it runs.

    Every kind is linear in its values, so with the identity for values it returns its weights.

    Args:
        network: any module with pcloud's attention in it.
        queries: record only these rows, in memory linear in the tokens. They are found as a gradient,
            so run the network under `torch.no_grad`, not `torch.inference_mode`.
    """
    layers: list[Tensor] = []

    def probe(attention: Attention, arguments: tuple[Any, ...], output: Tensor) -> None:
        layers.append(_weights(attention, arguments, queries))

    def read(relations: Relations, arguments: tuple[Any, ...], output: Tensor) -> None:
        """A block with relations does not call its attention, but hands the weights to them."""
        layers.append(arguments[0].detach()[:, :, slice(None) if queries is None else queries])

    with ExitStack() as hooks:
        for part in network.modules():
            if isinstance(part, Attention | Relations):
                hooks.enter_context(
                    part.register_forward_hook(read if isinstance(part, Relations) else probe)
                )
        yield layers


def _weights(attention: Attention, arguments: tuple[Any, ...], rows: Queries) -> Tensor:
    """The identity goes in slices as wide as the values, since some kernels compile anew for each width."""
    queries, keys, values, context = arguments
    wanted = torch.arange(values.shape[2]) if rows is None else rows

    def mix(given: Tensor) -> Tensor:  # calling the module itself would run the hook again
        return attention.forward(queries.detach(), keys.detach(), given, context)

    def identity(tokens: Tensor) -> Tensor:
        part = values.new_zeros(values.shape)
        part[:, :, tokens, torch.arange(len(tokens))] = 1
        return part

    slices = map(identity, wanted.split(values.shape[3]))
    with torch.set_grad_enabled(rows is not None):
        if rows is None:
            return torch.cat([*map(mix, slices)], 3)[..., : len(wanted)]
        mixed = mix(given := values.detach().requires_grad_())
    found = [torch.autograd.grad(mixed, given, part, retain_graph=True)[0] for part in slices]
    return torch.cat(found, 3)[..., : len(wanted)].mT
