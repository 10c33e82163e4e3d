"""`pcloud info`: describe a file, a dataset or a model."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from pcloud.core.terminal import Parser, print_json, print_table, track
from pcloud.io import READABLE, read
from pcloud.io.episodes import KINDS, episode_files, open_episodes
from pcloud.io.paths import expanded
from pcloud.io.rgbd import Videos, open_videos, video_splits

Facts = dict[str, Any]
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")


def _parser() -> Parser:
    parser = Parser(prog="pcloud info", description="Describe a file, a dataset or a model.")
    parser.add_argument(
        "what", help="a point file; a dataset's folder or archive; a model's name, file or run folder"
    )
    parser.add_argument(
        "--data.name", dest="name", help="which kind of dataset it is (default: by its layout)"
    )
    parser.add_argument("--data.label_field", dest="label_field", help="the field that holds the labels")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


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


def _describe(options: Namespace) -> Facts:
    path = expanded(options.what)
    if options.name is None and options.label_field is None:
        files = episode_files(path)
        videos = {split: open_videos(path, split, track=track) for split in video_splits(path)}
        if files or videos:
            return (_episodes(files) if files else {}) | (_videos(videos, bool(files)) if videos else {})
    if path.suffix.lower() in READABLE and not path.is_dir() and options.name is None:
        return _file(path)  # before the import below, which loads torch

    from pcloud.core.loading import MODEL_FILE, shipped_names

    if options.what in shipped_names() or path.suffix == ".safetensors" or (path / MODEL_FILE).is_file():
        return _model(options.what)
    if options.name or path.is_dir() or path.name.lower().endswith(ARCHIVES):
        return _dataset(path, options.name, options.label_field)
    return _file(path)


def _file(path: Path) -> Facts:
    import numpy as np

    cloud = read(path)
    points = cloud.points[cloud.finite]
    facts: Facts = {"kind": "file", "points": len(cloud), "finite": len(points)}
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


def _episodes(files: dict[str, Path]) -> Facts:
    import numpy as np

    splits = {split: open_episodes(file) for split, file in files.items()}
    frames, particles, axes = np.array([shape for own in splits.values() for shape in own.shapes]).T
    first = next(iter(splits.values()))[0]
    return {
        "kind": "dataset",
        "name": "episodes",
        "task": "dynamics",
        "episodes": {split: len(own) for split, own in splits.items()},
        "frames": {"min": int(frames.min()), "max": int(frames.max())},
        "particles": {"min": int(particles.min()), "max": int(particles.max())},
        "dimensions": int(axes.max()),
        "dt": first.dt,
        "first_episode": {
            **dict(zip(KINDS, np.bincount(first.kinds, minlength=len(KINDS)).tolist(), strict=True)),
            "min": first.positions.min((0, 1)).astype(float).round(6).tolist(),
            "max": first.positions.max((0, 1)).astype(float).round(6).tolist(),
            **{name: getattr(first, name) is not None for name in ("colors", "bodies", "actions")},
        },
    }


def _videos(splits: dict[str, Videos], with_particles: bool) -> Facts:
    import numpy as np

    lengths = [length for own in splits.values() for length in own.lengths]
    videos = next(iter(splits.values()))
    frame = videos.read(0, 0, 1)
    cloud, (_, cameras, height, width) = frame.cloud(), frame.depths.shape
    first = {"cameras": cameras, "width": width, "height": height, "robot_points": frame.robot.shape[1]}
    first |= {"kinds": frame.kinds is not None, "valid_pixels": len(cloud)}
    if len(cloud):  # a wrong unit or an inverted pose shows in these
        first["median_depth"] = round(float(np.median(frame.depths[frame.depths > 0])), 4)
        points = cloud.points.round(4) + 0.0  # no negative zeros
        first |= {"min": points.min(0).tolist(), "max": points.max(0).tolist()}
    return {
        "kind": "dataset",
        "name": "episodes" if with_particles else "videos",
        "task": "dynamics",
        "videos": {split: len(own) for split, own in splits.items()},
        "frames": {"min": min(lengths), "max": max(lengths)},
        "dt": videos.dt,
        "first_frame": first,
    }


def _dataset(path: Path, name: str | None, label_field: str | None) -> Facts:
    import numpy as np

    from pcloud.core.datasets.source import OWN, SPLITS, Source, recognise
    from pcloud.core.datasets.splits import TEST_SHARE, divide
    from pcloud.scenes.datasets import SCENE_SETS
    from pcloud.shapes.datasets.shapes import UNLABELLED

    name = name or ("labelled-files" if label_field else recognise(path))
    if name in SCENE_SETS:
        return _scenes(path, name, label_field)
    source = Source(name, str(path), label_field=label_field)
    shapes = source.open("train", track)
    if name in OWN:
        train, validation, test = divide(shapes, TEST_SHARE, 0, {})
        splits = dict(zip(SPLITS, map(shapes.select, (np.union1d(train, validation), test)), strict=True))
    else:
        splits = {"train": shapes, "test": source.open("test", track)}
    facts: Facts = {"kind": "dataset", "name": name, "task": "segment" if source.segments else "classify"}
    facts |= {"up": shapes.up} if name not in OWN else {"ignored": list(shapes.ignored)}
    facts |= {"labels_from": shapes.labels_from} if shapes.labels_from else {}
    facts["shapes"] = {split: len(own) for split, own in splits.items()}
    if not source.segments or (shapes.scheme and shapes.scheme.categories):
        counts = Counter(shapes.classes[label] for own in splits.values() for label in own.labels)
        facts["classes"] = {name: counts[name] for name in shapes.classes}
    if shapes.scheme:
        points: Counter[int] = Counter()
        for ids in (ids for own in splits.values() for ids in own.parts):
            points.update(
                dict(zip(*(part.tolist() for part in np.unique(ids, return_counts=True)), strict=True))
            )
        facts["parts"] = {
            label: {"name": name, "points": points[label]} for label, name in shapes.scheme.names.items()
        }
        facts["unlabelled_points"] = points[UNLABELLED]
    return facts


def _scenes(path: Path, name: str, label_field: str | None) -> Facts:
    from pcloud.core.datasets.splits import TEST_SHARE
    from pcloud.scenes.datasets import SceneSource
    from pcloud.scenes.datasets.scenes import COUNTED

    scenes = SceneSource(name, str(path), label_field=label_field).open(track)
    division, counts = scenes.divide(TEST_SHARE, 0, {}), scenes.class_counts(range(len(scenes)), track)
    return {
        "kind": "dataset",
        "name": name,
        "task": "scenes",
        "up": scenes.up,
        "ignored": scenes.ignored,
        "labels_from": scenes.labels_from,
        "scenes": {split: len(rows) for split, rows in division._asdict().items()},
        "classes": {
            label: {"name": name, "points": int(count)}
            for (label, name), count in zip(scenes.classes.items(), counts, strict=True)
        },
        "points_estimated": scenes.counts is None and len(scenes) > COUNTED,
    }


def _model(name: str) -> Facts:
    from pcloud.core.loading import load
    from pcloud.dynamics.predictor import Simulator
    from pcloud.graphs.predictor import GraphPredictor
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.shapes.predictor.segmenter import Segmenter
    from pcloud.video.predictor import VisualSimulator

    model = load(name)
    if isinstance(model, GraphPredictor):
        from pcloud.graphs.commands import graph_facts

        return graph_facts(model)
    settings, training = model.network.settings, model.training
    sees: Facts
    if isinstance(model, Simulator):
        task, sees = "dynamics", {name: getattr(model, name) for name in ("dimensions", "dt", "history")}
        sees |= {"spacing": model.geometry.spacing, "colors": model.geometry.colors}
    elif isinstance(model, VisualSimulator):
        task, sees = "dynamics", {"reads": "RGB-D video", "dt": model.dt, "history": model.history}
        sees |= {"spacing": model.geometry.spacing, "image_size": model.geometry.size}
    elif isinstance(model, SceneSegmenter):
        task, sees = "scenes", {"voxels": model.geometry.voxels, "inputs": model.geometry.inputs}
    else:
        task = "segment" if isinstance(model, Segmenter) else "classify"
        sees = {"pose": model.geometry.pose, "points": model.geometry.points}
    layers = ("local", "features") if task == "dynamics" else ("attention",)
    facts: Facts = {
        "kind": "model",
        "task": task,
        "parameters": sum(weight.numel() for weight in model.network.parameters()),
        **{name: getattr(settings, name) for name in ("encoding", *layers)},
        **({} if task == "dynamics" else {"up": model.up}),
        **sees,
        "trained_on": training.get("config", {}).get("data", {}).get("name"),
        "training": {key: value for key, value in training.items() if isinstance(value, int | float)},
    }
    labels = {"classes": model.names, "categories": model.categories}
    return facts | {name: found for name, found in labels.items() if found}


def _rows(facts: Facts) -> list[tuple[str, Any]]:
    """A fact with many parts gets a row for each."""
    rows: list[tuple[str, Any]] = []
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            rows += [
                (name * (place == 0), f"{key}: {_text(part)}")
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
