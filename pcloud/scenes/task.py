"""Train or fine-tune a scene segmenter."""

import json
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torchmetrics.classification import MulticlassConfusionMatrix

from pcloud.core import UNLABELLED, FineTuning, LabellingTask, ModelFile, Optimisation, Task, copy_weights
from pcloud.core.datasets.source import recognise
from pcloud.errors import InputError, check_count
from pcloud.io import READABLE
from pcloud.io.paths import expanded
from pcloud.scenes import PyramidSettings, SceneNetwork, SceneSettings
from pcloud.scenes.datasets.module import SceneBatch
from pcloud.scenes.geometry import Strata, input_channels, input_columns
from pcloud.scenes.standard import are_standard

HEAVIEST = 20  # times the weight of the commonest class
EXCLUDED = 1e4  # taken off the log probability of a class that a label does not admit
INPUT_WEIGHT = "embed.0.weight"
OUTPUT_LAYER = "head.2"


class SceneSegmentation(LabellingTask):
    """Weighted cross-entropy and a soft IoU, over the labelled points.

    A partial label asks for the joint probability of its classes, and counts against all others in the IoU.
    """

    weights: Tensor  # (labels,)
    allowed: Tensor  # (C, labels): 1 where the label admits the class

    def __init__(
        self,
        file: ModelFile,
        optimisation: Optimisation,
        label_smoothing: float,
        weights: Tensor,
        sets: list[list[int]] | None = None,
    ) -> None:
        super().__init__(file, optimisation, label_smoothing)
        alone = torch.eye(len(weights))
        allowed = torch.stack([alone[own].sum(0) for own in sets], 1) if sets else alone
        self.register_buffer("allowed", allowed, persistent=False)
        self.register_buffer("weights", weights @ allowed / allowed.sum(0), persistent=False)
        self.confusion = MulticlassConfusionMatrix(len(weights), UNLABELLED, validate_args=False)

    def training_step(self, batch: SceneBatch, index: int) -> Tensor:
        logits = self.network(batch.pyramid)
        loss = self._loss(logits, batch.labels)
        labelled = batch.labels != UNLABELLED
        right = self.allowed[logits.max(1).indices, batch.labels] * labelled
        self._log(1, train_loss=loss, train_accuracy=right.sum() / labelled.sum().clamp(min=1))
        return loss

    def validation_step(self, batch: SceneBatch, index: int) -> None:
        logits = self.network(batch.pyramid)
        self._log(1, val_loss=self._loss(logits, batch.labels))
        partial = batch.labels >= len(self.allowed)
        self.confusion.update(logits.argmax(1), batch.labels.masked_fill(partial, UNLABELLED))

    def on_validation_epoch_end(self) -> None:
        confusion = self.confusion.compute()
        self.confusion.reset()
        right = confusion.diagonal()
        ious = (right / (confusion.sum(0) + confusion.sum(1) - right))[confusion.sum(1) > 0]
        self._log(
            1, val_accuracy=right.sum() / confusion.sum().clamp(min=1), val_miou=ious.mean().nan_to_num()
        )

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        # Classes go first, so that each operation runs along the long axis.
        logs = logits.float().T.contiguous().log_softmax(0)
        labelled = (labels != UNLABELLED).float()
        labels = labels.clamp(min=0)
        allowed = self.allowed.index_select(1, labels)
        own = (logs + (allowed - 1) * EXCLUDED).logsumexp(0)
        weights = self.weights[labels] * labelled
        smoothed = own.lerp(logs.mean(0), self.label_smoothing) if self.label_smoothing else own
        entropy = -(smoothed * weights).sum() / weights.sum().clamp(min=1e-6)

        shares = logs.exp()
        exact = allowed * (labelled * (labels < len(logs)))
        truth = exact.sum(1)
        wrong = (shares * (1 - allowed) * labelled).sum(1)
        ious = (shares * exact).sum(1) / (truth + wrong).clamp(min=1)
        present = truth / (truth + 10)  # a class with a handful of points in the batch counts for less
        return entropy + ((1 - ious) * present).sum() / present.sum().clamp(min=1e-6)


