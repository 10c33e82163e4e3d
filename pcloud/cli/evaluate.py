"""`pcloud eval`: score a model, roll it out, check its invariance or attention, and write the report."""

from __future__ import annotations

import hashlib
import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core.terminal import Parser, count, note, plain, positive, print_json, print_table, track
from pcloud.errors import InputError, check_count

if TYPE_CHECKING:
    from pcloud.shapes.datasets.shapes import Shapes
    from pcloud.shapes.predictor.classifier import Classifier
    from pcloud.shapes.predictor.segmenter import Segmenter

FAILED = 1


def _ids(text: str) -> list[int]:
    """An argument type: ids, as a training config's list."""
    words = re.findall(r"[^\s,\[\]]+", text)
    if not all(re.fullmatch(r"-?\d+", word) for word in words):
        raise ArgumentTypeError(f"must be a list of ids such as '[0,7]', not {text!r}")
    return list(map(int, words))


def _parser() -> Parser:
    common = Parser(add_help=False)
    common.add_argument("model", help="a shipped name such as modelnet40, a model file or a run folder")
    common.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
    common.add_argument(
        "-o", "--out", type=Path, help="the report's folder (default: the run folder, or reports/MODEL)"
    )
    common.add_argument("--json", action="store_true", help="print one JSON object")

    shared = Parser(add_help=False, parents=[common])
    for key, text in {
        "root": "the dataset's folder or archive, or one scene's file (default datasets/NAME)",
        "name": "as in training, such as modelnet40, class-folders or scenes (default: the model's own)",
        "up": "the axis that points up in the data (default: by its layout)",
        "variant": "for ScanObjectNN, such as objectdataset",
        "label_field": "in labelled files, the field that holds the labels",
        "cache": "where an archive is unpacked",
    }.items():
        shared.add_argument(f"--data.{key}", dest=key, help=text)
    shared.add_argument(
        "--data.unlabelled", dest="unlabelled", type=_ids, help="ids that do not count, such as '[0,7]'"
    )
    shared.add_argument("--split", choices=("test", "validation"), default="test", help="default test")
    shared.add_argument("--seed", type=int, default=0, help="for random rotations and other changes")
    shared.add_argument("--hops", type=int, help="another window, for a model with hop windows")

    parser = Parser(prog="pcloud eval", description="Evaluate a model, and write an HTML report.")
    checks = parser.add_subparsers(dest="check", required=True)
    score = checks.add_parser("score", parents=[shared], help="accuracy or mIoU, and the worst mistakes")
    score.add_argument("--rotate", action="store_true", help="turn each shape by a random rotation")
    score.add_argument("--infer-category", action="store_true", help="do not tell a segmenter the category")
    score.add_argument(
        "--scale", "--data.scale", type=positive, help="metres in a unit of the scenes (default: as trained)"
    )
    score.add_argument("--memory", type=positive, help="GB past which a scene is cut into tiles (default 4)")
    score.add_argument("--votes", type=count, help="passes over the turned scene (default: the model's own)")
    check = checks.add_parser(
        "invariance", parents=[shared], help="exit 1 if moving a cloud changes the model"
    )
    check.add_argument(
        "--shapes", type=count, default=200, help="how many to draw from the split (default 200)"
    )
    check.add_argument(
        "--trials", type=count, default=1, help="copies of each shape per transform (default 1)"
    )
    check.add_argument(
        "--tolerance", type=float, default=1e-3, help="the change that counts as none (default 1e-3)"
    )
    check.add_argument(
        "--outliers", type=float, default=0.05, help="the share that may pass it (default 0.05)"
    )
    check.add_argument(
        "--agreement", type=float, default=0.998, help="the least share of same labels (default 0.998)"
    )
    _add_rollout(checks.add_parser("rollout", parents=[common], help="a dynamics model's error by horizon"))
    _add_attention(
        checks.add_parser("attention", parents=[shared], help="what attention does with the graph")
    )
    return parser


def _add_attention(parser: Parser) -> None:
    parser.add_argument("--against", help="a model to compare with (default: the same one untrained)")
    parser.add_argument("--items", type=count, help="how many to draw (default 64; of scenes, 4 crops)")
    parser.add_argument("--max-hops", type=count, default=6, help="the last distance told apart (default 6)")
    parser.add_argument(
        "--scale", "--data.scale", type=positive, help="metres in a unit of the scenes (default: as trained)"
    )


