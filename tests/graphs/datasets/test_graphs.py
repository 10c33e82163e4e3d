from inspect import signature

import numpy as np
import pytest
import torch
import torch_geometric.datasets
from torch_geometric.data import Data, InMemoryDataset
from torchmetrics.functional.classification import binary_average_precision

from pcloud import InputError
from pcloud.graphs.datasets.graphs import GraphSet
from pcloud.graphs.datasets.module import GraphData
from pcloud.graphs.datasets.targets import tidy_targets
from pcloud.graphs.geometry import Columns
from pcloud.graphs.predictor import GraphAnswer
from pcloud.graphs.scoring import graph_metrics
from pcloud.graphs.task import make_task

NAN = float("nan")
FAKE = {"num_graphs": 30, "avg_num_nodes": 8, "avg_degree": 3, "num_channels": 2, "num_classes": 3}


def path(y, count=4, **more):
    edges = torch.stack([torch.arange(count - 1), torch.arange(1, count)])
    return Data(edge_index=edges, y=y, num_nodes=count, **more)


@pytest.fixture
def install(monkeypatch):
    """Make a dataset class "Own" whose graphs come from a function of the class's arguments."""

    def install(graphs):
        class Own(InMemoryDataset):
            __signature__ = signature(graphs)

            def __init__(self, **arguments):
                super().__init__()
                self.data, self.slices = self.collate(graphs(**arguments))

        monkeypatch.setattr(torch_geometric.datasets, "Own", Own, raising=False)

    return install


def nodes_of(graphs):
    return {
        name: set((split.targets[0] >= 0).nonzero()[:, 0].tolist()) for name, split in graphs.splits.items()
    }


@pytest.mark.parametrize(
    ("y", "level", "task", "shape"),
    [
        (2, "graph", "classification", (1,)),
        (torch.tensor([[1.0]]), "graph", "classification", (1,)),
        (torch.tensor([0.5]), "graph", "regression", (1, 1)),
        (torch.tensor([0.5, 1, 2]), "graph", "regression", (1, 3)),
        (torch.tensor([[0, NAN, 1]]), "graph", "multilabel", (1, 3)),
        (torch.tensor([[3], [7], [-100], [3]]), "node", "classification", (4,)),
        (torch.eye(4)[:, :2], "node", "multilabel", (4, 2)),
        (torch.arange(4) / 3, "node", "regression", (4, 1)),
    ],
)
def test_the_level_and_the_task_follow_from_y(y, level, task, shape):
    targets, *found = tidy_targets([path(y)] * 3, None, None)
    assert (*found, targets[0].shape) == (level, task, shape)


def test_generated_graphs_and_their_split_ignore_the_global_seed_and_leave_it_alone():
    state, first = torch.get_rng_state(), GraphSet("FakeDataset", FAKE)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(1)
    assert (
        first.digest == GraphSet("FakeDataset", FAKE).digest != GraphSet("FakeDataset", FAKE, test=0.3).digest
    )
    assert sorted(row for split in first.splits.values() for row in split.rows) == list(range(30))
    assert all(len(torch.cat(split.targets).unique()) == 3 for split in first.splits.values())


def test_a_single_graph_is_split_by_its_masks_and_what_they_leave_is_drawn(install):
    karate = GraphSet("KarateClub")
    nodes = nodes_of(karate)
    assert nodes["train"] == set(karate.data[0].train_mask.nonzero()[:, 0].tolist())
    assert sorted(node for own in nodes.values() for node in own) == list(range(34))

    mask = torch.eye(6, dtype=torch.bool)
    masks = {"train_mask": mask[:, :2], "val_mask": mask[:, 2:4], "test_mask": mask[5]}
    install(lambda: [path(torch.arange(6) % 2, 6, **masks)])
    assert nodes_of(GraphSet("Own", fold=1)) == {"train": {1}, "validation": {3}, "test": {5}}
    with pytest.raises(InputError, match="fold must be below 2"):
        GraphSet("Own", fold=2)


def test_a_train_argument_gives_the_test_split_and_a_split_that_is_ignored_gives_none(install):
    install(lambda train=True: [path(torch.tensor([0.5 + train + row])) for row in range(10)])
    assert GraphSet("Own").splits["test"].rows == list(range(10, 20))
    install(lambda split="train": [path(torch.tensor([0.5 + row])) for row in range(10)])
    assert [len(split.rows) for split in GraphSet("Own").splits.values()] == [8, 1, 1]


