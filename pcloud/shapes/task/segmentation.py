"""Train a part segmenter."""

from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from pcloud.core.training.task import LabellingTask
from pcloud.shapes.datasets.batches import Batch
from pcloud.shapes.datasets.shapes import UNLABELLED
from pcloud.shapes.model.segmenter import PctSegmenter

CATEGORY_WEIGHT = 0.1


class PartSegmentation(LabellingTask):
    """Cross-entropy among a category's parts, a soft IoU, and a little of the category's own loss.

    Cross-entropy counts points, so it neglects small parts. The IoU counts parts, as the score does.
    """

    network: PctSegmenter

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss, figures = self._measure(batch)
        self._log(len(batch.labels), train_loss=loss, train_accuracy=figures["accuracy"])
        return loss

    def validation_step(self, batch: Batch, index: int) -> None:
        loss, figures = self._measure(batch)
        self._log(
            len(batch.labels), val_loss=loss, **{f"val_{name}": value for name, value in figures.items()}
        )

    def _measure(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss and the metrics, each a mean over the shapes."""
        assert batch.parts is not None
        logits, categories = self.network(batch.geometry, batch.queries, batch.labels)
        allowed, labelled = self.network.allowed[batch.labels], (batch.parts != UNLABELLED)[..., None]
        truth = (one_hot(batch.parts.clamp(min=0), logits.shape[2]) & labelled).float()
        counts = labelled.sum((1, 2)).clamp(min=1)

        def mean_iou(shares: Tensor, slack: float) -> Tensor:
            """`slack` is added above and below, so a part that neither side has scores 1."""
            shares = shares * labelled
            both = (shares * truth).sum(1)
            either = shares.sum(1) + truth.sum(1) - both
            counted = allowed if self.file.categories else either.detach() > 0.5  # as in scoring
            return (((both + slack) / (either + slack) * counted).sum(1) / counted.sum(1).clamp(min=1)).mean()

        logs = logits.log_softmax(2)
        even = (allowed / allowed.sum(1, keepdim=True))[:, None] * labelled
        targets = truth.lerp(even, self.label_smoothing)
        loss = -((targets * logs.clamp(min=-1e4)).sum((1, 2)) / counts).mean() + 1 - mean_iou(logs.exp(), 1.0)
        loss = loss + CATEGORY_WEIGHT * cross_entropy(categories.float(), batch.labels, label_smoothing=0.1)

        chosen = logits.argmax(2)
        figures = {"accuracy": ((chosen == batch.parts).sum(1) / counts).mean()}
        if not self.training:
            figures["instance_miou"] = mean_iou(one_hot(chosen, logits.shape[2]).float(), 1e-9)
        return loss, figures
