"""Train a GPS network on node or graph targets."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from pcloud.core import FineTuning, ModelFile, Optimisation, Task, copy_weights
from pcloud.errors import InputError, check_share
from pcloud.graphs.datasets.module import GraphBatch
from pcloud.graphs.datasets.targets import labelled
from pcloud.graphs.geometry import GraphLayout
from pcloud.graphs.model import GpsSettings, GraphNetwork
from pcloud.graphs.predictor import GraphAnswer
from pcloud.graphs.scoring import FIGURES, graph_metrics


class GraphLearning(Task):
    """Cross-entropy for classes and for labels, and the absolute error of standardised values."""

    def __init__(self, file: ModelFile, optimisation: Optimisation, class_weights: Tensor) -> None:
        super().__init__(file, optimisation)
        self.layout = file.network.geometry
        self.class_weights = class_weights
        self.metric = FIGURES[self.layout.task][0]
        self.validated: list[tuple[Tensor, Tensor]] = []

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean over the targets that are not missing."""
        if self.layout.task == "classification":
            known = labelled(targets)
            places = torch.searchsorted(targets.new_tensor(list(self.file.names)), targets[known])
            return cross_entropy(outputs[known], places, self.class_weights.to(outputs))
        known = ~targets.isnan()
        if self.layout.task == "multilabel":
            return binary_cross_entropy_with_logits(outputs[known], targets[known])
        standard = (targets - targets.new_tensor(self.layout.means)) / targets.new_tensor(self.layout.scales)
        return (outputs[known] - standard[known]).abs().mean()

    def training_step(self, batch: GraphBatch, index: int) -> Tensor:
        loss = self.loss(self.network(batch.features, batch.topology).float(), batch.targets)
        self._log(len(batch.topology.sizes), train_loss=loss)
        return loss

    def validation_step(self, batch: GraphBatch, index: int) -> None:
        self.validated.append((self.network(batch.features, batch.topology).float(), batch.targets))

    def on_validation_epoch_end(self) -> None:
        outputs, targets = map(torch.cat, zip(*self.validated, strict=True))
        self.validated.clear()
        answer = GraphAnswer.of(outputs, self.layout, self.file.names)
        figures = graph_metrics(self.layout.task, answer, targets.cpu().numpy())
        self._log(
            1,
            val_loss=self.loss(outputs, targets),
            **{
                f"val_{name}": figures[name]
                for name in (*FIGURES[self.layout.task], "roc_auc")
                if name in figures
            },
        )


def make_task(
    names: dict[int, str],
    counts: list[int],
    geometry: GraphLayout,
    network: GpsSettings = GpsSettings(),
    optimisation: Optimisation = Optimisation(),
    balance: float = 0.0,
) -> Task:
    """A new GPS network, with its loss and optimiser.

    Args:
        names: the classes or the columns of the targets, from the data.
        counts: the training targets of each class, from the data.
        geometry: the layout of the data.
        network: the architecture.
        optimisation: learning rates and their schedule.
        balance: from 0 to 1. At 0 each target weighs the same in the loss; at 1 each class does.
    """
    check_share("model.balance", balance)
    if balance and geometry.task != "classification":
        raise InputError(f"model.balance weighs classes, but the task is {geometry.task}; set it to 0")
    if geometry.task == "classification" and len(names) < 2:
        raise InputError(f"training needs at least two classes, but the data has only {list(names)}")
    file = ModelFile(GraphNetwork(network, geometry, len(names)), names)
    return GraphLearning(file, optimisation, torch.tensor(counts).clamp(min=1).float() ** -balance)


class GraphFineTuning(FineTuning):
    """The blocks are copied, and the layers at each end if they mean the same."""

    def settings(self) -> dict[str, Any]:
        """The data decides the rest of its layout."""
        network = self.trained.network
        return {
            "model.network": asdict(network.settings),
            "data.spectral_inputs": network.geometry.spectral_inputs,
        }

    def transfer(self, new: ModelFile, config: Any) -> list[str]:
        old = _meanings(self.trained)
        changed = [part for part, meaning in _meanings(new).items() if meaning != old[part]]
        weights = new.network.state_dict()
        kept = {name: weights[name] for name in weights if not any(layer in name for layer, _ in changed)}
        copy_weights(self.trained.network.state_dict(), kept, {})
        return [f"The {what} differ from those of --init, so their layer starts anew" for _, what in changed]


def _meanings(file: ModelFile) -> dict[tuple[str, str], object]:
    """What each layer at an end of the network reads or gives, by a part of its name and in words."""
    layout = file.network.geometry
    nodes, edges = ((part.numbers, [*map(tuple, part.categories)]) for part in (layout.nodes, layout.edges))
    return {
        ("embed.", "node features"): (nodes, layout.spectral_inputs),
        (".edge_weights", "edge features"): (edges, layout.weighted),
        ("head.", "targets"): (layout.level, layout.task, file.names),
    }
