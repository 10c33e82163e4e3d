"""What `pcloud eval` does with a scene segmenter. Each check leaves its pictures beside `stem`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

from pcloud.core import Summary, note, plain, some, track
from pcloud.core.attention.command import compared_with, diagnose_attention
from pcloud.core.commands.scoring import as_trained, rows_to_score, source_to_score
from pcloud.core.report.figures import draw_confusion
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.datasets.former import is_former
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.geometry import metres_per_unit
from pcloud.scenes.predictor import MEMORY, SceneSegmenter
from pcloud.scenes.report.pictures import Gallery, draw_top_views
from pcloud.scenes.scoring.iou import Comparison, score_scenes
from pcloud.scenes.scoring.probe import SceneProbe

CROPS = 4


def score_split(model: SceneSegmenter, options: Namespace, stem: Path) -> Summary:
    """The figures for the scenes that the model has not seen."""
    name, scenes, rows, scale = _open_split(model, options)
    gallery = Gallery(len(rows), scenes.up, scale)
    units: Summary = {}

    def watch(comparison: Comparison) -> None:
        gallery(comparison)
        if not units:  # those of the first scene
            cloud = comparison.scene.cloud
            doubt = doubt_about_units(cloud, model.geometry.voxels[0], scenes.up, scale)
            units["scale"] = metres_per_unit(cloud.las and cloud.las.header, scale).horizontal
            units["units"] = doubt and f"{comparison.scene.name}: {doubt}"

    memory = options.memory or MEMORY
    votes = options.votes or model.votes
    result = score_scenes(
        model, scenes, rows, scale=scale, memory=memory, votes=votes, watch=watch, track=track
    )
    draw_top_views(gallery.top_views, Path(f"{stem}-above.png"))
    shown = np.flatnonzero(result.confusion.any(axis=0) | result.confusion.any(axis=1))
    names = [plain(result.classes.names[row]) for row in shown]
    draw_confusion(result.confusion[np.ix_(shown, shown)], names, Path(f"{stem}-confusion.png"), percent=True)
    facts = {"dataset": name, "split": options.split, "up": scenes.up, "labels_from": scenes.labels_from}
    return {**facts, **units, "votes": votes, **result.summary()}


def attention(model: SceneSegmenter, options: Namespace, stem: Path) -> Summary:
    """The diagnosis of some crops of the split."""
    other = compared_with(model, options)
    name, scenes, rows, scale = _open_split(model, options)
    probe = SceneProbe(
        model, scenes, rows, other, options.seed, crops=options.items or CROPS, scale=scale, track=track
    )
    return diagnose_attention(probe, name, "crop", options, stem)


def _open_split(model: SceneSegmenter, options: Namespace) -> tuple[str, Scenes, np.ndarray, float | None]:
    """The dataset's name, its scenes, the rows to score, and the metres in its unit, unless files tell."""
    source = source_to_score(model, options, "scenes")
    scenes = source.open(track=track)
    trained = as_trained(model, source.name)
    rows = rows_to_score(
        scenes, model, options.split, partial(scenes.unseen, trained.get("test", [])), "scenes"
    )
    if scenes.ignored and options.split == "test":
        note(f"Ignored, as unlabelled or outside the split's folders: {some(scenes.ignored)}")
    scale = None if is_former(trained) and trained.get("scale") == 1 else trained.get("scale")
    return source.name, scenes, rows, options.scale or scale
