"""Muon for the hidden weight matrices and AdamW for the rest, as one optimiser with one schedule."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pcloud.core.training.machine import fast_bfloat16
from pcloud.errors import InputError

MOMENTUM = 0.95
# The quintic Newton-Schulz iteration of Keller Jordan's Muon, which torch.optim.Muon also uses.
QUINTIC = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


@dataclass
class Optimisation:
    """Learning rates rise linearly, hold, and fall linearly to zero.

    Args:
        learning_rate: AdamW's peak rate.
        muon_rate: Muon's peak rate for the hidden matrices. With 0, AdamW trains those too.
        weight_decay: decoupled decay of the weight matrices.
        warmup: the share of the run over which the rates rise.
        cooldown: the share of the run over which they fall.
    """

    learning_rate: float = 2e-3
    muon_rate: float = 1e-2
    weight_decay: float = 0.05
    warmup: float = 0.05
    cooldown: float = 0.7

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= 0:
                raise InputError(f"optimisation.{name} must not be negative, but is {value}")

    def factor(self, step: int, steps: int) -> float:
        """The share of the peak rates that applies at `step` of `steps`."""
        rising = (step + 1) / max(1, self.warmup * steps)
        return max(0.0, min(rising, 1.0, (steps - step) / max(1, self.cooldown * steps)))


class MuonAdamW(torch.optim.AdamW):
    """Groups marked `muon` take an orthogonalised momentum step; the others are AdamW's.

    The Muon step equals `torch.optim.Muon`'s. It is written out here to treat all matrices of one
    shape in one batched product, and because Lightning's automatic loop takes one optimiser.
    """

    def __init__(self, network: nn.Module, hidden: Iterable[Tensor], settings: Optimisation) -> None:
        matrices = list(hidden) if settings.muon_rate else []
        rest = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in rest if p.ndim == 2]},
            {"params": [p for p in rest if p.ndim != 2], "weight_decay": 0.0},
            {"params": matrices, "lr": settings.muon_rate, "muon": True},
        ]
        super().__init__(groups, settings.learning_rate, weight_decay=settings.weight_decay, foreach=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group.get("muon")]
        try:
            super().step()
        finally:
            self.param_groups = groups
        for group in groups:
            if group.get("muon"):
                self._muon_step(group)
        return loss

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:  # AdamW expects a step count in every state that it loads
                    state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
                update = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                wide = update.T if weight.shape[0] > weight.shape[1] else update
                by_shape[wide.shape].append((weight, wide))
        for pairs in by_shape.values():
            updates = orthogonalise(torch.stack([wide for _, wide in pairs]))
            for (weight, _), update in zip(pairs, updates, strict=True):
                rows, columns = weight.shape
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * max(1, rows / columns) ** 0.5
                weight.sub_(update.T if rows > columns else update, alpha=rate)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, rows, columns) wide matrices towards 1."""
    a, b, c = QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    x = x.bfloat16() if fast_bfloat16(x.device.type) else x
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
