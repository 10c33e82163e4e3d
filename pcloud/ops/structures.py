"""Graphs, walks and windows as pytrees, whose sizes are all in tensors and so can change after tracing."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import torch
from jaxtyping import Int
from torch import Tensor
from torch.utils import _pytree

Kind = TypeVar("Kind", bound=type)


class Padded:
    """Of one graph or a padded batch. Given `shape` and `counts` it knows their tensors, and the reverse."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value per node: (N,), or (B, N) for a batch."""
        return tuple(self.extent.shape[:-1])

    @cached_property
    def counts(self) -> list[int]:
        """The nodes in each graph, without padding."""
        return self.lengths.tolist()

    @cached_property
    def extent(self) -> Tensor:
        """An empty tensor of the shape `(*shape, 0)`."""
        return torch.empty(*self.shape, 0, device="cpu")

    @cached_property
    def lengths(self) -> Int[Tensor, " batch"]:
        """`counts` as a tensor."""
        return torch.tensor(self.counts, device="cpu")

    def __post_init__(self) -> None:
        """The compiler cannot trace a cached property, but reads what it has left."""
        self.lengths = torch.tensor(self.counts, device="cpu")
        self.extent = torch.empty(*self.shape, 0, device="cpu")


def assemble(kind: type, **attributes: Any) -> Any:
    """An instance with these attributes, which its constructor has not looked at."""
    instance: Any = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def pytree(*children: str, static: Sequence[str] = ()) -> Callable[[Kind], Kind]:
    """Register a class by its attributes: those that hold tensors or None, and those of plain settings."""

    def register(kind: Kind) -> Kind:
        def flatten_with_keys(instance: Any) -> tuple[list[tuple[Any, Any]], Any]:
            present = [name for name in children if getattr(instance, name) is not None]
            settings = [getattr(instance, name) for name in static]
            return [(_pytree.GetAttrKey(name), getattr(instance, name)) for name in present], [
                present,
                settings,
            ]

        def flatten(instance: Any) -> tuple[list[Any], Any]:
            pairs, context = flatten_with_keys(instance)
            return [child for _, child in pairs], context

        def unflatten(values: Any, context: Any) -> Any:
            present, settings = context
            given = dict(zip([*present, *static], [*values, *settings], strict=True))
            return assemble(kind, **dict.fromkeys(children) | given)

        _pytree.register_pytree_node(
            kind, flatten, unflatten, serialized_type_name=_name(kind), flatten_with_keys_fn=flatten_with_keys
        )
        torch.serialization.add_safe_globals([kind])
        return kind

    return register


def exportable(kind: Kind) -> Kind:
    """A named tuple is a pytree already, but `torch.export.save` must know it by name."""
    _pytree._register_namedtuple(kind, serialized_type_name=_name(kind))
    torch.serialization.add_safe_globals([kind])
    return kind


def _name(kind: type) -> str:
    return f"pcloud.{kind.__name__}"
