"""`pcloud info`: describe a file, a dataset or a model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core import Source, Summary
from pcloud.core.datasets.source import candidates, recognise
from pcloud.core.family import family_of_dataset
from pcloud.core.terminal import COLUMNS_HELP, Parser, print_json, print_table, warnings_as_notes
from pcloud.io import READABLE, read
from pcloud.io.paths import expanded, is_bag
from pcloud.registry import resolve

ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")


def _parser() -> Parser:
    parser = Parser(prog="pcloud info", description="Describe a file, a dataset or a model.")
    parser.add_argument(
        "what",
        help="a point file or a bag; a dataset's folder or archive; a model's name, file or run folder",
    )
    parser.add_argument(
        "--data.name", dest="name", help="which kind of dataset it is (default: by its layout)"
    )
    parser.add_argument("--data.label_field", dest="label_field", help="the field that holds the labels")
    parser.add_argument("--columns", "--data.columns", help=COLUMNS_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


@warnings_as_notes()
def run(arguments: list[str]) -> int:
    """Print what is known, one fact to a row."""
    options = _parser().parse_args(arguments)
    facts = _describe(options)
    if options.json:
        print_json(facts)
    else:
        print_table(
            (facts.pop("kind"), ""), [(name.replace("_", " "), _text(value)) for name, value in _rows(facts)]
        )
    return 0


def _describe(options: Namespace) -> Summary:
    path = expanded(options.what)
    if is_bag(path) and not options.name:
        return _bag(path)
    for source in candidates(path) if path.exists() and not options.name else []:
        if source.splits():
            return _dataset(source)
    if path.suffix.lower() in READABLE and not path.is_dir() and not options.name:
        return _file(path, options.columns)  # before the import below, which loads torch

    from pcloud.core.loading import MODEL_FILE, SHIPPED, load

    if options.what in SHIPPED or path.suffix == ".safetensors" or (path / MODEL_FILE).is_file():
        return _model(load(options.what))
    if options.name:
        return _dataset(
            Source(options.name, str(path), label_field=options.label_field, columns=options.columns)
        )
    if path.is_dir() or path.name.lower().endswith(ARCHIVES):
        return _dataset(recognise(path, options.label_field, options.columns))
    return _file(path, options.columns)


def _dataset(source: Source) -> Summary:
    describe = resolve(family_of_dataset(source.name).describe_dataset)
    return {"kind": "dataset", "name": source.name} | describe(source)


def _model(model: Any) -> Summary:
    return {
        "kind": "model",
        "task": model.family.name,
        "parameters": sum(weight.numel() for weight in model.network.parameters()),
        "trained_on": model.data_config.get("name"),
        **resolve(model.family.describe_model)(model),
        "training": {key: value for key, value in model.training.items() if isinstance(value, int | float)},
    }


def _bag(path: Path) -> Summary:
    from pcloud.io.bags import open_bag

    with open_bag(path) as bag:
        topics = {name: topic._asdict() for name, topic in bag.topics.items()}
        return {"kind": "bag", "seconds": round(bag.duration, 3), "topics": topics, "frames": bag.frames}


def _file(path: Path, columns: str | None) -> Summary:
    cloud = read(path, columns=columns)
    points = cloud.points[cloud.finite]
    facts: Summary = {"kind": "file", "points": len(cloud), "finite": len(points)}
    if len(points):
        facts |= {"min": points.min(0).tolist(), "max": points.max(0).tolist()}
    facts |= {"colors": cloud.colors is not None, "normals": cloud.normals is not None}
    facts |= {"faces": 0 if cloud.faces is None else len(cloud.faces), "fields": {}}
    for name, values in cloud.fields.items():
        facts["fields"][name] = field = {"type": " x ".join(map(str, [values.dtype, *values.shape[1:]]))}
        finite = values[np.isfinite(values)] if values.dtype.kind in "iuf" else []
        if len(finite):
            field |= {"min": np.min(finite).item(), "max": np.max(finite).item()}
    return facts


def _rows(facts: Summary) -> list[tuple[str, Any]]:
    """A fact with many parts gets a row for each."""
    rows: list[tuple[str, Any]] = []
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            rows += [
                ("" if place else name, f"{key}: {_text(part)}")
                for place, (key, part) in enumerate(value.items())
            ]
        else:
            rows.append((name, value))
    return rows


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} {_text(part)}" for key, part in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
