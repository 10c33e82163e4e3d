"""Train a GPS network on node or graph targets."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from pcloud.core.model_file import ModelFile
from pcloud.core.training.optimiser import Optimisation
from pcloud.core.training.task import Task
from pcloud.errors import InputError
from pcloud.graphs.datasets.module import GraphBatch
from pcloud.graphs.datasets.targets import labelled
from pcloud.graphs.geometry import GraphLayout
from pcloud.graphs.model.gps import GpsSettings
from pcloud.graphs.model.network import GraphNetwork
from pcloud.graphs.predictor import GraphAnswer
from pcloud.graphs.scoring.metrics import FIGURES, graph_metrics


class GraphLearning(Task):
    """Cross-entropy for classes and for labels, and the absolute error of standardised values."""

    def __init__(self, file: ModelFile, optimisation: Optimisation, class_weights: Tensor) -> None:
        super().__init__(file, optimisation)
        assert isinstance(file.network, GraphNetwork)
        self.layout, self.class_weights = file.network.geometry, class_weights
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
        answer, task = GraphAnswer.of(outputs, self.layout, self.file.names), self.layout.task
        figures = graph_metrics(task, answer, targets.cpu().numpy())
        self._log(
            1,
            val_loss=self.loss(outputs, targets),
            **{f"val_{name}": figures[name] for name in FIGURES[task]},
        )


def make_graph_task(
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
    if not 0 <= balance <= 1:
        raise InputError(f"model.balance must be from 0 to 1, not {balance}")
    if balance and geometry.task != "classification":
        raise InputError(f"model.balance weighs classes, but the task is {geometry.task}; set it to 0")
    if geometry.task == "classification" and len(names) < 2:
        raise InputError(f"training needs at least two classes, but the data has only {list(names)}")
    file = ModelFile(GraphNetwork(network, geometry, len(names)), names, {})
    return GraphLearning(file, optimisation, torch.tensor(counts).clamp(min=1).float() ** -balance)


@torch.no_grad()
def transfer_graphs(trained: ModelFile, new: ModelFile) -> list[str]:
    """Copy the blocks, and the layers at each end if they mean the same. Returns what starts anew."""
    before, now = trained.network.geometry, new.network.geometry
    assert isinstance(before, GraphLayout) and isinstance(now, GraphLayout)

    def meaning(layout: GraphLayout, file: ModelFile) -> dict[tuple[str, str], object]:
        nodes, edges = (
            (part.numbers, [*map(tuple, part.categories)]) for part in (layout.nodes, layout.edges)
        )
        return {
            ("embed.", "node features"): (nodes, layout.spectral_inputs),
            (".edge_weights", "edge features"): (edges, layout.weighted),
            ("head.", "targets"): (layout.level, layout.task, file.names),
        }

    old, fresh = meaning(before, trained), meaning(now, new)
    changed = [part for part in fresh if fresh[part] != old[part]]
    weights = trained.network.state_dict()
    for name, tensor in new.network.state_dict().items():
        if any(layer in name for layer, _ in changed):
            continue
        if name not in weights or weights[name].shape != tensor.shape:
            raise InputError(
                f"the network differs in {name} from that of --init; leave out the model.network keys that "
                "change its size"
            )
        tensor.copy_(weights[name])
    return [f"The {what} differ from those of --init, so their layer starts anew" for _, what in changed]
