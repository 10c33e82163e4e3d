"""Improve an action sequence by gradient descent through the `rope` model.

Two hands hold a rope. They are to swing its middle out to a target, and be back where they began by then.
"""

import argparse

import torch

import pcloud

FRAMES = 24  # of 1/50 s
SAG = 0.3  # metres: the radius of the hanging rope at its middle
TARGET = torch.tensor([0.0, 0.1, 0.02])  # metres from where the middle hangs


def swing(steps: int) -> list[float]:
    """How far from the target the model expects the middle to end, before each step of descent."""
    model = pcloud.load("rope")
    along = torch.tensor([-0.52, *torch.linspace(-0.5, 0.5, 11), 0.52])  # the markers of the real rope
    rope = torch.stack([SAG * (along / SAG).asinh(), 0 * along, (SAG**2 + along**2).sqrt()], 1)
    kinds = torch.tensor([2, 2] + [0] * 9 + [2, 2])
    history = rope.expand(model.history, -1, -1)

    # The hands' path is a sum of waves that start and end at rest.
    time = torch.arange(1, FRAMES + 1)[:, None] / FRAMES
    waves = torch.sin(torch.pi * time) * torch.sin(torch.pi * time * torch.arange(1, 3))
    amplitudes = torch.zeros(2, 3, requires_grad=True)
    optimiser = torch.optim.Adam([amplitudes], lr=0.008)
    misses = []
    for _ in range(steps):
        script = rope[kinds == 2] + (waves @ amplitudes)[:, None]
        miss = (model.rollout_torch(history, kinds, script)[-1, 6] - rope[6] - TARGET).norm()
        optimiser.zero_grad()
        miss.backward(inputs=[amplitudes])
        optimiser.step()
        misses.append(miss.item())
        print(f"step {len(misses):2}: {100 * misses[-1]:.1f} cm from the target")
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15, help="of gradient descent")
    swing(parser.parse_args().steps)
