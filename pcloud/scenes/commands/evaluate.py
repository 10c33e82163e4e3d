"""What `pcloud eval score` does with a scene segmenter."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core.report.confusion import draw_confusion
from pcloud.core.terminal import note, plain, some, track
from pcloud.errors import InputError
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.datasets import SCENE_SETS, SceneSource
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.predictor import MEMORY, SceneSegmenter
from pcloud.scenes.report.pictures import Gallery, draw_plans
from pcloud.scenes.scoring.iou import Comparison, score_scenes


def scene_score(model: SceneSegmenter, options: Namespace, stem: Path) -> dict[str, Any]:
    """The figures for the scenes that the model has not met. Pictures are left beside `stem`."""
    _check(options)
    trained = model.training.get("config", {}).get("data", {})
    name = options.name or trained.get("name", "scenes")
    if name not in SCENE_SETS:
        raise InputError(f"{options.model} labels scenes; set --data.name to one of {', '.join(SCENE_SETS)}")
    same = trained if name == trained.get("name") else {}
    given = {key: getattr(options, key) or same.get(key) for key in ("up", "label_field")}
    unlabelled = same.get("unlabelled") if options.unlabelled is None else options.unlabelled
    scenes = SceneSource(name, options.root, cache=options.cache, unlabelled=unlabelled, **given).open(track)
    rows = rows_to_score(scenes, options.split, same.get("test", []), model.training.get("split", {}))

    scale = options.scale or same.get("scale", 1.0)
    gallery, doubts = Gallery(len(rows), scenes.up, scale, plain), list[str | None]()

    def watch(comparison: Comparison) -> None:
        gallery(comparison)
        if not doubts:  # a dataset has one unit, so its first scene tells
            scene = comparison.scene
            doubt = doubt_about_units(scene.cloud, model.geometry.voxels[0], scenes.up, scale)
            doubts.append(doubt and f"{scene.name}: {doubt}")

    memory, votes = options.memory or MEMORY, options.votes or model.votes
    result = score_scenes(
        model, scenes, rows, scale=scale, memory=memory, votes=votes, watch=watch, track=track
    )
    draw_plans(gallery.plans, Path(f"{stem}-above.png"))
    shown = np.flatnonzero(result.confusion.any(axis=0) | result.confusion.any(axis=1))
    names = [plain(result.classes.names[row]) for row in shown]
    draw_confusion(result.confusion[np.ix_(shown, shown)], names, Path(f"{stem}-confusion.png"), percent=True)
    facts = {"dataset": name, "split": options.split, "up": scenes.up, "labels_from": scenes.labels_from}
    return {**facts, "scale": scale, "votes": votes, "units": doubts[0], **result.summary()}


def _check(options: Namespace) -> None:
    if options.check != "score":
        raise InputError(
            f"{options.check} is for models of whole shapes; {options.model} labels scenes, which depend on "
            "their size and on which way is up, so use eval score"
        )
    flags = {
        "--rotate": options.rotate,
        "--infer-category": options.infer_category,
        "--data.variant": options.variant,
    }
    for flag, given in flags.items():
        if given:
            raise InputError(f"{flag} is for models of whole shapes; {options.model} labels scenes")


def rows_to_score(
    scenes: Scenes, split: str, test: float | list[str], met: dict[str, list[str]]
) -> np.ndarray:
    if split == "validation":
        rows = np.flatnonzero(np.isin(scenes.fingerprints, met.get("validation", [])))
        if len(rows) == 0:
            raise InputError("none of these scenes was held out for validation; leave out --split")
        return rows
    rows = scenes.unseen(test, met)
    if len(rows) == 0:
        raise InputError("the model has met all of these scenes in training or validation; give others")
    if len(rows) < len(scenes):
        note(f"Leaving out {len(scenes) - len(rows)} of {len(scenes)} scenes: met, or not for testing")
    if scenes.ignored:
        note(f"Ignored, as unlabelled or outside the split's folders: {some(scenes.ignored)}")
    return rows
