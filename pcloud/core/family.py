"""The families of training runs. Each has its own data, task and config keys."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import yaml
from lightning import LightningDataModule

from pcloud.core.terminal import track
from pcloud.core.training.task import Task
from pcloud.dynamics.datasets.module import EPISODE_SETS, EpisodeData
from pcloud.dynamics.model.interlacer import Interlacer
from pcloud.dynamics.task import make_dynamics_task
from pcloud.graphs.datasets.module import GraphData
from pcloud.graphs.datasets.pyg import GRAPH_SETS
from pcloud.graphs.model.network import GraphNetwork
from pcloud.graphs.task import make_graph_task
from pcloud.scenes.datasets import SCENE_SETS
from pcloud.scenes.datasets.module import SceneData
from pcloud.scenes.model import SceneNetwork
from pcloud.scenes.task import make_scene_task
from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.model.pct import PctClassifier
from pcloud.shapes.model.segmenter import PctSegmenter
from pcloud.shapes.task import make_task
from pcloud.video.datasets.module import VIDEO_SETS, VideoData
from pcloud.video.model.network import VisualNetwork
from pcloud.video.task import make_visual_task


class TrackedShapes(ShapeData):
    __doc__ = ShapeData.__doc__
    track = staticmethod(track)


class TrackedScenes(SceneData):
    __doc__ = SceneData.__doc__
    track = staticmethod(track)


class TrackedGraphs(GraphData):
    __doc__ = GraphData.__doc__
    track = staticmethod(track)


class Family(NamedTuple):
    """What LightningCLI builds for some datasets."""

    things: str
    data: type[LightningDataModule]
    make_task: Callable[..., Task]
    linked: tuple[str, ...]  # the data's attributes that are arguments of the task
    networks: Collection[type]


SHAPES = Family(
    "shapes", TrackedShapes, make_task, ("classes", "scheme", "geometry"), (PctClassifier, PctSegmenter)
)
SCENES = Family("scenes", TrackedScenes, make_scene_task, ("names", "counts", "geometry"), (SceneNetwork,))
DYNAMICS = Family("dynamics", EpisodeData, make_dynamics_task, ("geometry", "motion"), (Interlacer,))
VIDEOS = Family("videos", VideoData, make_visual_task, ("geometry", "motion"), (VisualNetwork,))
GRAPHS = Family("graphs", TrackedGraphs, make_graph_task, ("names", "counts", "geometry"), (GraphNetwork,))
# The config that fine-tunes each kind of network on the user's own files.
FINE_TUNING = {
    PctClassifier: "classify",
    PctSegmenter: "segment",
    SceneNetwork: "scenes",
    Interlacer: "dynamics",
    VisualNetwork: "visual",
    GraphNetwork: "graphs",
}


def family_of(arguments: list[str]) -> Family:
    """That of the dataset which the arguments end on. It must be known before they can be parsed."""
    name = ""
    for place, word in enumerate(arguments):
        flag, _, value = word.partition("=")
        value = value or "".join(arguments[place + 1 : place + 2])
        try:
            if flag == "--config":
                name = str(yaml.safe_load(Path(value).read_bytes())["data"]["name"])
            elif flag == "--data":
                name = str(yaml.safe_load(value)["name"])
            elif flag == "--data.name":
                name = value
        except (yaml.YAMLError, KeyError, TypeError):
            continue  # it names no dataset, or the parser will say what is wrong with it
    named = (SCENE_SETS, SCENES), (EPISODE_SETS, DYNAMICS), (VIDEO_SETS, VIDEOS), (GRAPH_SETS, GRAPHS)
    return next((family for names, family in named if name in names), SHAPES)
