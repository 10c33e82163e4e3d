import json
from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest
import torch

from pcloud import InputError


def run(task, *words):
    parser = ArgumentParser()
    task.add_arguments(parser)
    options = parser.parse_args(words)
    options.seeds = [0]
    return task.run(options)


def test_only_layers_that_see_the_graph_find_the_neighbours_features(benchmark_module):
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 1)).astype(np.float32)
    splits = random.integers(3, size=600)
    masks = {f"{name}_masks": (splits == own)[None] for own, name in enumerate(("train", "val", "test"))}
    labels = (features[np.arange(600) ^ 1, 0] > 0).astype(np.int64)
    np.savez(
        "minesweeper",
        node_features=features,
        node_labels=labels,
        edges=np.arange(600).reshape(-1, 2),
        **masks,
    )
    task = benchmark_module("graph_claims.minesweeper")
    small = "--data.root=.", "--set", "epochs=40", "depth=1", "width=16"
    assert run(task, *small)["roc_auc"] > 0.9
    result = run(task, *small, "--compare", "linear", "grf", "--message-passing", "without")
    blind, masked = (own["test"][0] for own in result["runs"].values())
    assert blind < 0.65 and masked > 0.8
    assert "grf, without message passing" in task.describe(result)
    for words, message in [(["--data.root=none"], "is missing"), (["--set", "size=3"], "keys among width")]:
        with pytest.raises(InputError, match=message):
            run(task, *words)


def test_a_pattern_is_planted_whole_among_blocks_of_the_published_density(benchmark_module):
    task, random = benchmark_module("graph_claims.pattern"), np.random.default_rng(0)
    pattern, shares = task.draw_pattern(random), []
    for _ in range(20):
        graph = task.draw_graph(random, pattern)
        planted, ends = graph.y.sum(), graph.y[graph.edge_index].sum(0)
        assert graph.is_undirected() and not graph.has_self_loops()
        assert sorted(graph.x[graph.y == 1, 0].tolist()) == sorted(pattern[1])
        assert (ends == 2).sum() == 2 * pattern[0].sum()
        rest = graph.num_nodes - planted
        shares.append([(ends == 1).sum() / (2 * planted * rest), (ends == 0).sum() / (rest * (rest - 1))])
    np.testing.assert_allclose(np.mean(shares, 0), [0.5, 0.35 + 0.15 * 0.22], atol=0.01)


def test_peptides_keep_their_labels_and_official_splits(benchmark_module, tmp_path):
    pytest.importorskip("rdkit")
    rows = {"smiles": ["CCO", "NCC(=O)O", "CC"], "labels": ["[0, 1]", "[1, 0]", "[1, 1]"]}
    pd.DataFrame(rows).to_csv("peptide_multi_class_dataset.csv.gz")
    (tmp_path / "splits.json").write_text(json.dumps({"train": [2], "val": [0], "test": [1]}))
    for _ in range(2):  # parsed, and then kept
        (graph,) = benchmark_module("graph_claims.peptides_func").read(tmp_path)["test"]
        assert graph.x[:, 0].tolist() == [7, 6, 6, 8, 8] and graph.edge_attr.shape == (8, 3)
        assert torch.equal(graph.y, torch.tensor([[1.0, 0]]))
