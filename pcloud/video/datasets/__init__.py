"""The datasets of RGB-D video. Each reader gives `Videos` for the split "train", "valid" or "test"."""

from pcloud.core import Dataset
from pcloud.registry import Registry, resolve

DATASETS: Registry[Dataset] = Registry(
    {
        "videos": Dataset(
            lambda source, split, track: resolve("pcloud:open_videos")(source.path, split, track=track),
            "point --data.root at a folder of videos; pcloud simulate --cameras 2 records some",
            splits=lambda source: resolve("pcloud.io.rgbd:video_splits")(source.path),
        )
    },
    "pcloud.datasets.video",
)
