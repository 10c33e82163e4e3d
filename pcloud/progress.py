"""How long work reports progress without printing: it passes its steps through a `Track`."""

from collections.abc import Callable, Iterable, Sequence

Track = Callable[[Sequence[int], str], Iterable[int]]


def silent(steps: Sequence[int], title: str) -> Iterable[int]:
    """Report nothing."""
    return steps
