"""Train a shape classifier."""

import math
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torchmetrics.classification import MulticlassAccuracy

from pcloud.data.batches import Batch
from pcloud.errors import InputError
from pcloud.geometry import GeometrySettings
from pcloud.models import PctClassifier, PctSettings
from pcloud.tasks.optimiser import MuonAdamW, Optimisation


class ShapeClassification(LightningModule):
    """A PCT classifier with its loss, metrics and optimiser.

    Args:
        classes: the class names, from the data.
        geometry: the data's geometry settings.
        network: the architecture.
        optimisation: learning rates and their schedule.
        label_smoothing: the share of each target that is spread over all classes.
    """

    def __init__(
        self,
        classes: list[str],
        geometry: GeometrySettings,
        network: PctSettings = PctSettings(),
        optimisation: Optimisation = Optimisation(),
        label_smoothing: float = 0.2,
    ) -> None:
        super().__init__()
        if len(classes) < 2:
            raise InputError(f"a classifier needs at least two classes, but the data has only {classes}")
        if not 0 <= label_smoothing < 1:
            raise InputError(f"model.label_smoothing must be from 0 to below 1, not {label_smoothing}")
        self.classes, self.optimisation, self.label_smoothing = classes, optimisation, label_smoothing
        self.network = PctClassifier(network, geometry, len(classes))
        self.accuracy = MulticlassAccuracy(len(classes), average="micro")
        self.class_accuracy = MulticlassAccuracy(len(classes), average="macro")

    def training_step(self, batch: Batch, index: int) -> Tensor:
        geometry, labels, grafted = batch
        logits = self.network(geometry).float()
        own = one_hot(labels, len(self.classes)).float()
        targets = own.lerp(own.roll(1, 0), grafted[:, None])
        loss = cross_entropy(logits, targets, label_smoothing=self.label_smoothing)
        self._log(len(labels), train_loss=loss, train_accuracy=(logits.argmax(1) == labels).float().mean())
        return loss

    def validation_step(self, batch: Batch, index: int) -> None:
        geometry, labels, _ = batch
        logits = self.network(geometry).float()
        self.accuracy.update(logits, labels)
        self.class_accuracy.update(logits, labels)
        loss = cross_entropy(logits, labels, label_smoothing=self.label_smoothing)
        self._log(len(labels), val_loss=loss, val_accuracy=self.accuracy)
        self.log("val_class_accuracy", self.class_accuracy, batch_size=len(labels))

    def _log(self, size: int, **values: Any) -> None:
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