def _add_rollout(parser: Parser) -> None:
    parser.add_argument(
        "--data.root", dest="root", help="a folder of episodes or videos, or one .h5 or .npz file"
    )
    parser.add_argument("--data.up", dest="up", help="the axis to draw upward, for particles (default z)")
    parser.add_argument(
        "--split",
        type=lambda name: "valid" if name == "validation" else name,
        choices=("test", "valid", "train"),
        default="test",
        help="default test",
    )
    parser.add_argument("--start", type=int, help="the last frame given, from 0 (default: the model's own)")
    parser.add_argument("--steps", type=count, help="how many frames to predict (default: the model's own)")
    parser.add_argument("--episodes", type=count, help="score only the first so many that are long enough")
    parser.add_argument(
        "--moved",
        type=positive,
        help="how far a particle goes to count as moved, in data units (default 0.01)",
    )
    for name, kind, meaning in (
        ("table", float, "the table's height"),
        ("within", positive, "how far from the robot things are sought"),
        ("slack", positive, "the calibration's error"),
    ):
        parser.add_argument(f"--data.geometry.{name}", dest=name, type=kind, help=f"videos: {meaning}, in m")
    parser.add_argument("--show", help="the episode to animate (default: one in which something moves)")


def run(arguments: list[str]) -> int:
    """Run one check. The exit code is 1 if the model is not invariant, or a rollout diverges."""
    options = _parser().parse_args(arguments)
    for flag in ("seed", "start"):
        check_count(f"--{flag}", getattr(options, flag, None) or 0, least=0)

    from pcloud.core.attention import tables as attention_tables
    from pcloud.core.loading import MODEL_FILE, load, locate
    from pcloud.core.report.page import write_report
    from pcloud.dynamics.predictor import Simulator
    from pcloud.graphs.predictor import GraphPredictor
    from pcloud.nn import set_hops
    from pcloud.scenes.commands.evaluate import scene_score
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.video.predictor import VisualSimulator

    path = locate(options.model)
    model = load(path, backend=options.backend)
    dynamics = isinstance(model, Simulator | VisualSimulator)
    if dynamics and options.check not in ("rollout", "attention"):
        raise InputError(f"{options.model} is a dynamics model, which has no labels; use eval rollout")
    if options.check == "rollout" and not dynamics:
        raise InputError(f"rollout is for dynamics models, and {options.model} gives labels; use eval score")
    folder = options.out or (path.parent if path.name == MODEL_FILE else Path("reports", path.stem))
    summary: dict[str, Any] = {
        "model": options.model,
        "weights": hashlib.sha256(path.read_bytes()).hexdigest()[:16],
    }
    if getattr(options, "hops", None) is not None:
        set_hops(model, options.hops)
        summary["hops"] = options.hops
    section = _section(model, options)
    if options.check == "attention":
        from pcloud.core.attention.command import attention

        summary |= attention(model, options, folder / section, _open_split)
    elif isinstance(model, Simulator):
        from pcloud.dynamics.commands.evaluate import rollout_score

        summary |= rollout_score(model, options, folder / section)
    elif isinstance(model, VisualSimulator):
        from pcloud.video.commands.evaluate import video_score

        summary |= video_score(model, options, folder / section)
    elif isinstance(model, GraphPredictor):
        from pcloud.graphs.commands import graph_score

        summary |= graph_score(model, options)
    elif isinstance(model, SceneSegmenter):
        summary |= scene_score(model, options, folder / section)
    else:
        summary |= _check_shapes(model, options, folder / section)

    report = write_report(folder, section, summary)
    if options.json:
        print_json({**summary, "report": str(report)})
    else:
        if options.check == "attention":
            header, *rows = attention_tables.disruption_table(summary["disruption"])
            print_table(header, rows)
            print()
        table, lines = _text(options.check, summary)
        print_table(table[0], table[1:])
        print("", *map(plain, lines), sep="\n")
        for name, file in {**summary.get("files", {}), "report": report}.items():
            note(f"{name.capitalize()}: {file}")
    return 0 if summary.get("passed", True) and not summary.get("diverged") else FAILED


