"""What every training task shares: its optimiser, its logging, and its model file."""

import math
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule

from pcloud.core.model_file import ModelFile
from pcloud.core.training.optimiser import MuonAdamW, Optimisation
from pcloud.errors import InputError, check_share


class Task(LightningModule):
    """Trains the network of a model file. Subclasses give the loss and the metrics."""

    metric = "accuracy"  # the one that the training curves show beside the loss

    def __init__(self, file: ModelFile, optimisation: Optimisation) -> None:
        super().__init__()
        self.file = file
        self.network = file.network
        self.optimisation = optimisation

    def finish(self, path: Path, data: Any) -> None:
        """Add to the run's model file whatever depends on its final weights."""

    def _log(self, size: int, **values: Any) -> None:
        # Lightning averages the processes' sizes as whole numbers, which is exact only for such multiples.
        size *= self.trainer.world_size
        self.log_dict(values, prog_bar=True, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimiser = MuonAdamW(self.network, self.network.hidden_matrices(), self.optimisation)
        if not 0 <= self.trainer.estimated_stepping_batches < math.inf:
            raise InputError("the learning rate needs an end to fall to; set trainer.max_epochs")
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: self.optimisation.factor(step, steps)
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class LabellingTask(Task):
    """A task whose answers are classes."""

    def __init__(self, file: ModelFile, optimisation: Optimisation, label_smoothing: float) -> None:
        super().__init__(file, optimisation)
        if len(file.names) < 2:
            raise InputError(
                f"training needs at least two classes, but the data has only {list(file.names.values())}"
            )
        check_share("model.label_smoothing", label_smoothing, whole=False)
        self.label_smoothing = label_smoothing
