"""Train a visual model on the images that it draws, and on nothing else."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from pcloud.core.model_file import ModelFile
from pcloud.core.training.optimiser import Optimisation
from pcloud.core.training.task import Task
from pcloud.dynamics.geometry import Motion
from pcloud.dynamics.task import Rolling
from pcloud.ops import Pictures
from pcloud.video.datasets.clips import Clip
from pcloud.video.geometry import SightSettings
from pcloud.video.model.network import VisualNetwork, VisualSettings
from pcloud.video.model.rendering import draw, place_dots

DEPTH = 0.1  # the error of depth, in metres, that counts as much as a colour's whole range
SCALES = (1.0, 1.0, 1.5, 2.0, 3.0)  # weights of the image and its halvings
SOFT = 0.02  # smaller errors count by their square


class Visual(Rolling):
    """The distance between drawn and recorded pixels, in colour and depth."""

    network: VisualNetwork

    def training_step(self, batch: list[Clip], index: int) -> Tensor:
        pictures = self._pictures(batch, int(torch.randint(2**31, ())))
        loss = torch.stack(
            [pixel_loss(own, clip.truth) for own, clip in zip(pictures, batch, strict=True)]
        ).mean()
        self._log(1, train_loss=loss)
        return loss

    def validation_step(self, batch: list[Clip], index: int) -> None:
        (pictures,), truth = self._pictures(batch, 0), batch[0].truth
        self._log(
            1, val_loss=pixel_loss(pictures, truth), val_error=(pictures.colors - truth.colors).abs().mean()
        )

    def _pictures(self, batch: list[Clip], seed: int) -> list[Pictures]:
        sights, scripts = [clip.sight for clip in batch], [clip.script for clip in batch]
        if len(sights[0].things.cells):
            with self._diverging():
                things = list(
                    map(
                        torch.stack,
                        zip(*self.network(sights, scripts, seed, self.checkpointing), strict=True),
                    )
                )
        else:  # only a validation clip can be without things
            things = [scripts[0].new_empty(len(scripts[0]), 0, 4)]
        # Scenery hides nothing here, or a thing that is hard to foresee would learn to sink into the table.
        return [
            draw(sight, *place_dots(sight, own, script), sight.cameras.intrinsics, poses, math.inf)
            for own, (sight, script, poses, _) in zip(things, batch, strict=True)
        ]


def pixel_loss(drawn: Pictures, truth: Pictures) -> Tensor:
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


def make_visual_task(
    geometry: SightSettings,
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
    return Visual(ModelFile(VisualNetwork(network, geometry, motion), {}, {}), optimisation, checkpointing)
