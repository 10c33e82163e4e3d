"""Diagnose a scene segmenter on crops like those that it is trained on. Each level has its own graph."""

from contextlib import ExitStack

import numpy as np
import torch

from pcloud.core import UNLABELLED, mix_seeds
from pcloud.core.attention import (
    Attended,
    Outcome,
    Queries,
    disrupt_messages,
    record_attention,
    sample_queries,
)
from pcloud.errors import InputError
from pcloud.ops import spectral_coordinates
from pcloud.progress import Track, silent
from pcloud.scenes import SceneNetwork, Scenes, SceneSegmenter
from pcloud.scenes.datasets.crops import Labelled, choose_centre, cut
from pcloud.scenes.geometry import Pyramid, build_pyramid, scene_points
from pcloud.scenes.scoring.iou import figures, match_classes

CROP = 20_000  # points


class SceneProbe:
    """A `Probe` of `model` on `crops` crops of some `rows` of the scenes, which take turns.

    It is compared with `other`.

    Raises:
        InputError: the two models have different voxels, or no point of the crops has a label.
    """

    def __init__(
        self,
        model: SceneSegmenter,
        scenes: Scenes,
        rows: np.ndarray,
        other: SceneSegmenter,
        seed: int = 0,
        *,
        crops: int,
        scale: float | None = None,
        track: Track = silent,
    ) -> None:
        settings = model.geometry
        theirs = other.geometry
        if theirs.voxels != settings.voxels:
            raise InputError(
                f"the models have voxels of {settings.voxels} and {theirs.voxels}, so their tokens differ; "
                "compare models with the same geometry.voxels"
            )
        self.model = model
        self.seed = seed
        self.classes = match_classes(model.names, scenes)
        self.other = other.network
        self.crops: list[Labelled] = []
        self.pyramids: list[tuple[Pyramid, Pyramid]] = []
        random = np.random.default_rng(seed)
        chosen = random.permutation(rows)[:crops]
        for step in track(range(len(chosen)), "Cropping"):
            scene = scenes.read(chosen[step])
            ids, places = np.unique(scene.labels[scene.cloud.finite], return_inverse=True)
            labels = np.array([self.classes.places.get(label, UNLABELLED) for label in ids.tolist()])[places]
            wholes = [
                Labelled(scene_points(scene.cloud, own.inputs, scenes.up, scale), labels)
                for own in (settings, theirs)
            ]
            for _ in range(step, crops, len(chosen)):
                centre = wholes[0].scene.points[choose_centre(wholes[0], 0.0, random)]
                crop, their_crop = (cut(whole, centre, CROP) for whole in wholes)
                pyramid = build_pyramid(crop.scene, settings, model.network.spectral)
                second = build_pyramid(their_crop.scene, theirs, self.other.spectral)
                self.crops.append(crop)
                self.pyramids.append((pyramid, second))
        if all((crop.labels == UNLABELLED).all() for crop in self.crops):
            raise InputError("no point of these scenes has a label; give others, or check data.unlabelled")

    def __len__(self) -> int:
        return len(self.crops)

    def attend(self, item: int) -> list[Attended]:
        pyramid, second = self.pyramids[item]
        queries = [sample_queries(level.sizes[0], mix_seeds(self.seed, item)) for level in pyramid.levels]
        found = _attend(self.model.network, pyramid, queries), _attend(self.other, second, queries)
        graphs = [level.edges.graph(level.sizes) for level in pyramid.levels]
        return [part for part in map(Attended, graphs, queries, *found) if part.layers]

    def score(self, grade: str | None, track: Track) -> Outcome:
        model = self.model
        said = []
        for item in track(range(len(self)), "Scoring"):
            pyramid = self._disrupted(item, grade) if grade else self.pyramids[item][0]
            scores = model.network(pyramid.to(model.device)).float().softmax(1).cpu().numpy()
            if model.strata:
                model.strata.apply(self.crops[item].scene.points, scores, list(model.names))
            said.append(scores.argmax(1))
        truth = np.concatenate([crop.labels for crop in self.crops])
        labels = np.concatenate(said)
        confusion = np.zeros((len(self.classes.ids),) * 2, np.int64)
        counted = truth != UNLABELLED
        np.add.at(confusion, (truth[counted], labels[counted]), 1)
        return Outcome("miou", figures(confusion)["miou"], labels)

    def _disrupted(self, item: int, grade: str) -> Pyramid:
        pyramid = self.pyramids[item][0]
        levels = [
            level._replace(edges=disrupt_messages(level.edges, grade, mix_seeds(self.seed, item, number)))
            for number, level in enumerate(pyramid.levels)
        ]
        if self.model.network.spectral:  # the coarsest graph's, which finer voxels inherit
            graph = levels[-1].edges.graph(levels[-1].sizes)
            spectrum = spectral_coordinates(graph, self.model.geometry.m, tolerance=1e-3).vectors[0].float()
            for number, level in reversed(list(enumerate(levels))):
                levels[number] = level._replace(spectrum=spectrum)
                spectrum = spectrum[level.parents]
        return pyramid._replace(levels=levels)


def _attend(network: SceneNetwork, pyramid: Pyramid, queries: list[Queries]) -> list[list[torch.Tensor]]:
    """The attention of each level's blocks."""
    with ExitStack() as stack:
        levels = [stack.enter_context(own) for own in map(record_attention, network.stages, queries)]
        network(pyramid.to(next(network.parameters()).device))
    return [[layer[0] for layer in layers] for layers in levels]
