"""The work behind `pcloud eval`: each check returns its figures and leaves its pictures beside `stem`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core.invariance.harness import check_invariance
from pcloud.core.invariance.transforms import TRANSFORMS
from pcloud.core.report.confusion import draw_confusion, draw_shapes
from pcloud.core.terminal import note, plain, track
from pcloud.geometry.meshes import sample_surface
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.geometry import GeometrySettings, prepare
from pcloud.shapes.predictor.classifier import Classifier
from pcloud.shapes.predictor.segmenter import Segmenter
from pcloud.shapes.report.invariance import draw_changes
from pcloud.shapes.report.pictures import draw_comparisons
from pcloud.shapes.scoring.classification import score
from pcloud.shapes.scoring.invariance import observe
from pcloud.shapes.scoring.segmentation import score_parts

MISTAKES = 12
WORST, TYPICAL = 6, 6


def classification(model: Classifier, shapes: Shapes, options: Namespace, stem: Path) -> dict[str, Any]:
    """Accuracy, the confusion matrix and the worst mistakes."""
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


def segmentation(model: Segmenter, shapes: Shapes, options: Namespace, stem: Path) -> dict[str, Any]:
    """mIoU, and typical and bad predictions beside their truth."""
    if (labelled := shapes.labelled()) and len(labelled) < len(shapes):
        note(f"Leaving out {len(shapes) - len(labelled)} shapes with no labelled point")
        shapes = labelled
    result = score_parts(
        model,
        shapes,
        infer_category=options.infer_category,
        rotated=options.rotate,
        seed=options.seed,
        track=track,
    )

    ranked = sorted(range(len(shapes)), key=result.shape_iou)
    groups = [
        [item for item in ranked if result.categories[item] == name] for name in result.scheme.categories
    ]
    middle = max(0, len(ranked) - TYPICAL) // 2
    typical = [group[len(group) // 2] for group in groups if group] or ranked[middle : middle + TYPICAL]
    for title, items in {"typical": typical, "worst": ranked[:WORST]}.items():
        draw_comparisons(result, shapes, items, Path(f"{stem}-{title}.png"), plain)
    inferred = options.infer_category and bool(result.scheme.categories)
    return {"rotated": options.rotate, "inferred": inferred, **result.summary()}


def invariance(
    model: Classifier | Segmenter, shapes: Shapes, options: Namespace, stem: Path
) -> dict[str, Any]:
    """The harness on some shapes of the split."""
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
