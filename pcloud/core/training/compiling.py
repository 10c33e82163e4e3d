"""Training steps through torch.compile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import nn


class _OnlySteps(Callback):
    """Validation stays eager: it would be compiled apart, for longer than it ever runs."""

    def on_train_batch_start(self, *_: Any) -> None:
        torch.compiler.set_stance("default")

    def on_train_batch_end(self, *_: Any) -> None:
        torch.compiler.set_stance("force_eager")


@contextmanager
def compiled_steps(network: nn.Module, trainer: Trainer, tell: Callable[[str], None]) -> Iterator[None]:
    """Within it, the trainer's steps run the network compiled, if this machine can compile."""
    try:
        torch.compile(lambda values: values + 1)(torch.ones(2, device=trainer.strategy.root_device))
    except RuntimeError as error:
        tell(f"Training without --compile, which fails here: {str(error).splitlines()[0]}")
    else:
        tell("Compiling the network; the first steps take minutes")
        network.compile()
        trainer.callbacks.append(_OnlySteps())  # type: ignore[attr-defined]
    with torch.compiler.set_stance("force_eager"):
        yield