def make_task(
    names: dict[int, str],
    counts: list[int],
    geometry: SceneSettings,
    network: PyramidSettings = PyramidSettings(),
    optimisation: Optimisation = Optimisation(),
    label_smoothing: float = 0.0,
    class_weights: float | list[float] = 0.3,
    strata: Strata | None = None,
    votes: int | None = None,
    sets: list[list[int]] | None = None,
) -> Task:
    """A new scene segmenter, with its loss and optimiser.

    Args:
        names: the classes, from the data.
        counts: their training points, from the data.
        geometry: the data's geometry settings.
        network: the architecture.
        optimisation: learning rates and their schedule.
        label_smoothing: the share of each target that is spread over all classes.
        class_weights: one weight for each class, in the order of their ids; or a power p, to weigh a
            class by its count to the power -p.
        strata: classes that prediction tells apart by their height over the predicted ground.
        votes: the passes over a turned scene that prediction averages, unless told otherwise: by default
            1, or as many as --init takes.
        sets: the classes that each label admits, from the data.
    """
    if isinstance(class_weights, list):
        weights = torch.tensor(class_weights, dtype=torch.float32)
    else:
        sizes = torch.tensor(counts, dtype=torch.float32)
        weights = ((sizes.max() / sizes) ** class_weights).clamp(max=HEAVIEST).where(sizes > 0, 1)
    if len(weights) != len(names) or not ((weights >= 0) & weights.isfinite()).all() or not weights.any():
        raise InputError(
            f"model.class_weights must be a power, or {len(names)} weights that are not negative, for "
            f"{', '.join(names.values())}"
        )
    if votes is not None:
        check_count("model.votes", votes)
    if strata:
        strata.check(names)
    segmenter = SceneNetwork(network, geometry, len(names))
    segmenter.strata = strata
    segmenter.votes = votes or 1
    return SceneSegmentation(ModelFile(segmenter, names), optimisation, label_smoothing, weights, sets)


class SceneFineTuning(FineTuning):
    """Classes are matched by name. Scans number theirs by shared standards, so a bare id is matched too."""

    def config(self, root: str | None) -> str:
        path = expanded(root) if root else None
        if path and path.exists() and path.suffix.lower() not in READABLE:
            found = recognise(path).name
            if found in ("semantickitti", "s3dis"):
                return found
        return "survey" if self._of_las_classes else super().config(root)

    @property
    def _of_las_classes(self) -> bool:
        """Whether the trained model was given standard classes, which its successors then keep."""
        asked = self.trained.training.get("config", {}).get("data", {}).get("las_classes")
        return bool(asked) and are_standard(self.trained.names)

    def defaults(self) -> dict[str, Any]:
        """Voxel sizes and inputs suit the data and not the weights, so a config's own stand."""
        kept = {"data.las_classes": [*self.trained.names]} if self._of_las_classes else {}
        return {"data.geometry": asdict(self.trained.network.geometry), **kept}

    def settings(self) -> dict[str, Any]:
        return {"model.network": asdict(self.trained.network.settings)}

    def transfer(self, new: ModelFile, config: Any) -> list[str]:
        old = self.trained.network
        network = new.network
        known = self.trained.names
        assert isinstance(old, SceneNetwork) and isinstance(network, SceneNetwork)
        named = [known.get(label, name) if name == str(label) else name for label, name in new.names.items()]
        weights = old.state_dict()
        weights[INPUT_WEIGHT] = _for_inputs(
            weights[INPUT_WEIGHT], old.geometry.inputs, network.geometry.inputs
        )
        copy_weights(weights, network.state_dict(), {OUTPUT_LAYER: (list(known.values()), named)})
        network.votes = config.model.votes or old.votes
        remarks = [
            f"{len({*named} & {*known.values()})} of {len(named)} classes start as --init learned them"
        ]
        if config.data.las_classes and known.items() <= new.names.items():
            network.strata = network.strata or old.strata
        if old.strata and not network.strata:
            strata = json.dumps(asdict(old.strata))
            remarks.append(f"If your classes part at the heights of --init, add --model.strata '{strata}'")
        return remarks


def _for_inputs(weight: torch.Tensor, before: list[str], now: list[str]) -> torch.Tensor:
    """A scene network's first matrix for other inputs. A new one starts with no effect."""
    heights, inputs = weight.tensor_split([weight.shape[1] - input_channels(before)], 1)
    columns = weight.new_zeros(len(weight), input_channels(now))
    known = input_columns(before)
    for name, place in input_columns(now).items():
        if name in known:
            columns[:, place] = inputs[:, known[name]]
    return torch.cat([heights, columns], 1)
