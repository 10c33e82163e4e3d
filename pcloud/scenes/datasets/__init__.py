"""The datasets of scenes. Each reader gives all its `Scenes`, which `Scenes.divide` then splits."""

from pcloud.core import Dataset
from pcloud.registry import Registry

DATASETS: Registry[Dataset] = Registry(
    {
        "semantickitti": Dataset(
            "pcloud.scenes.datasets.semantickitti:scans",
            "get the Velodyne scans and the labels from http://www.semantic-kitti.org/dataset.html, unpack "
            "both into one folder and point --data.root at it. Expected: sequences/NN/velodyne/*.bin and "
            "sequences/NN/labels/*.label. For files of your own, set --data.name scenes",
            marks=("sequences/[0-9][0-9]/labels/*.label",),
        ),
        "s3dis": Dataset(
            "pcloud.scenes.datasets.s3dis:rooms",
            "ask for Stanford3dDataset_v1.2_Aligned_Version.zip at "
            "http://buildingparser.stanford.edu/dataset.html and point --data.root at the archive or its "
            "folder. Expected: Area_N/<room>/Annotations/<class>_<k>.txt. For files of your own, set "
            "--data.name scenes",
            marks=("Area_[0-9]/*/Annotations/*.txt",),
        ),
        "lidarhd": Dataset(
            "pcloud.scenes.datasets.own:lidarhd_tiles",
            "get classified tiles from https://geoservices.ign.fr/lidarhd and point --data.root at their "
            "folder. Expected: {train,test}/*.laz",
        ),
        "scenes": Dataset(
            "pcloud.scenes.datasets.own:labelled_scenes",
            "point --data.root at a folder of classified LAS or LAZ files, or other labelled point files",
            resembles="pcloud.scenes.datasets.own:look_like_scenes",
        ),
        "generated-scenes": Dataset("pcloud.scenes.datasets.generated:generate_scenes"),
    },
    "pcloud.datasets.scenes",
)
