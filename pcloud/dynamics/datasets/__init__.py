"""The datasets of particles. Each reader gives `Episodes` for the split "train", "valid" or "test"."""

from pcloud.core import Dataset
from pcloud.registry import Registry, resolve

DATASETS: Registry[Dataset] = Registry(
    {
        "episodes": Dataset(
            lambda source, split, track: resolve("pcloud:open_episodes")(source.path, split),
            "point --data.root at a folder or file of episodes; pcloud simulate records some",
            splits=lambda source: resolve("pcloud.io.episodes:episode_files")(source.path),
        ),
        "cube_toss": Dataset(
            "pcloud.dynamics.datasets.tosses:read",
            "datasets/cube_toss.md says where the tosses come from, and how to store them",
            splits="pcloud.dynamics.datasets.tosses:splits",
        ),
    },
    "pcloud.datasets.dynamics",
)
