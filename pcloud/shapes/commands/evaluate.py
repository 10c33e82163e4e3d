"""What `pcloud eval` does with a model of shapes. Each check leaves its pictures beside `stem`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

from pcloud.core import Summary, note, plain, track
from pcloud.core.attention.command import compared_with, diagnose_attention, sample_items
from pcloud.core.commands.scoring import rows_to_score, source_to_score
from pcloud.core.datasets.splits import split_off_validation
from pcloud.core.invariance.harness import check_invariance
from pcloud.core.invariance.transforms import TRANSFORMS
from pcloud.core.report.clouds import draw_panels, make_panel
from pcloud.core.report.figures import draw_confusion
from pcloud.errors import InputError
from pcloud.geometry.meshes import sample_surface
from pcloud.shapes import Classifier, Segmenter, Shapes, observe, score, score_parts
from pcloud.shapes.datasets import OWN
from pcloud.shapes.datasets.own import unseen
from pcloud.shapes.geometry import GeometrySettings, prepare
from pcloud.shapes.report import draw_changes, draw_comparisons, draw_robustness, draw_shapes
from pcloud.shapes.scoring.probe import ShapeProbe
from pcloud.shapes.scoring.robustness import CONDITIONS, score_robustness, spoiled

MISTAKES = 12
WORST = 6
TYPICAL = 6


def score_split(model: Classifier | Segmenter, options: Namespace, stem: Path) -> Summary:
    """Accuracy or mIoU on one split."""
    facts, shapes = open_split(model, options)
    if isinstance(model, Segmenter):
        return facts | _segmentation(model, shapes, options, stem)
    return facts | _classification(model, shapes, options, stem)


def _classification(model: Classifier, shapes: Shapes, options: Namespace, stem: Path) -> Summary:
    """Accuracy, the confusion matrix and the worst mistakes."""
    result = score(model, shapes, rotated=options.rotate, seed=options.seed, track=track)
    draw_confusion(result.confusion, result.classes, Path(f"{stem}-confusion.png"))
    mistakes = []
    pictures = []
    for item in result.worst_mistakes(MISTAKES):
        name = shapes.names[item]
        probability = float(result.probabilities[item].max())
        true, predicted = result.classes[result.truth[item]], result.classes[result.predicted[item]]
        mistakes.append({"shape": name, "true": true, "predicted": predicted, "score": probability})
        points = prepare(shapes.cloud(item), GeometrySettings(), shapes.up).points
        pictures.append(
            (points, f"{plain(name)}\n{plain(true)} taken for\n{plain(predicted)} ({probability:.0%})")
        )
    if pictures:
        draw_shapes(pictures, Path(f"{stem}-mistakes.png"))
    return {"rotated": options.rotate, **result.summary(), "mistakes": mistakes}


def _segmentation(model: Segmenter, shapes: Shapes, options: Namespace, stem: Path) -> Summary:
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
        draw_comparisons(result, shapes, items, Path(f"{stem}-{title}.png"))
    inferred = options.infer_category and bool(result.scheme.categories)
    return {"rotated": options.rotate, "inferred": inferred, **result.summary()}


def robustness(model: Classifier | Segmenter, options: Namespace, stem: Path) -> Summary:
    """The score under each condition, and a picture of one shape under each."""
    facts, shapes = open_split(model, options)
    if options.shapes:
        shapes = shapes.select(np.random.default_rng(options.seed).permutation(len(shapes))[: options.shapes])
    conditions = options.conditions.replace(",", " ").split() if options.conditions else list(CONDITIONS)
    summary = {
        **facts,
        "shapes": len(shapes),
        "metric": "instance_miou" if isinstance(model, Segmenter) else "accuracy",
        "conditions": score_robustness(model, shapes, conditions, seed=options.seed, track=track),
    }
    draw_robustness(summary, Path(f"{stem}.png"))
    first = shapes.select(np.arange(1))
    panels = [
        make_panel(spoiled(first, name, options.seed).cloud(0), CONDITIONS[name][0]) for name in conditions
    ]
    draw_panels(panels, Path(f"{stem}-examples.png"))
    return summary


def invariance(model: Classifier | Segmenter, options: Namespace, stem: Path) -> Summary:
    """The harness on some shapes of the split."""
    facts, shapes = open_split(model, options, labelled=False)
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
    return {**facts, "shapes": len(clouds), **limits, **result.summary()}


def attention(model: Classifier | Segmenter, options: Namespace, stem: Path) -> Summary:
    """The diagnosis of a sample of the split."""
    other = compared_with(model, options)
    facts, shapes = open_split(model, options)
    shapes = shapes.labelled() if shapes.scheme else shapes
    probe = ShapeProbe(model, shapes.select(sample_items(len(shapes), options)), other, options.seed)
    return diagnose_attention(probe, facts["dataset"], "shape", options, stem)


def open_split(
    model: Classifier | Segmenter, options: Namespace, labelled: bool = True
) -> tuple[Summary, Shapes]:
    """What to call the split that the options ask for, and its shapes. If `labelled`, they suit the model."""
    source = source_to_score(model, options, "modelnet40")
    if options.unlabelled is not None and source.name != "labelled-files":
        raise InputError(f"--data.unlabelled is for scenes and labelled-files, not for {source.name}")
    if source.name in OWN:
        source.up = source.up or model.up
    shapes = source.open("test" if options.split == "test" else "train", track)
    if labelled and bool(shapes.scheme) != isinstance(model, Segmenter):
        has, model_is = ("point", "classifier") if shapes.scheme else ("shape", "segmenter")
        raise InputError(f"{source.name} has a label for each {has}, but {options.model} is a {model_is}")
    if source.name in OWN:
        shapes = shapes.select(rows_to_score(shapes, model, options.split, partial(unseen, shapes), "files"))
    elif options.split != "test":
        shapes = shapes.select(
            split_off_validation(shapes.labels, model.data_config.get("validation", 0.1))[1]
        )
    if len(shapes) == 0:
        raise InputError("none of these shapes was held out for validation")
    return {"dataset": source.name, "split": options.split, "up": shapes.up}, shapes
