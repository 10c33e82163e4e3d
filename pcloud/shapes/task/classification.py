"""Train a shape classifier."""

from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torchmetrics.classification import MulticlassAccuracy

from pcloud.core.model_file import ModelFile
from pcloud.core.training.optimiser import Optimisation
from pcloud.core.training.task import LabellingTask
from pcloud.shapes.datasets.batches import Batch


class ShapeClassification(LabellingTask):
    """A classifier's loss and metrics."""

    def __init__(self, file: ModelFile, optimisation: Optimisation, label_smoothing: float) -> None:
        super().__init__(file, optimisation, label_smoothing)
        self.accuracy = MulticlassAccuracy(len(file.names), average="micro")
        self.class_accuracy = MulticlassAccuracy(len(file.names), average="macro")

    def training_step(self, batch: Batch, index: int) -> Tensor:
        geometry, labels, grafted, *_ = batch
        logits = self.network(geometry).float()
        own = one_hot(labels, logits.shape[1]).float()
        targets = own.lerp(own.roll(1, 0), grafted[:, None])
        loss = cross_entropy(logits, targets, label_smoothing=self.label_smoothing)
        self._log(len(labels), train_loss=loss, train_accuracy=(logits.argmax(1) == labels).float().mean())
        return loss

    def validation_step(self, batch: Batch, index: int) -> None:
        geometry, labels, *_ = batch
        logits = self.network(geometry).float()
        self.accuracy.update(logits, labels)
        self.class_accuracy.update(logits, labels)
        loss = cross_entropy(logits, labels, label_smoothing=self.label_smoothing)
        self._log(len(labels), val_loss=loss, val_accuracy=self.accuracy)
        self.log("val_class_accuracy", self.class_accuracy, batch_size=len(labels))
