from copy import deepcopy

import pytest
import torch
from torch import nn

from pcloud.core.training.optimiser import MuonAdamW, Optimisation


def test_steps_equal_torchs_own_muon_and_adamw():
    ours = nn.Sequential(nn.Linear(8, 24), nn.Linear(24, 8), nn.Linear(8, 3))
    start, theirs = deepcopy(ours), deepcopy(ours)
    optimisers = [
        MuonAdamW(ours, [ours[0].weight, ours[1].weight], Optimisation(2e-3, 1e-2, weight_decay=0.5)),
        torch.optim.Muon([theirs[0].weight, theirs[1].weight], 1e-2, weight_decay=0.5),
        torch.optim.AdamW([theirs[2].weight], 2e-3, weight_decay=0.5),
        torch.optim.AdamW([layer.bias for layer in theirs], 2e-3, weight_decay=0),
    ]
    for _ in range(4):
        for mine, twin in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = torch.randn_like(mine)
            twin.grad = mine.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for mine, twin, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (mine - twin).norm() < 0.05 * (twin - first).norm()  # torch's iteration is in bfloat16


def test_the_rate_rises_holds_and_falls_to_zero():
    schedule = Optimisation(warmup=0.1, cooldown=0.5)
    assert [schedule.factor(step, 100) for step in (0, 9, 50, 75, 100)] == pytest.approx([0.1, 1, 1, 0.5, 0])