def test_each_epoch_flips_whole_eigenvectors_of_each_graph_and_validation_flips_none():
    data = GraphData(dataset="FakeDataset", arguments=FAKE, batch_size=64)
    data.m = 2
    data.setup("fit")
    (held,), (flipped,) = data.val_dataloader(), data.train_dataloader()
    assert torch.equal(held.topology.spectrum, torch.cat([data.spectra[row] for row in data.validation_rows]))
    data.flip_signs = False
    (plain,) = data.train_dataloader()
    products = (flipped.topology.spectrum * plain.topology.spectrum).split(plain.topology.sizes)
    signs = torch.stack([own.sum(0) / len(own) for own in products])
    torch.testing.assert_close(signs.abs(), torch.ones_like(signs))
    assert len(signs.round().unique(dim=0)) == 4


def test_balance_gives_each_class_the_same_weight_whatever_its_id(install):
    install(lambda: [path(torch.tensor([2, 2, 2, 7]))] * 5)
    data, outputs = GraphData(dataset="Own"), torch.tensor([[2.0, 0.0]] * 5)
    right, wrong = -outputs[0].log_softmax(0)
    for balance, expected in {0: (3 * right + wrong) / 4, 1: (right + wrong) / 2}.items():
        task = make_task(data.names, data.counts, data.geometry, balance=balance)
        torch.testing.assert_close(task.loss(outputs, torch.tensor([2, 2, 2, 7, -1])), expected)
    assert GraphAnswer.of(-outputs, data.geometry, data.names).labels.tolist() == [7] * 5


def test_whole_numbers_become_categories_and_others_are_standardised():
    whole = Columns.fit(torch.tensor([[5, 0], [9, 1], [5, 1]]))
    assert whole.encode(torch.tensor([[9, 1], [6, 0]]), "node").tolist() == [[1, 0, 1], [0, 0, 0]]
    floats = Columns.fit(torch.tensor([[1e6, 3.0], [1e6 + 4, 3.0]]))
    assert floats.encode(torch.tensor([[1e6, 3.0]]), "node").tolist() == [[-1, 0]]
    with pytest.raises(InputError, match="whole numbers"):
        whole.encode(torch.tensor([[0.5, 1]]), "node")


def test_average_precision_equals_torchmetrics_with_ties_and_skips_what_is_missing_or_constant():
    scores, truth = torch.rand(50, 3).round(decimals=1), torch.rand(50, 3).round()
    truth[:20, 0], truth[:, 2] = NAN, 0
    answer = GraphAnswer(None, scores.numpy(), {0: "a", 1: "b", 2: "c"})
    figures = graph_metrics("multilabel", answer, truth.numpy())
    each = [binary_average_precision(scores[n:, i], truth[n:, i].long()) for i, n in enumerate((20, 0))]
    assert figures["score"] == pytest.approx(np.mean(each)) and list(figures["per_output"]) == ["a", "b"]


def test_the_other_figures_by_hand():
    answer = GraphAnswer(np.array([2, 2, 2, 2, 7]), np.zeros((5, 2)), {2: "2", 7: "7"})
    classes = graph_metrics("classification", answer, np.array([2, 2, 2, 7, -1]))
    assert (classes["accuracy"], classes["class_accuracy"], classes["scored"]) == (0.75, 0.5, 4)
    values = graph_metrics(
        "regression", GraphAnswer(None, np.zeros((3, 1)), {0: "0"}), np.array([[1], [-7], [NAN]])
    )
    assert (values["mae"], values["rmse"]) == (4, 5)


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        ("karateclub", {}, "such as KarateClub"),
        ("os.system", {}, "name a class"),
        ("KarateClub", {"arguments": {"size": 1}}, "'size'; its data.arguments are none"),
        ("KarateClub", {"arguments": {"transform": "x"}}, "cannot set transform"),
        ("KarateClub", {"task": "multilabel"}, "0, 1 or NaN"),
        ("KarateClub", {"validation": 0.9}, "below 1 together"),
        ("FakeDataset", {"arguments": {"task": "edge"}}, "does not open"),
        ("FakeDataset", {"arguments": FAKE | {"num_classes": 0}}, "no numbers as its y"),
        ("FakeDataset", {"arguments": FAKE, "level": "node"}, "a row for each node"),
        ("FakeHeteroDataset", {"arguments": {"avg_num_nodes": 20}}, "several types"),
    ],
)
def test_what_cannot_be_trained_is_refused(dataset, options, message):
    with pytest.raises(InputError, match=message):
        GraphSet(dataset, **options)
