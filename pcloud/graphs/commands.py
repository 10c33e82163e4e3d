"""What `pcloud eval` and `pcloud info` do with a model of graphs."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from pcloud.core import Summary
from pcloud.core.attention.command import compared_with, diagnose_attention, sample_items
from pcloud.core.terminal import track
from pcloud.errors import InputError, error_context
from pcloud.graphs import GraphPredictor, score_graphs
from pcloud.graphs.datasets.graphs import trained_split
from pcloud.graphs.scoring import GraphProbe


def score_split(model: GraphPredictor, options: Namespace, stem: Path) -> Summary:
    """The figures for a split of the dataset that the model was trained on."""
    graphs = _open_split(model, options)
    facts = {"dataset": _dataset(model), "split": options.split, "level": model.level, "task": model.task}
    return (
        facts | {"graphs": len(graphs)} | score_graphs(model, graphs, model.data_config["batch_size"], track)
    )


def attention(model: GraphPredictor, options: Namespace, stem: Path) -> Summary:
    """The diagnosis of a sample of the split."""
    other = compared_with(model, options)
    graphs = _open_split(model, options)
    sample = [graphs[item] for item in sample_items(len(graphs), options)]
    with error_context(f"{options.against or options.model} cannot take these graphs"):
        other.inputs(sample[0])
    summary = diagnose_attention(
        GraphProbe(model, sample, other, options.seed), _dataset(model), "graph", options, stem
    )
    return summary | {"bare_graphs": model.level == "graph" and not model.geometry.nodes.count}


def describe_model(model: GraphPredictor) -> Summary:
    """What it takes and gives."""
    return {
        "task": model.task,
        "level": model.level,
        "encoding": model.network.settings.encoding,
        "attention": model.network.settings.attention,
        "node_features": model.geometry.nodes.count,
        "edge_features": model.geometry.edges.count,
        "weighted": model.geometry.weighted,
        "trained_on": _dataset(model) or None,
    } | ({"classes": list(model.names)} if model.task == "classification" else {"outputs": len(model.names)})


def _open_split(model: GraphPredictor, options: Namespace) -> list[Any]:
    if options.name not in (None, model.data_config.get("name")):
        raise InputError(f"{options.model} is scored on the dataset of its run; leave out --data.name")
    return trained_split(model, options.split, options.root, track)


def _dataset(model: GraphPredictor) -> str:
    """Such as "LRGBDataset Peptides-func"."""
    config = model.data_config
    variant = (config.get("arguments") or {}).get("name", "")
    return f"{config.get('dataset') or config.get('name', '')} {variant}".strip()
