"""Train an Interlacer on its own rollouts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pcloud.core import FineTuning, ModelFile, Optimisation, Task
from pcloud.dynamics import Interlacer, InterlacerSettings, Motion, ParticleSettings
from pcloud.dynamics.datasets.windows import Windows
from pcloud.dynamics.model.integrator import roll
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.dynamics.model.rigid import RigidBodies
from pcloud.errors import DivergenceError, InputError
from pcloud.io.episodes import FREE

FARTHEST = 30  # a ratio of sizes beyond this is another unit
MOVING = 0.2  # in typical steps: a particle that gets this far within a window moves


class RolloutTask(Task):
    """A task that unrolls its network."""

    metric = "error"

    def __init__(self, file: ModelFile, optimisation: Optimisation, checkpointing: bool) -> None:
        super().__init__(file, optimisation)
        self.checkpointing = checkpointing

    @contextmanager
    def _diverging(self) -> Iterator[None]:
        try:
            yield
        except DivergenceError as error:
            raise InputError(
                f"{error}, in epoch {self.current_epoch + 1}; the run folder keeps the epoch before. Lower "
                "the rates under model.optimisation"
            ) from error


class DynamicsTask(RolloutTask):
    """The distance from the truth after each step. The few particles that move weigh as much as the rest."""

    network: ParticleNetwork

    def __init__(self, file: ModelFile, optimisation: Optimisation, checkpointing: bool) -> None:
        super().__init__(file, optimisation, checkpointing)
        self._last: list[Tensor] = []

    def training_step(self, batch: Windows, index: int) -> Tensor:
        loss = self.training_loss(batch)
        self._log(1, train_loss=loss)
        return loss

    def training_loss(self, batch: Windows) -> Tensor:
        """In typical accelerations."""
        errors, moving, still = self._errors(batch, int(torch.randint(2**31, ())))
        # Errors add up from step to step, and late ones must not drown the early ones.
        sizes = self.network.motion.acceleration * torch.arange(1, len(errors) + 1, device=errors.device)
        return self._loss((errors / sizes[:, None, None]).mean(0), moving, still)

    def validation_step(self, batch: Windows, index: int) -> None:
        errors, moving, still = self._errors(batch, 0)
        self._log(1, val_loss=self._loss(errors.mean(0), moving, still) / self.network.motion.speed)
        self._last.append(
            torch.stack([torch.stack([errors[-1][rows].sum(), rows.sum()]) for rows in (moving, still)])
        )

    def on_validation_epoch_end(self) -> None:
        """The last step's error, pooled over the particles of each group that has any."""
        sums = self.trainer.strategy.reduce(torch.stack(self._last).sum(0), reduce_op="sum")
        self._last.clear()
        for name, (total, count) in zip(("val_error", "val_drift"), sums, strict=True):
            if count:
                self._log(1, **{name: total / count})

    def _errors(self, batch: Windows, seed: int) -> tuple[Tensor, Tensor, Tensor]:
        """(steps, batch, n) distances, and which free particles move and which do not."""
        truth = batch.future.transpose(0, 1)
        with self._diverging():
            predicted = torch.stack(list(roll(self.network, batch.state, truth, seed, self.checkpointing)))
        errors = ((predicted - truth).square().sum(3) + (1e-3 * self.network.motion.acceleration) ** 2).sqrt()
        moved = (truth - batch.state.history[:, -1]).square().sum(3).amax(0) > (
            MOVING * self.network.motion.speed
        ) ** 2
        return errors, moved & (batch.state.kinds == FREE), ~moved & (batch.state.kinds == FREE)

    @staticmethod
    def _loss(errors: Tensor, moving: Tensor, still: Tensor) -> Tensor:
        least = 0.1 * (moving.sum() + still.sum())  # a handful of particles must not decide a batch
        return torch.stack(
            [(errors * rows).sum() / rows.sum().clamp(min=least) for rows in (moving, still)]
        ).sum()


def make_task(
    geometry: ParticleSettings,
    motion: Motion,
    network: InterlacerSettings = InterlacerSettings(),
    optimisation: Optimisation = Optimisation(),
    checkpointing: bool = False,
) -> Task:
    """A new Interlacer, with its loss and optimiser.

    Args:
        geometry: the data's geometry settings.
        motion: its statistics.
        network: the architecture.
        optimisation: learning rates and their schedule.
        checkpointing: hold one unrolled step's activations at a time, for a third more computing.
    """
    build = RigidBodies if network.rigid else Interlacer
    return DynamicsTask(ModelFile(build(network, geometry, motion)), optimisation, checkpointing)


class DynamicsFineTuning(FineTuning):
    """The weights mean something only with the sizes that they learned in, so those come along."""

    def defaults(self) -> dict[str, Any]:
        data = self.trained.training.get("config", {}).get("data", {})
        return {"data.augmentation": data["augmentation"]} if "augmentation" in data else {}

    def settings(self) -> dict[str, Any]:
        """The network has inputs for the materials that it tells apart, and for no others."""
        settings = super().settings()
        if isinstance(network := self.trained.network, ParticleNetwork):
            settings["data.geometry"]["materials"] = network.geometry.told_apart
            settings["data.materials"] = False
        return settings

    def transfer(self, new: ModelFile, config: Any) -> list[str]:
        old, network = (
            next(part for part in file.network.modules() if isinstance(part, ParticleNetwork))
            for file in (self.trained, new)
        )
        if old.motion.dimensions != network.motion.dimensions:
            raise InputError(f"--init is a model in {old.motion.dimensions}-D, and the episodes are not")
        ratio = network.motion.extent / old.motion.extent
        if not 1 / FARTHEST < ratio < FARTHEST:
            raise InputError(
                f"these scenes are {ratio:.3g} times the size of those that --init learned from; convert "
                "them to its unit, or train without --init"
            )
        network.motion = replace(old.motion, dt=network.motion.dt)
        super().transfer(new, config)
        return [f"The network keeps the sizes of --init, whose typical step is {old.motion.speed:.3g}"]