def _text(check: str, summary: dict[str, Any]) -> tuple[list[list[str]], list[str]]:
    """A table, and the lines below it, of which the last is the headline."""
    from pcloud.core.attention import tables as attention_tables
    from pcloud.core.report import section as tables
    from pcloud.dynamics.report import tables as rollout_tables
    from pcloud.video.report import tables as video_tables

    if check == "attention":
        return attention_tables.table(summary), [
            *attention_tables.remarks(summary),
            attention_tables.headline(summary),
        ]
    if check == "rollout":
        text = video_tables if "ssim" in summary else rollout_tables
        return text.table(summary), [*text.remarks(summary), text.headline(summary)]
    if check == "score":
        return tables.score_table(summary), [*tables.score_remarks(summary), tables.score_headline(summary)]
    return tables.invariance_table(summary), [*summary["failures"], tables.invariance_headline(summary)]


def _section(model: object, options: Namespace) -> str:
    """The name of this check's part of the report."""
    from pcloud.shapes.predictor.segmenter import Segmenter

    if options.check == "rollout" and options.split != "test":
        return f"rollout-{options.split}"
    if options.check != "score":
        return options.check
    marks = {
        "rotated": options.rotate,
        "validation": options.split == "validation",
        "inferred": options.infer_category and isinstance(model, Segmenter),
        f"hops-{options.hops}": options.hops is not None,
    }
    return "-".join(["score", *(mark for mark, holds in marks.items() if holds)])


def _check_shapes(model: Classifier | Segmenter, options: Namespace, stem: Path) -> dict[str, Any]:
    from pcloud.shapes.commands import evaluate as checks
    from pcloud.shapes.predictor.segmenter import Segmenter

    dataset, shapes = _open_split(model, options)
    facts = {"dataset": dataset, "split": options.split, "up": shapes.up}
    if options.check != "score":
        return facts | checks.invariance(model, shapes, options, stem)
    if isinstance(model, Segmenter):
        return facts | checks.segmentation(model, shapes, options, stem)
    return facts | checks.classification(model, shapes, options, stem)


def _open_split(model: Classifier | Segmenter, options: Namespace) -> tuple[str, Shapes]:
    import numpy as np

    from pcloud.core.datasets.source import OWN, Source
    from pcloud.core.datasets.splits import split_off_validation, unseen
    from pcloud.scenes.datasets import SCENE_SETS
    from pcloud.shapes.predictor.segmenter import Segmenter

    trained = model.training.get("config", {}).get("data", {})
    name = options.name or trained.get("name", "modelnet40")
    if name in SCENE_SETS:
        raise InputError(f"{name} holds scenes, but {options.model} takes one object at a time")
    for flag in ("scale", "memory", "votes"):
        if getattr(options, flag, None) is not None:
            raise InputError(f"--{flag} is for scene segmenters, and {options.model} takes one object")
    if options.unlabelled is not None and name != "labelled-files":
        raise InputError(f"--data.unlabelled is for scenes and labelled-files, not for {name}")
    same = trained if name == trained.get("name") else {}
    met = model.training.get("split", {})
    given: dict[str, Any] = {
        key: getattr(options, key) or same.get(key) for key in ("up", "variant", "label_field")
    }
    given["up"] = given["up"] or (model.up if name in OWN else None)
    given["unlabelled"] = same.get("unlabelled") if options.unlabelled is None else options.unlabelled
    source = Source(name, options.root, cache=options.cache, **given)
    if options.check != "invariance" and source.segments != isinstance(model, Segmenter):
        has, model_is = ("point", "classifier") if source.segments else ("shape", "segmenter")
        raise InputError(f"{name} has a label for each {has}, but {options.model} is a {model_is}")
    shapes = source.open("test" if options.split == "test" else "train", track)
    if name not in OWN and options.split == "test":
        return name, shapes
    if name not in OWN:
        rows = split_off_validation(shapes.labels, trained.get("validation", 0.1))[1]
    elif options.split == "validation":
        rows = np.flatnonzero(np.isin(shapes.fingerprints, met.get("validation", [])))
    else:
        rows = unseen(shapes, met)
        if len(rows) == 0:
            raise InputError(
                "the model has met all of these files in training; give others, or pass --split validation"
            )
        if len(rows) < len(shapes):
            note(f"Leaving out {len(shapes) - len(rows)} of {len(shapes)} files: met, or not for testing")
    if len(rows) == 0:
        raise InputError("none of these shapes was held out for validation")
    return name, shapes.select(rows)
