"""The Lightning data module for PyTorch Geometric's datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from pcloud.core import DataModule, Facts, counted, mix_seeds, track
from pcloud.errors import InputError, check_count
from pcloud.geometry import Topology
from pcloud.graphs.datasets.graphs import GraphSet
from pcloud.graphs.datasets.targets import labelled
from pcloud.graphs.geometry import Columns, GraphLayout, Graphs, GraphTask, Output, spread, stack_rows
from pcloud.graphs.model import GraphNetwork

# Not `Any`, under which the parser would import and build a value that names a class_path.
Scalar = bool | int | float | str | None
Arguments = dict[str, Scalar | list[list[Scalar]] | list[Scalar] | dict[str, Scalar]]

CHUNK = 128


class GraphBatch(NamedTuple):
    """What one training or validation step takes."""

    features: Tensor
    topology: Topology
    targets: Tensor


class GraphData(DataModule):
    """A dataset of PyTorch Geometric, with targets for its nodes or its graphs.

    Args:
        name: "graphs", or a dataset that a plugin has registered.
        dataset: the name of a class in `torch_geometric.datasets`, such as TUDataset.
        arguments: that class's arguments, such as {name: MUTAG}.
        root: the folder that the class reads, and downloads to. The default is datasets/DATASET.
        level: "node" or "graph". By default the shape of `y` decides.
        task: "classification", "multilabel" or "regression". By default the values of `y` decide.
        validation: the share that is held out, if the dataset has no such split.
        test: the share that is kept for `eval score`, if the dataset has no such split.
        fold: which split to take, where the masks have a column for each of several.
        spectral_inputs: give each node its spectral coordinates as features too.
        flip_signs: in training, give each eigenvector of each graph a random sign.
        batch_size: graphs in a batch.
        workers: data-loader processes. On a CPU, 0 is fastest.
    """

    linked = ("names", "counts", "geometry")

    def __init__(
        self,
        name: str = "graphs",
        dataset: str = "",
        arguments: Arguments | None = None,
        root: str | None = None,
        level: Output | None = None,
        task: GraphTask | None = None,
        validation: float = 0.1,
        test: float = 0.1,
        fold: int = 0,
        spectral_inputs: bool = False,
        flip_signs: bool = True,
        batch_size: int = 32,
        workers: int = 0,
    ) -> None:
        super().__init__(workers)
        check_count("data.batch_size", batch_size)
        self.set = GraphSet(dataset, arguments, root, level, task, validation, test, fold, track, name)
        self.flip_signs = flip_signs
        self.batch_size = batch_size
        self.m = 0
        self.spectra: dict[int, Tensor] = {}
        self.train_rows, self.validation_rows = (
            np.array(self.set.splits[split].rows) for split in ("train", "validation")
        )
        targets = torch.cat(self.set.splits["train"].targets)
        self.geometry = self._layout(targets, spectral_inputs)
        if self.set.task == "classification":
            every = torch.cat([y for split in self.set.splits.values() for y in split.targets])
            ids = every[labelled(every)].unique().tolist()
            self.counts = [int((targets == label).sum()) for label in ids]
        else:
            ids = range(targets.shape[1])
            self.counts = []
        self.names = {label: str(label) for label in ids}

    def _layout(self, targets: Tensor, spectral_inputs: bool) -> GraphLayout:
        graphs = [self.set.graphs[row] for row in self.train_rows]
        columns = [y[~y.isnan()] for y in targets.T] if self.set.task == "regression" else []
        if not all(map(len, columns)):
            raise InputError("a column of y has no value in the training split")
        weights = [graph.weights for graph in graphs if graph.weights is not None and len(graph.weights)]
        weighted = weights and all(graph.weights is not None for graph in self.set.graphs)
        return GraphLayout(
            self.set.level,
            self.set.task,
            Columns.fit(stack_rows("node", [graph.nodes for graph in graphs])),
            Columns.fit(stack_rows("edge", [graph.edges for graph in graphs])),
            Columns.fit(torch.cat([graph.log_degrees() for graph in graphs])),
            Columns.fit(torch.cat(weights)[:, None]) if weighted else Columns(),
            spectral_inputs,
            [float(column.double().mean()) for column in columns],
            [spread(column) for column in columns],
            self.set.digest,
        )

    def prepare_for(self, network: GraphNetwork) -> None:
        self.m = network.m

    def facts(self) -> Facts:
        layout = self.geometry
        targets = [
            f"{sum(int(labelled(y).sum()) for y in split.targets):,} {name}"
            for name, split in self.set.splits.items()
        ]
        remarks = [
            f"Task: {layout.task} of each {layout.level}, with {counted(len(self.names), 'output')}",
            f"Features: {layout.nodes.count} of a node and {layout.edges.count} of an edge",
            f"{self.set.origin}. Targets: {', '.join(targets)}",
        ]
        return Facts("graphs" if len(self.train_rows) > 1 else "graph", [layout.digest], remarks)

    def setup(self, stage: str) -> None:
        rows = sorted({*self.train_rows.tolist(), *self.validation_rows.tolist()} - self.spectra.keys())
        for first in track(range(0, len(rows), CHUNK), "Spectra"):
            chunk = rows[first : first + CHUNK]
            topology = Graphs.join([self.set.graphs[row] for row in chunk]).topology(self.m)
            self.spectra.update(zip(chunk, topology.spectrum.split(list(topology.sizes)), strict=True))

    def train_dataloader(self) -> DataLoader[GraphBatch]:
        """The present epoch's batches: a function of the seed and the epoch, so that runs resume."""
        count = len(self.train_rows)
        rank, processes = self.process
        if count < processes:
            raise InputError(f"{processes} processes each need a training graph, and there are {count}")
        seed = mix_seeds(self.seed, self.progress[0])
        order = np.random.default_rng(seed).permutation(count)[: count - count % processes]  # equal steps
        return self._loader("train", order[rank::processes].tolist(), seed if self.flip_signs else None)

    def val_dataloader(self) -> DataLoader[GraphBatch]:
        """Every process takes all of it, since average precision is no mean over the processes' shares."""
        return self._loader("validation", range(len(self.validation_rows)), None)

    def _loader(self, split: str, order: Sequence[int], seed: int | None) -> DataLoader[GraphBatch]:
        rows, targets = self.set.splits[split]
        graphs = [self.set.graphs[row] for row in rows]
        spectra = [self.spectra[row] for row in rows]
        return self.loader(order, self.batch_size, _Batches(self.geometry, graphs, spectra, targets, seed))


@dataclass
class _Batches:
    """Makes the batch of some places in a split. With a seed, it flips the eigenvectors' signs."""

    layout: GraphLayout
    graphs: list[Graphs]
    spectra: list[Tensor]
    targets: list[Tensor]
    seed: int | None

    def __call__(self, places: list[int]) -> GraphBatch:
        graphs = Graphs.join([self.graphs[place] for place in places])
        spectrum = torch.cat([self.spectra[place] for place in places])
        if self.seed is not None:
            generator = torch.Generator().manual_seed(mix_seeds(self.seed, *places))
            signs = 2 * torch.randint(2, (len(places), spectrum.shape[1]), generator=generator) - 1
            spectrum *= signs.repeat_interleave(torch.tensor(graphs.sizes), 0)
        inputs = self.layout.encode(graphs, spectrum.shape[1], spectrum)
        return GraphBatch(*inputs, torch.cat([self.targets[place] for place in places]))
