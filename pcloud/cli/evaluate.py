"""`pcloud eval`: score a model or check its invariance, and write the report."""

from __future__ import annotations

import hashlib
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.cli.terminal import Parser, count, note, plain, print_json, print_table, track
from pcloud.errors import check_count

if TYPE_CHECKING:
    from pcloud.data.shapes import Shapes
    from pcloud.inference import Classifier

FAILED = 1
MISTAKES = 12


def _parser() -> Parser:
    shared = Parser(add_help=False)
    shared.add_argument("model", help="a shipped name such as modelnet40, a model file or a run folder")
    for key, text in {
        "root": "the dataset's folder or archive (default datasets/NAME)",
        "name": "modelnet40, scanobjectnn or generated (default: what the model was trained on)",
        "up": "the axis that points up in the data (default: by its layout)",
        "variant": "for ScanObjectNN, such as objectdataset",
        "cache": "where an archive is unpacked",
    }.items():
        shared.add_argument(f"--data.{key}", dest=key, help=text)
    shared.add_argument("--split", choices=("test", "validation"), default="test", help="default test")
    shared.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
    shared.add_argument("--seed", type=int, default=0, help="for random rotations and other changes")
    shared.add_argument(
        "-o", "--out", type=Path, help="the report's folder (default: the run folder, or reports/MODEL)"
    )
    shared.add_argument("--json", action="store_true", help="print one JSON object")

    parser = Parser(prog="pcloud eval", description="Evaluate a model, and write an HTML report.")
    checks = parser.add_subparsers(dest="check", required=True)
    score = checks.add_parser("score", parents=[shared], help="accuracy, confusion and the worst mistakes")
    score.add_argument("--rotate", action="store_true", help="turn each shape by a random rotation")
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
    return parser


def run(arguments: list[str]) -> int:
    """Run one check. The exit code is 1 if the model is not invariant."""
    options = _parser().parse_args(arguments)
    check_count("--seed", options.seed, least=0)

    from pcloud.inference.loading import MODEL_FILE, load, locate
    from pcloud.report import tables
    from pcloud.report.page import write_report

    path = locate(options.model)
    model = load(path, backend=options.backend)
    dataset, shapes = _open_split(model, options)
    folder = options.out or (path.parent if path.name == MODEL_FILE else Path("reports", path.stem))
    summary = {
        "model": options.model,
        "weights": hashlib.sha256(path.read_bytes()).hexdigest()[:16],
        "dataset": dataset,
        "split": options.split,
        "up": shapes.up,
    }
    if options.check == "score":
        section = "score" + "-rotated" * options.rotate + "-validation" * (options.split == "validation")
        summary |= _score(model, shapes, options, folder / section)
        table, headline = tables.score_table(summary), tables.score_headline(summary)
    else:
        section = "invariance"
        summary |= _invariance(model, shapes, options, folder / section)
        table, headline = tables.invariance_table(summary), tables.invariance_headline(summary)

    report = write_report(folder, section, summary)
    if options.json:
        print_json({**summary, "report": str(report)})
    else:
        print_table(table[0], table[1:])
        print("", *summary.get("failures", []), plain(headline), sep="\n")
        note(f"Report: {report}")
    return 0 if summary.get("passed", True) else FAILED


def _open_split(model: Classifier, options: Namespace) -> tuple[str, Shapes]:
    from pcloud.data.catalogue import Source
    from pcloud.data.shapes import split_off_validation

    trained = model.training.get("config", {}).get("data", {})
    name = options.name or trained.get("name", "modelnet40")
    same = trained if name == trained.get("name") else {}
    variant = options.variant or same.get("variant")
    source = Source(name, options.root, options.up or same.get("up"), variant, options.cache)
    if options.split == "test":
        return name, source.open("test")
    shapes = source.open("train")
    return name, shapes.select(split_off_validation(shapes.labels, trained.get("validation", 0.1))[1])


def _score(model: Classifier, shapes: Shapes, options: Namespace, stem: Path) -> dict[str, Any]:
    from pcloud.evaluation import score
    from pcloud.geometry import GeometrySettings, prepare
    from pcloud.report.classification import draw_confusion, draw_shapes

    result = score(model, shapes, rotated=options.rotate, seed=options.seed, track=track)
    draw_confusion(result.confusion, result.classes, Path(f"{stem}-confusion.png"))
    mistakes, pictures = [], []
    for item in result.worst_mistakes(MISTAKES):
        name, probability = shapes.names[item], float(result.probabilities[item].max())
        true, predicted = result.classes[result.truth[item]], result.classes[result.predicted[item]]
        mistakes.append({"shape": name, "true": true, "predicted": predicted, "score": probability})
        points = prepare(shapes.cloud(item), GeometrySettings(), shapes.up).points
        pictures.append(
            (points, f"{plain(name)}\n{plain(true)} taken for\n{plain(predicted)} ({probability:.0%})")
        )
    if pictures:
        draw_shapes(pictures, Path(f"{stem}-mistakes.png"))
    return {"rotated": options.rotate, **result.summary(), "mistakes": mistakes}


def _invariance(model: Classifier, shapes: Shapes, options: Namespace, stem: Path) -> dict[str, Any]:
    import numpy as np

    from pcloud.evaluation import check_invariance, observe
    from pcloud.evaluation.transforms import TRANSFORMS
    from pcloud.geometry.preparation import sample_surface
    from pcloud.report.invariance import draw_changes

    clouds = []
    for item in np.random.default_rng(options.seed).permutation(len(shapes))[: options.shapes]:
        cloud = shapes.cloud(item)
        samples = sample_surface(cloud, model.geometry.points)
        # In float32 every moved copy is rounded anew, which is the harder and the usual case.
        clouds.append((cloud.points if samples is None else samples).astype(np.float32))
    limits = {name: getattr(options, name) for name in ("trials", "tolerance", "outliers", "agreement")}
    result = check_invariance(
        observe(model, shapes.up),
        clouds,
        transforms=list(TRANSFORMS),
        seed=options.seed,
        track=track,
        **limits,
    )
    draw_changes(result, options.tolerance, Path(f"{stem}.png"))
    return {"shapes": len(clouds), **limits, **result.summary()}
