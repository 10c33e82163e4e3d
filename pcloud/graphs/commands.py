"""What `pcloud eval score` and `pcloud info` do with a model of graphs."""

from argparse import Namespace
from typing import Any

from pcloud.core.terminal import track, warnings_as_notes
from pcloud.errors import InputError
from pcloud.graphs.datasets.graphs import trained_split
from pcloud.graphs.predictor import GraphPredictor
from pcloud.graphs.scoring.answers import score_graphs

FOR_POINTS = {
    **{key: f"--data.{key}" for key in ("up", "variant", "label_field", "unlabelled")},
    **{key: f"--{key.replace('_', '-')}" for key in ("rotate", "infer_category", "scale", "memory", "votes")},
}


def graph_score(model: GraphPredictor, options: Namespace) -> dict[str, Any]:
    """The figures for a split of the dataset that the model was trained on."""
    if options.check != "score":
        raise InputError(
            f"{options.check} is for models of points, and {options.model} takes graphs; use eval score"
        )
    for key, flag in FOR_POINTS.items():
        if getattr(options, key):
            raise InputError(f"{flag} is for models of points, and {options.model} takes graphs")
    if options.name not in (None, "graphs"):
        raise InputError(f"{options.model} is scored on the dataset of its run; leave out --data.name")
    graphs, config = open_split(model, options), model.training["config"]["data"]
    facts = {
        "dataset": dataset_name(config),
        "split": options.split,
        "level": model.level,
        "task": model.task,
    }
    return facts | {"graphs": len(graphs)} | score_graphs(model, graphs, config["batch_size"], track)


@warnings_as_notes()
def open_split(model: GraphPredictor, options: Namespace) -> list[Any]:
    """The `Data` of `options.split`, read from `options.root`."""
    return trained_split(model, options.split, options.root, track)


def graph_facts(model: GraphPredictor) -> dict[str, Any]:
    """What it takes and gives, and how it was trained."""
    settings, layout, training = model.network.settings, model.geometry, model.training
    return {
        "kind": "model",
        "task": model.task,
        "level": model.level,
        "parameters": sum(weight.numel() for weight in model.network.parameters()),
        "encoding": settings.encoding,
        "attention": settings.attention,
        "node_features": layout.nodes.count,
        "edge_features": layout.edges.count,
        "weighted": layout.weighted,
        "trained_on": dataset_name(training.get("config", {}).get("data", {})) or None,
        "training": {key: value for key, value in training.items() if isinstance(value, int | float)},
        **(
            {"classes": list(model.names)}
            if model.task == "classification"
            else {"outputs": len(model.names)}
        ),
    }


def dataset_name(config: dict[str, Any]) -> str:
    """Such as "LRGBDataset Peptides-func", from the data section of a run's config."""
    return f"{config.get('dataset', '')} {(config.get('arguments') or {}).get('name', '')}".strip()
