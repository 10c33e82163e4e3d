"""What the train command tells, hashes and stores about its data, whichever kind that is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pcloud.core.datasets.source import OWN
from pcloud.core.report.section import counted
from pcloud.core.terminal import some
from pcloud.dynamics.datasets.module import EpisodeData
from pcloud.graphs.datasets.module import GraphData
from pcloud.graphs.datasets.targets import labelled
from pcloud.scenes.datasets.module import SceneData
from pcloud.shapes.datasets.module import ShapeData
from pcloud.video.datasets.module import VideoData


class Facts(NamedTuple):
    """The facts of one run's data."""

    things: str  # what its rows are
    up: str
    identity: list[Any]  # it changes with the content and the split
    fingerprints: Sequence[str]  # of each row, if these are the user's own files
    remarks: list[str]


def facts_of(data: ShapeData | SceneData | EpisodeData | VideoData | GraphData) -> Facts:
    """The facts of any kind of data."""
    rows = [data.train_rows.tolist(), data.validation_rows.tolist()]
    if isinstance(data, GraphData):
        return _of_graphs(data)
    if isinstance(data, VideoData):
        remark = f"A typical step of the robot is {data.motion.speed:.3g} m"
        return Facts("videos", "z", [data.digest, data.training.lengths, rows], [], [remark])
    if isinstance(data, EpisodeData):
        return _of_episodes(data, rows)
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
    return Facts(
        f"shapes with {shapes.up} up", shapes.up, identity, shapes.fingerprints if own else [], remarks
    )


def _of_scenes(data: SceneData, rows: list[list[int]]) -> Facts:
    scenes = data.scenes
    remarks = [
        f"Labels in {scenes.labels_from}: {some(scenes.classes.values())}",
        f"Inputs: {', '.join(['coordinates', *data.geometry.inputs])}",
    ]
    if data.source.name == "lidarhd":
        remarks.append("Any other class is ignored; to learn them all, use --config scenes")
    if absent := [name for name, count in zip(data.names.values(), data.counts, strict=True) if not count]:
        remarks.append(f"No training point was found of: {some(absent)}")
    if scenes.ignored:
        remarks.append(f"Ignored, as no labelled scene: {some(scenes.ignored)}")
    if len(scenes) == sum(map(len, rows)):
        remarks.append("No scene is left for scoring; score this model on other files")
    identity = [[[scenes.fingerprints[row] for row in own] for own in rows]]
    return Facts(f"scenes with {scenes.up} up", scenes.up, identity, scenes.fingerprints, remarks)


def _of_graphs(data: GraphData) -> Facts:
    layout = data.geometry
    targets = [
        f"{sum(int(labelled(y).sum()) for y in split.targets):,} {name}"
        for name, split in data.set.splits.items()
    ]
    remarks = [
        f"Task: {layout.task} of each {layout.level}, with {counted(len(data.names), 'output', 'outputs')}",
        f"Features: {layout.nodes.count} of a node and {layout.edges.count} of an edge",
        f"{data.set.origin}. Targets: {', '.join(targets)}",
    ]
    return Facts("graphs" if len(data.train_rows) > 1 else "graph", "z", [layout.digest], [], remarks)


def _of_episodes(data: EpisodeData, rows: list[list[int]]) -> Facts:
    motion, short = data.motion, sum(shape[0] <= data.geometry.history for shape in data.training.shapes)
    remarks = [f"A typical step is {motion.speed:.3g}, and tokens lie {motion.gap:.3g} apart"]
    if data.colored and not data.geometry.colors:
        remarks.append("The episodes have colours, which are read only with --data.geometry.colors true")
    if short:
        remarks.append(f"Ignored, as no longer than data.geometry.history: {short} episodes")
    identity = [data.digest, data.training.shapes, rows]
    return Facts(f"episodes in {motion.dimensions}-D", data.augmentation.about or "z", identity, [], remarks)
