"""Training on PyTorch Geometric's datasets, and all that is done with the model afterwards."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import GNNBenchmarkDataset, LRGBDataset

import pcloud
from pcloud.cli import main
from pcloud.graphs.datasets.graphs import trained_split

NETWORK = '--model.network={"width": 16, "depth": 1, "heads": 2, "key_width": 6, "top_k": 4, "m": 4}'
QUICK = [
    NETWORK,
    "--trainer.precision=32",
    "--trainer.accelerator=cpu",
    "--model.optimisation.learning_rate=0.02",
]
FAKE = {
    "num_graphs": 60,
    "avg_num_nodes": 12,
    "avg_degree": 3,
    "num_channels": 4,
    "num_classes": 3,
    "edge_dim": 1,
}
TRAIN = ["train", "--config=graphs", "--data.dataset=FakeDataset", f"--data.arguments={json.dumps(FAKE)}"]
TRAIN += [*QUICK, "--data.batch_size=8", "--trainer.max_epochs=4"]


@pytest.fixture(scope="module", autouse=True)
def _no_downloads_and_no_curves():
    with pytest.MonkeyPatch.context() as patch:
        for kind in (GNNBenchmarkDataset, LRGBDataset):
            patch.setattr(kind, "download", lambda self: Path(self.raw_paths[0]).read_bytes())
        patch.setattr("pcloud.cli.train.draw_curves", lambda *arguments: None)
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    assert main([*TRAIN, f"--out={folder}"]) == 0
    return folder


def score(command, *arguments):
    return json.loads(command("eval", "score", *arguments, "--json").out)


def test_it_learns_and_its_file_gives_the_figure_of_validation(run, command):
    tested = score(command, run)
    assert tested["accuracy"] > 0.8 and tested["graphs"] == tested["scored"] >= 6
    assert "test graphs of FakeDataset" in (run / "report.html").read_text()
    facts = json.loads(command("info", run, "--json").out)
    assert (facts["level"], facts["classes"], facts["weighted"]) == ("graph", [0, 1, 2], True)
    printed = command("eval", "score", run, "--split=validation").out
    assert f"Accuracy {facts['training']['val_accuracy']:.2%}" in printed


def test_a_data_a_batch_and_an_edge_list_get_the_same_answer(run):
    model = pcloud.load(run)
    graphs = trained_split(model)
    alone, first = np.concatenate([model.predict(data).scores for data in graphs]), graphs[0]
    for together in (graphs, Batch.from_data_list(graphs)):
        np.testing.assert_allclose(model.predict(together).scores, alone, atol=1e-5)
    listed = model.predict(
        first.edge_index.tolist(), features=first.x.double().numpy(), weights=first.edge_weight
    )
    np.testing.assert_allclose(listed.scores, alone[:1], atol=1e-5)
    assert model.predict([[], []], features=np.full((3, 4), 2.0)).labels.tolist() == [2]
    for arguments, message in [
        ({"weights": [1]}, "takes 4 features for each node, not 0"),
        ({"features": np.ones((2, 4))}, "weighted edges"),
        ({"features": np.full((2, 4), np.nan)}, "not finite"),
        ({"features": np.ones((1, 4))}, "outside 0 to 0"),
    ]:
        with pytest.raises(pcloud.InputError, match=message):
            model.predict([[0], [1]], **arguments)


def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(run, command):
    assert (
        "Stopped after epoch 1"
        in command(*TRAIN, "--out=broken", '--trainer.max_time={"microseconds": 1}').err
    )
    assert "Resuming" in command(*TRAIN, "--out=broken").err
    torch.testing.assert_close(
        *(load_file(Path(own, "model.safetensors")) for own in (run, "broken")), atol=0, rtol=0
    )


def test_a_regression_starts_from_a_classifier_and_answers_in_the_units_of_y(run, command):
    notes = command(*TRAIN, f"--init={run}", "--data.task=regression", "--out=values").err
    assert "The targets differ" in notes and "features differ" not in notes
    assert score(command, "values")["mae"] < 0.3  # the best constant is off by 0.67


def molecule(label):
    """As in Peptides-func: 9 whole numbers an atom, 3 a bond, and ten labels, the first of which shows."""
    count = int(torch.randint(3, 9, ()))
    atoms, y = torch.randint(3, (count, 9)), torch.randint(2, (1, 10)).float()
    atoms[:, 0], y[0, 0], y[0, 1 + count] = 5 + 10 * label, label, torch.nan
    chain = torch.stack([torch.arange(count - 1), torch.arange(1, count)])
    return atoms, torch.randint(3, (2 * count - 2, 3)), torch.cat([chain, chain.flip(0)], 1), y


def test_the_peptides_config_on_files_of_its_layout(command):
    raw = Path("data/peptides-func/raw")
    raw.mkdir(parents=True)
    for split, count in {"train": 32, "val": 8, "test": 10}.items():
        torch.save([molecule(row % 2) for row in range(count)], raw / f"{split}.pt")
    options = [*QUICK, "--data.root=data", "--data.batch_size=8", "--trainer.max_epochs=3"]
    assert "32 graphs, 8 held out" in command("train", "--config=peptides-func", *options).err
    tested = score(command, "runs/peptides-func", "--data.root=data")
    assert (tested["task"], tested["graphs"]) == ("multilabel", 10)
    assert tested["per_output"]["0"] == {"count": 5, "average_precision": 1.0}
    assert "its files are in datasets" in command("eval", "score", "runs/peptides-func", status=2).err


def planted():
    """As in PATTERN: one of three signals on each node, and a few nodes that are linked more densely."""
    y = (torch.randperm(16) < 4).long()
    links = (torch.rand(16, 16) < 0.1 + 0.5 * (y[:, None] + y)).triu(1)
    return {"x": torch.eye(3)[torch.randint(3, (16,))], "edge_index": (links | links.T).nonzero().T, "y": y}


def test_the_pattern_config_on_files_of_its_layout(command):
    raw = Path("datasets/GNNBenchmarkDataset/PATTERN/raw")
    raw.mkdir(parents=True)
    torch.save([[planted() for _ in range(count)] for count in (24, 4, 5)], raw / "PATTERN_v2.pt")
    command("train", "--config=pattern", *QUICK, "--data.batch_size=4", "--trainer.max_epochs=2")
    tested = score(command, "runs/pattern")
    assert tested["scored"] == 80 and tested["class_accuracy"] > 0.8


def test_what_does_not_fit_a_model_of_graphs_is_refused(run, command):
    np.save("a.npy", np.ones((5, 3)))
    for arguments, message in [
        (["predict", run, "a.npy"], "is a model of graphs"),
        (["eval", "invariance", run], "use eval score"),
        (["eval", "score", run, "--rotate"], "--rotate is for models of shapes"),
        ([*TRAIN, "--model.network.encoding=rope"], "needs positions"),
        ([*TRAIN, '--data.arguments={"num_graphs": {"class_path": "fractions.Fraction"}}'], "'dict'"),
    ]:
        assert message in command(*arguments, status=2).err


def test_the_size_of_the_weights_can_be_learned(command, monkeypatch):
    def generate(dataset):
        size = 1e-5 * (1 + 9 * torch.rand(1))
        ring = torch.stack([torch.arange(6), torch.arange(6).roll(1)])
        return Data(edge_index=ring, edge_weight=size.expand(6), y=1e5 * size, num_nodes=6)

    monkeypatch.setattr("torch_geometric.datasets.FakeDataset.generate_data", generate)
    command(*TRAIN, "--model.network.attention=window", "--out=sizes")
    trained, narrowed = score(command, "sizes"), score(command, "sizes", "--hops=0")
    assert trained["mae"] < 1  # the best constant is off by 2.25
    assert narrowed["hops"] == 0 and narrowed["mae"] != trained["mae"]
    assert "only renumber" in command("eval", "attention", "sizes", "--items=2").out


def test_a_datasets_arguments_may_hold_a_matrix(command, monkeypatch):
    def needy(dataset, root, block_sizes, edge_probs):
        raise ImportError(f"no sklearn for {edge_probs}")

    monkeypatch.setattr("torch_geometric.datasets.StochasticBlockModelDataset.__init__", needy)
    arguments = '--data.arguments={"block_sizes": [2, 2], "edge_probs": [[0.5, 0], [0, 1]]}'
    printed = command(*TRAIN[:2], "--data.dataset=StochasticBlockModelDataset", arguments, status=2)
    assert "[[0.5, 0], [0, 1]]); install it" in printed.err


@pytest.mark.parametrize("out", [[], ["--out=runs/graphs"]])
def test_a_run_of_the_released_config_resumes_and_a_new_one_has_linear_attention(command, out):
    short = [*TRAIN, *QUICK, "--trainer.max_epochs=1"]
    command(*short, "--model.network.attention=kmip")
    config = Path("runs/graphs/config.yaml")
    config.write_text(config.read_text().replace("# config version: 2\n", ""))
    for _ in range(2):
        assert "Resuming in runs/graphs:" in command(*short, *out).err
    assert "Training in runs/graphs-2:" in command(*short, "--seed_everything=1").err
    assert pcloud.load("runs/graphs-2").network.settings.attention == "relu"
