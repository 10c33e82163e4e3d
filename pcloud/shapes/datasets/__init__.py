"""The datasets of shapes. Each reader gives `Shapes` for the split "train" or "test"."""

from pcloud.core import Dataset
from pcloud.registry import Registry, resolve

# The user's own files, which are read whole and divided later.
OWN = ("class-folders", "labelled-files")
DATASETS: Registry[Dataset] = Registry(
    {
        "shapenetpart": Dataset(
            "pcloud.shapes.datasets.shapenetpart:read_split",
            "get shapenet_part_seg_hdf5_data.zip or "
            "shapenetcore_partanno_segmentation_benchmark_v0_normal.zip, "
            "under the terms of https://shapenet.org, and point --data.root at the archive or its folder. "
            "Expected: {train,val,test}_hdf5_file_list.txt, all_object_categories.txt and HDF5 shards; or "
            "<synset>/<id>.txt with synsetoffset2category.txt and train_test_split. For files of your own, "
            "set --data.name labelled-files",
            marks=("all_object_categories.txt", "synsetoffset2category.txt"),
        ),
        "scanobjectnn": Dataset(
            "pcloud.shapes.datasets.scanobjectnn:read_split",
            "get h5_files.zip from https://hkust-vgd.github.io/scanobjectnn/ and point --data.root at the "
            "archive or its folder. Expected: main_split/{training,test}_objectdataset*.h5. For files of "
            "your own, set --data.name class-folders",
            marks=("training_objectdataset*.h5",),
        ),
        "modelnet40": Dataset(
            "pcloud.shapes.datasets.modelnet:read_split",
            "get https://modelnet.cs.princeton.edu/ModelNet40.zip and point --data.root at the archive or "
            "its folder. Expected: <class>/{train,test}/*.off; or {train,test}_files.txt, shape_names.txt "
            "and HDF5 shards; or <class>/<class>_NNNN.txt with modelnet40_{shape_names,train,test}.txt. For "
            "files of your own, set --data.name class-folders",
            marks=("train_files.txt", "modelnet*_shape_names.txt", "night_stand/train/*.off"),
        ),
        "labelled-files": Dataset(
            "pcloud.shapes.datasets.own:labelled_files",
            "point --data.root at a folder of files, each with a label field or a label file",
            resembles="pcloud.shapes.datasets.own:has_point_labels",
        ),
        "class-folders": Dataset(
            "pcloud.shapes.datasets.own:class_folders",
            "point --data.root at a folder that holds a folder of files for each class",
            resembles=lambda source: True,  # its reader says what is missing
        ),
        "generated": Dataset(
            lambda source, split, track: resolve("pcloud.shapes.datasets.generated:generate")(split)
        ),
        "generated-parts": Dataset(
            lambda source, split, track: resolve("pcloud.shapes.datasets.generated:generate_parts")(split)
        ),
    },
    "pcloud.datasets.shapes",
)
