"""Train a visual model on the images that it draws, and on nothing else."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from pcloud.core import ModelFile, Optimisation, Task
from pcloud.dynamics.geometry import Motion
from pcloud.dynamics.task import RolloutTask
from pcloud.ops import RenderOutput
from pcloud.video import RgbdSettings, VisualNetwork, VisualSettings
from pcloud.video.datasets.clips import Clip
from pcloud.video.model.rendering import draw, place_splats

DEPTH = 0.1  # the error of depth, in metres, that counts as much as a colour's whole range
SCALES = (1.0, 1.0, 1.5, 2.0, 3.0)  # weights of the image and its halvings
SOFT = 0.02  # smaller errors count by their square


class VisualTask(RolloutTask):
    """The distance between drawn and recorded pixels, in colour and depth."""

    network: VisualNetwork

    def training_step(self, batch: list[Clip], index: int) -> Tensor:
        rendered = self._render(batch, int(torch.randint(2**31, ())))
        loss = torch.stack(
            [pixel_loss(own, clip.truth) for own, clip in zip(rendered, batch, strict=True)]
        ).mean()
        self._log(1, train_loss=loss)
        return loss

    def validation_step(self, batch: list[Clip], index: int) -> None:
        (rendered,) = self._render(batch, 0)
        truth = batch[0].truth
        self._log(
            1, val_loss=pixel_loss(rendered, truth), val_error=(rendered.colors - truth.colors).abs().mean()
        )

    def _render(self, batch: list[Clip], seed: int) -> list[RenderOutput]:
        batch_inputs, scripts = [clip.inputs for clip in batch], [clip.script for clip in batch]
        if len(batch_inputs[0].objects.cells):
            with self._diverging():
                objects = list(
                    map(
                        torch.stack,
                        zip(*self.network(batch_inputs, scripts, seed, self.checkpointing), strict=True),
                    )
                )
        else:  # only a validation clip can be without objects
            objects = [scripts[0].new_empty(len(scripts[0]), 0, 4)]
        # Scenery hides nothing here, or an object that is hard to predict would learn to sink into the table.
        return [
            draw(inputs, *place_splats(inputs, own, script), inputs.cameras.intrinsics, poses, math.inf)
            for own, (inputs, script, poses, _) in zip(objects, batch, strict=True)
        ]


def pixel_loss(drawn: RenderOutput, truth: RenderOutput) -> Tensor:
    """In hundredths of a colour's range. A splat feels only its own pixels; blurred errors reach farther."""
    depths = (drawn.depths - truth.depths) * (drawn.depths * truth.depths > 0) / DEPTH
    errors = (
        torch.cat([drawn.colors - truth.colors, depths.clamp(-1, 1)[..., None]], 3)
        .permute(0, 3, 1, 2)
        .contiguous()
    )
    loss = errors.new_zeros(())
    for level, weight in enumerate(SCALES):
        errors = avg_pool2d(pad(errors, (1, 2, 1, 2)), 4, 2) if level else errors
        loss = loss + weight * (((errors * errors).sum(1) + SOFT**2).sqrt().mean() - SOFT)
    return 100 * loss / sum(SCALES)


def make_task(
    geometry: RgbdSettings,
    motion: Motion,
    network: VisualSettings = VisualSettings(),
    optimisation: Optimisation = Optimisation(),
    checkpointing: bool = False,
) -> Task:
    """A new visual model, with its loss and optimiser.

    Args:
        geometry: the data's geometry settings.
        motion: its statistics.
        network: the architecture.
        optimisation: learning rates and their schedule.
        checkpointing: hold one step's activations of the Interlacer at a time, for a third more computing.
    """
    return VisualTask(ModelFile(VisualNetwork(network, geometry, motion)), optimisation, checkpointing)
