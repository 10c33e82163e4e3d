"""Diagnose a shape classifier or a part segmenter.

Such a model has two graphs: that of the points gives the spectrum, and that of the tokens gives
walks and windows. Hops are counted on the second. Disruption damages both.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcloud import ops
from pcloud.cloud import PointCloud
from pcloud.core import mix_seeds
from pcloud.core.attention import Attended, Outcome, disrupt, record_attention
from pcloud.geometry.meshes import sample_surface
from pcloud.nn import Context
from pcloud.nn.graph_context import with_graph
from pcloud.progress import Track
from pcloud.shapes import Classifier, Segmenter, Shapes, score, score_parts
from pcloud.shapes.geometry import Description, GeometrySettings, Surface, describe, patch, prepare
from pcloud.shapes.model.pct import TOKEN_NEIGHBOURS, PctEncoder


class ShapeProbe:
    """A `Probe` of `model` on `shapes`, against `other`.

    The other model is given the same points and the same centres, in its own pose.
    """

    def __init__(
        self,
        model: Classifier | Segmenter,
        shapes: Shapes,
        other: Classifier | Segmenter,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.shapes = shapes
        self.seed = seed
        self.other = other.network
        tokens = model.geometry.centres[-1]
        centres = [*(max(earlier, tokens) for earlier in other.geometry.centres[:-1]), tokens]
        self.other_geometry = replace(other.geometry, points=model.geometry.points, centres=centres)

    def __len__(self) -> int:
        return len(self.shapes)

    def attend(self, item: int) -> list[Attended]:
        settings = self.model.geometry
        cloud = self.shapes.cloud(item)
        samples = sample_surface(cloud, settings.points)
        cloud = PointCloud(cloud.points[cloud.finite] if samples is None else samples)
        points, rows, _ = prepare(cloud, settings, self.shapes.up)
        surface = theirs = describe([points], settings).surface
        if self.other_geometry != settings:
            # In the same order, farthest-point sampling starts from the same point.
            points = prepare(cloud, self.other_geometry, self.shapes.up).whole[rows]
            theirs = describe([points], self.other_geometry).surface
        layers, centres = _attend(self.model.network, surface, settings)
        other, their_centres = _attend(self.other, theirs, self.other_geometry)
        graph = ops.knn_graph(surface.points[0, centres], TOKEN_NEIGHBOURS)
        return [Attended(graph, None, layers, other if centres.equal(their_centres) else None)]

    def score(self, grade: str | None, track: Track) -> Outcome:
        with ExitStack() as stack:
            model = stack.enter_context(_disrupted(self.model, grade, self.seed)) if grade else self.model
            if isinstance(model, Segmenter):
                parts = score_parts(model, self.shapes, track=track)
                return Outcome(
                    "instance_miou", parts.summary()["instance_miou"], np.concatenate(parts.predicted)
                )
            result = score(model, self.shapes, track=track)
            return Outcome("accuracy", result.summary()["accuracy"], result.predicted)


def _attend(network: PctEncoder, surface: Surface, settings: GeometrySettings) -> tuple[list[Tensor], Tensor]:
    """Each block's attention, and the point at the centre of each token."""
    geometry = patch(surface, settings)
    centres = torch.arange(settings.points)
    for stage in geometry.stages:
        centres = centres[stage.centres[0]]
    with record_attention(network) as layers:
        network.encode(geometry.to(next(network.parameters()).device))
    return [layer[0] for layer in layers], centres


@contextmanager
def _disrupted(model: Classifier | Segmenter, grade: str, seed: int) -> Iterator[Classifier | Segmenter]:
    """The model as it would be on damaged graphs. Its points, patches and tangent planes stay whole."""
    settings = model.geometry
    blocks = model.network.blocks
    clouds, tokens = (map(partial(mix_seeds, seed, stream), count()) for stream in range(2))

    def probabilities(given: Surface | Description, *rest: Any) -> Any:
        surface = given.surface if isinstance(given, Description) else given
        spectrum = torch.zeros_like(surface.spectrum)
        for row, length in enumerate(surface.lengths.tolist()):
            points = surface.points[row, :length]
            graph = ops.knn_graph(points, settings.k, settings.backend, weighting=settings.weighting)
            spectrum[row, :length] = ops.spectral_coordinates(
                disrupt(graph, grade, next(clouds)),
                settings.m,
                normalised=settings.normalised,
                signs=settings.signs,
            ).vectors
        surface = surface._replace(spectrum=spectrum)
        changed: Any = given._replace(surface=surface) if isinstance(given, Description) else surface
        return model.probabilities(changed, *rest)

    def token_graph(positions: Tensor) -> ops.Graph:
        parts = []
        for cloud in positions:
            graph = disrupt(ops.knn_graph(cloud, TOKEN_NEIGHBOURS), grade, next(tokens))
            owners, others, weights = map(torch.from_numpy, graph.edges())
            links = torch.stack([others, owners])  # this way round they keep their order, which walks follow
            parts.append(ops.Edges.from_list(links, len(cloud), weights=weights).to(cloud.device))
        return ops.Edges.join(parts).graph([positions.shape[1]] * len(parts))

    shared: list[Context] = []

    def rewire(block: nn.Module, arguments: tuple[Tensor, Context]) -> tuple[Tensor, Context]:
        features, context = arguments
        if block is blocks[0]:
            shared[:] = [with_graph(context, blocks, partial(token_graph, context.get("positions")))]
        return features, shared[0]

    stand_in: Any = copy(model)
    stand_in.probabilities = probabilities
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(rewire))
        yield stand_in
