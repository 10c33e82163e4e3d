"""Train or fine-tune a shape classifier or a part segmenter."""

import warnings
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, one_hot
from torchmetrics.classification import MulticlassAccuracy

from pcloud.cloud import PointCloud
from pcloud.core import (
    UNLABELLED,
    FineTuning,
    LabellingTask,
    ModelFile,
    Optimisation,
    Task,
    copy_weights,
    track,
)
from pcloud.errors import InputError, check_share
from pcloud.nn.attention import ATTENTIONS, DenseAttention
from pcloud.shapes import GeometrySettings, PartScheme, PctClassifier, PctSegmenter, PctSettings
from pcloud.shapes.datasets import OWN
from pcloud.shapes.datasets.batches import Batch
from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.geometry import describe, patch, prepare
from pcloud.shapes.model.familiarity import Familiarity, noise_clouds

CATEGORY_WEIGHT = 0.1
TEMPERATURE = 2.0  # of distillation
TAUGHT = 0.7  # its share of the loss
FITTED = 120  # the most shapes of a class that its `Familiarity` is fitted to
NOISE_CLOUDS = 12
ENCODER = ("tokeniser.", "blocks.", "widen.")


class ShapeClassification(LabellingTask):
    """A classifier's loss and metrics."""

    def __init__(
        self, file: ModelFile, optimisation: Optimisation, label_smoothing: float, averaging: float = 0.0
    ) -> None:
        super().__init__(file, optimisation, label_smoothing)
        check_share("model.averaging", averaging, whole=False)
        self.averaging = averaging
        self.accuracy = MulticlassAccuracy(len(file.names), average="micro")
        self.class_accuracy = MulticlassAccuracy(len(file.names), average="macro")

    def setup(self, stage: str) -> None:
        """Lightning restores a checkpoint only after this, so a resumed run has the same first weights."""
        batches = (count for name, count in self.network.named_buffers() if name.endswith("batches_tracked"))
        if self.averaging and not any(batches):
            raise InputError("model.averaging needs trained weights to average with; add --init")
        self.first_weights = deepcopy(self.network.state_dict()) if self.averaging else {}

    def training_step(self, batch: Batch, index: int) -> Tensor:
        geometry, labels, grafted, *_ = batch
        logits = self.network(geometry).float()

        def mixed(own: Tensor) -> Tensor:
            return own.lerp(own.roll(1, 0), grafted[:, None])

        targets = mixed(one_hot(labels, logits.shape[1]).float())
        loss = cross_entropy(logits, targets, label_smoothing=self.label_smoothing)
        if batch.taught is not None:
            softened = mixed((batch.taught / TEMPERATURE).softmax(1))
            divergence = kl_div((logits / TEMPERATURE).log_softmax(1), softened, reduction="batchmean")
            loss = loss.lerp(divergence * TEMPERATURE**2, TAUGHT)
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

    @torch.no_grad()
    def finish(self, path: Path, data: ShapeData) -> None:
        """Average the weights that were kept with the first, if asked, and fit their `Familiarity`."""
        file = ModelFile.open(path)
        network = file.network
        assert isinstance(network, PctClassifier)
        if network.familiarity:
            return
        for name, weight in network.state_dict().items():
            if self.averaging and weight.is_floating_point():
                weight.lerp_(self.first_weights[name].to(weight), self.averaging)

        def embedded(rows: np.ndarray) -> Tensor:
            batches = data.plain_batches(rows)
            steps = iter(track(range(len(batches)), "Embedding"))
            return torch.cat([network.embed(batch.geometry) for _, batch in zip(steps, batches, strict=True)])

        labels = data.shapes.labels[data.train_rows]
        places = np.concatenate([np.flatnonzero(labels == label)[:FITTED] for label in file.names])
        noise = []
        for clouds in noise_clouds(NOISE_CLOUDS, data.geometry.points):
            points = [prepare(PointCloud(cloud), data.geometry).points for cloud in clouds]
            surface = describe(points, data.geometry, network.spectral).surface
            noise.append(network.embed(patch(surface, data.geometry)))
        familiarity = Familiarity(len(file.names), network.output.in_features)
        familiarity.fit(
            embedded(data.train_rows[places]),
            torch.from_numpy(labels[places]),
            embedded(data.validation_rows),
            noise,
        )
        network.familiarity = familiarity
        file.save(path)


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
        allowed = self.network.allowed[batch.labels]
        labelled = (batch.parts != UNLABELLED)[..., None]
        truth = (one_hot(batch.parts.clamp(min=0), logits.shape[2]) & labelled).float()
        counts = labelled.sum((1, 2)).clamp(min=1)

        def mean_iou(shares: Tensor, slack: float) -> Tensor:
            """`slack` is added above and below, so a part that neither side has scores 1."""
            shares = shares * labelled
            both = (shares * truth).sum(1)
            either = shares.sum(1) + truth.sum(1) - both
            counted = allowed if self.network.categories else either.detach() > 0.5  # as in scoring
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


def make_task(
    classes: list[str],
    scheme: PartScheme | None,
    geometry: GeometrySettings,
    network: PctSettings = PctSettings(),
    optimisation: Optimisation = Optimisation(),
    label_smoothing: float = 0.2,
    averaging: float = 0.0,
) -> Task:
    """A new classifier or, if the data has parts, a new segmenter, with its loss and optimiser.

    Args:
        classes: the class names, from the data.
        scheme: the parts, from the data.
        geometry: the data's geometry settings.
        network: the architecture.
        optimisation: learning rates and their schedule.
        label_smoothing: the share of each target that is spread over all classes.
        averaging: for a classifier with --init, the share of the final weights that is taken from that model.
    """
    if network.relations and not issubclass(
        ATTENTIONS.get(network.attention, DenseAttention), DenseAttention
    ):
        warnings.warn(
            f"{network.attention} attention has no weight for each pair, so relations are off", stacklevel=2
        )
        network = replace(network, relations=False)
    if scheme is None:
        file = ModelFile(PctClassifier(network, geometry, len(classes)), dict(enumerate(classes)))
        return ShapeClassification(file, optimisation, label_smoothing, averaging)
    if averaging:
        raise InputError("model.averaging is for classifiers; set it to 0")
    segmenter = PctSegmenter.of_parts(network, geometry, list(scheme.names), scheme.categories)
    return PartSegmentation(ModelFile(segmenter, scheme.names), optimisation, label_smoothing)


class ShapeFineTuning(FineTuning):
    """Classes, parts and categories are matched by name. A classifier and a segmenter share the encoder.

    An id means nothing from one set of shapes to another, so one without a name is never matched to a
    named class of the trained model.
    """

    def complete(self, config: Any) -> None:
        if config.data.name in OWN and config.data.up is None:
            config.data.up = self.trained.up

    def transfer(self, new: ModelFile, config: Any) -> list[str]:
        old = self.trained.network
        weights = new.network.state_dict()
        if type(old) is not type(new.network):
            weights = {name: tensor for name, tensor in weights.items() if name.startswith(ENCODER)}
        if old.settings.encoding == "none":  # a new encoding starts afresh
            weights = {name: tensor for name, tensor in weights.items() if ".encoding." not in name}
        output = next(name for name, layer in new.network.named_modules() if layer is new.network.output)
        rows = {output: (list(self.trained.names.values()), list(new.names.values()))}
        if isinstance(old, PctSegmenter) and isinstance(new.network, PctSegmenter):
            rows["category"] = rows["recognise"] = (
                [*old.categories] or [""],
                [*new.network.categories] or [""],
            )
        copy_weights(old.state_dict(), weights, rows)
        return []
