"""A segmenter's mIoU on a labelled split: one prediction per shape, no voting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.errors import InputError
from pcloud.progress import Track, silent
from pcloud.shapes import PartScheme, Segmenter, Shapes
from pcloud.shapes.scoring.classification import posed


@dataclass(frozen=True)
class PartScore:
    """Every shape's labels beside its truth. Points without a label do not count; one set aside is wrong."""

    scheme: PartScheme  # the model's
    categories: list[str | None]  # each shape's true category
    chosen: list[str | None]  # the one that it was labelled as
    truth: list[np.ndarray]  # each row's position among the parts, or `UNLABELLED`
    predicted: list[np.ndarray]

    def overlaps(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """(C,) each part's intersection and union in one shape, in points."""
        counted = self.truth[item] != UNLABELLED
        truth, predicted = self.truth[item][counted], self.predicted[item][counted]
        true, said, both = (
            np.bincount(rows, minlength=len(self.scheme.names))
            for rows in (truth, predicted[predicted != UNLABELLED], truth[truth == predicted])
        )
        return both, true + said - both

    def shape_iou(self, item: int) -> float:
        """The mean IoU of the parts of the shape's category, where one that neither side has scores 1.

        Without a category nothing says which parts could occur, so only those that either side has count.
        """
        both, either = self.overlaps(item)
        category = self.categories[item]
        counted = (
            either > 0
            if category is None
            else np.isin(list(self.scheme.names), self.scheme.categories[category])
        )
        return float(np.where(either > 0, both / np.maximum(either, 1), 1)[counted].mean())

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON.

        Instance mIoU is the mean of `shape_iou`. Class mIoU is the mean over the categories of their
        instance mIoU or, without categories, the mean over the parts of their IoU over all points.
        """
        items = range(len(self.truth))
        ious = np.array([self.shape_iou(item) for item in items])
        both, either = np.sum([self.overlaps(item) for item in items], axis=0)
        per_part: dict[int, dict[str, Any]] = {
            label: {"name": name, "iou": float(both[row] / either[row])}
            for row, (label, name) in enumerate(self.scheme.names.items())
            if either[row]
        }
        per_category = {
            name: {"shapes": int(own.sum()), "miou": float(ious[own].mean())}
            for name in self.scheme.categories
            if (own := np.array(self.categories) == name).any()
        }
        means = [row["miou"] for row in per_category.values()] or [row["iou"] for row in per_part.values()]
        return {
            "instance_miou": float(ious.mean()),
            "class_miou": float(np.mean(means)),
            "point_accuracy": float(
                both.sum() / sum(np.count_nonzero(own != UNLABELLED) for own in self.truth)
            ),
            "category_accuracy": float(np.mean(np.array(self.categories) == self.chosen))
            if per_category
            else None,
            "shapes": len(ious),
            "per_category": per_category,
            "per_part": per_part,
        }


def score_parts(
    model: Segmenter,
    shapes: Shapes,
    *,
    infer_category: bool = False,
    rotated: bool = False,
    seed: int = 0,
    track: Track = silent,
) -> PartScore:
    """Label every point of every shape with `predict`, which is told the category if the data has one.

    Parts are matched by name, or by id if the data gives no name. Each shape needs a labelled point:
    see `Shapes.labelled`.

    Raises:
        InputError: the data has a part that the model does not know, or a shape has no labelled point.
    """
    assert shapes.scheme is not None
    scheme = PartScheme(model.names, model.categories)
    if len(shapes) == 0 or len(shapes.labelled()) < len(shapes):
        raise InputError("a shape without any labelled point cannot be scored")
    rows = np.append(_match(shapes, model), UNLABELLED)

    named = bool(model.categories and shapes.scheme.categories)
    categories = [shapes.classes[label] if named else None for label in shapes.labels]
    chosen = []
    predicted = []
    truth = []
    for item in track(range(len(shapes)), "Scoring"):
        cloud = posed(shapes, item, seed if rotated else None)
        result = model.predict(cloud, None if infer_category else categories[item], up=shapes.up)
        chosen.append(result.category if named else None)
        predicted.append(scheme.positions(result.labels))
        truth.append(np.where(cloud.finite, rows[shapes.scheme.positions(shapes.parts[item])], UNLABELLED))
    scheme = scheme if named else PartScheme(model.names)
    return PartScore(scheme, categories, chosen, truth, predicted)


def _match(shapes: Shapes, model: Segmenter) -> list[int]:
    """The position of each of the data's parts among the model's."""
    assert shapes.scheme is not None
    present = {label for ids in shapes.parts for label in np.unique(ids).tolist()}
    ids = list(model.names)
    names = list(model.names.values())
    rows = []
    unknown = []
    for label, name in shapes.scheme.names.items():
        if label in ids and name in (model.names[label], str(label)):
            rows.append(ids.index(label))
        else:
            rows.append(names.index(name) if name in names else UNLABELLED)
            unknown += [f"{label} ({name})"] if name not in names and label in present else []
    if unknown:
        raise InputError(
            f"the model does not know {len(unknown)} of the data's parts, such as {unknown[0]}; "
            "score it on the dataset that it was trained for"
        )
    return rows
