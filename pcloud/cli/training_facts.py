"""What the train command tells, hashes and stores about its data, whichever kind that is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pcloud.cli.terminal import some
from pcloud.data.catalogue import OWN
from pcloud.data.module import ShapeData
from pcloud.data.scene_module import SceneData


class Facts(NamedTuple):
    """The facts of one run's data."""

    things: str  # what its rows are, in the plural
    up: str
    identity: list[Any]  # it changes with the content and the split
    fingerprints: Sequence[str]  # of each row, if these are the user's own files
    remarks: list[str]


def facts_of(data: ShapeData | SceneData) -> Facts:
    """The facts of either kind of data."""
    rows = [data.train_rows.tolist(), data.validation_rows.tolist()]
    return _of_scenes(data, rows) if isinstance(data, SceneData) else _of_shapes(data, rows)


def _of_shapes(data: ShapeData, rows: list[list[int]]) -> Facts:
    shapes, own, remarks = data.shapes, data.source.name in OWN, []
    if own and data.scheme:
        remarks.append(f"Labels in {shapes.labels_from}: {some(data.scheme.names.values())}")
    elif own:
        remarks.append(f"Classes: {some(data.classes)}")
    if shapes.ignored:
        remarks.append(f"Ignored, as no shape of any class: {some(shapes.ignored)}")
    identity = [shapes.digest, [shapes.labels.tolist(), *rows]]
    return Facts("shapes", shapes.up, identity, shapes.fingerprints if own else [], remarks)


def _of_scenes(data: SceneData, rows: list[list[int]]) -> Facts:
    scenes = data.scenes
    remarks = [
        f"Labels in {scenes.labels_from}: {some(scenes.classes.values())}",
        f"Inputs: {', '.join(['coordinates', *data.geometry.inputs])}",
    ]
    if absent := [name for name, count in zip(data.names.values(), data.counts, strict=True) if not count]:
        remarks.append(f"No training point was found of: {some(absent)}")
    if scenes.ignored:
        remarks.append(f"Ignored, as no labelled scene: {some(scenes.ignored)}")
    if len(scenes) == sum(map(len, rows)):
        remarks.append("No scene is left for scoring; score this model on other files")
    identity = [[[scenes.fingerprints[row] for row in own] for own in rows]]
    return Facts("scenes", scenes.up, identity, scenes.fingerprints, remarks)
