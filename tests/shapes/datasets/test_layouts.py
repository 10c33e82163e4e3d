import shutil
import tarfile

import numpy as np
import pytest

from pcloud import InputError
from pcloud.core.datasets.source import Source
from pcloud.core.datasets.splits import split_off_validation
from tests.support import CUBE, blob, write_modelnet, write_shard

CLASSES = ["bed", "night_stand"]


def write_meshes(folder):
    for name in reversed(CLASSES):
        for split, count in (("train", 3), ("test", 1)):
            (folder / name / split).mkdir(parents=True)
            (folder / name / split / f"._{name}_0000.off").write_bytes(b"\0\5")
            (folder / name / split / "notes.txt").write_text("to do")
            for item in range(count):
                (folder / name / split / f"{name}_{item:04}.off").write_text(CUBE)


def write_resampled(folder):
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
        for item in range(4):
            np.savetxt(folder / name / f"{name}_{item:04}.txt", np.tile(blob(40, item), 2), delimiter=",")
    lists = {
        "shape_names": CLASSES,
        "train": [f"{name}_{item:04}" for name in CLASSES for item in range(3)],
        "test": [f"{name}_0003" for name in CLASSES],
    }
    for name, lines in lists.items():
        (folder / f"modelnet40_{name}.txt").write_text("\r\n".join([*lines, "", ""]), encoding="utf-8-sig")


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
@pytest.mark.parametrize(
    ("write", "up", "points"),
    [
        (lambda folder: write_modelnet(folder, CLASSES), "z", 40),
        (write_meshes, "z", 8),
        (write_resampled, "y", 40),
    ],
    ids=["hdf5", "meshes", "resampled"],
)
def test_each_modelnet_layout_from_a_folder_or_an_archive(tmp_path, write, up, points, packing):
    root = tmp_path / "download"
    write(root / "ModelNet40")
    write_meshes(root / "__MACOSX")
    (root / "ModelNet40" / ".DS_Store").write_bytes(b"\0")
    (root / "ModelNet40" / "notes").mkdir()
    source = Source("modelnet40", shutil.make_archive(str(root), packing, root) if packing else str(root))
    train = source.open("train")
    assert list(train.classes) == CLASSES and train.up == up
    assert sorted(train.labels) == [0, 0, 0, 1, 1, 1] and set(source.open("test").labels) == {0, 1}
    assert [len(train.cloud(item)) for item in range(6)] == [points] * 6


def test_the_official_hdf5_release_has_y_up_unless_told_otherwise(tmp_path):
    root = str(write_modelnet(tmp_path, CLASSES, points=2048))
    assert Source("modelnet40", root).open("test").up == "y"
    assert Source("modelnet40", root, up="z").open("test").up == "z"


def test_scanobjectnn_takes_the_hardest_variant_of_the_main_split(tmp_path):
    for folder, label in (("main_split_nobg", 0), ("split1", 0), ("main_split", 10)):
        (tmp_path / "h5_files" / folder).mkdir(parents=True)
        for variant, count in (("objectdataset", 2), ("objectdataset_augmentedrot_scale75", 3)):
            path = tmp_path / "h5_files" / folder / f"training_{variant}.h5"
            write_shard(path, [blob(20)] * count, [label] * count)
    shapes = Source("scanobjectnn", str(tmp_path)).open("train")
    assert [shapes.classes[label] for label in shapes.labels] == ["bed"] * 3 and shapes.up == "y"
    assert len(Source("scanobjectnn", str(tmp_path), variant="objectdataset").open("train")) == 2
    with pytest.raises(InputError, match=r"test_objectdataset.* is missing"):
        Source("scanobjectnn", str(tmp_path)).open("test")


@pytest.mark.parametrize(("name", "layout"), [("modelnet40", "train,test"), ("scanobjectnn", "main_split")])
def test_a_missing_dataset_says_where_to_get_it_and_what_is_expected(tmp_path, name, layout):
    for root in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match=f"https://.*Expected: .*{layout}"):
            Source(name, str(root)).open("train")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda shard: shard.unlink(), "is missing"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:3000]), "not a whole HDF5"),
        (lambda shard: write_shard(shard, [blob(9)], [2]), "label 2"),
        (lambda shard: write_shard(shard, [blob(9)], [0, 1]), "B labels"),
    ],
)
def test_a_damaged_shard_is_named(tmp_path, damage, message):
    damage(write_modelnet(tmp_path, CLASSES) / "ply_data_train0.h5")
    with pytest.raises(InputError, match=f"ply_data_train0.h5.*{message}"):
        Source("modelnet40", str(tmp_path)).open("train")


def test_an_archive_that_is_cut_short_or_reaches_outside_is_refused(tmp_path):
    root = write_modelnet(tmp_path / "data", CLASSES)
    shutil.make_archive(str(root), "zip", root)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "data.zip").read_bytes()[:500])
    with tarfile.open(tmp_path / "outside.tar", "w") as archive:
        archive.add(root / "shape_names.txt", "../escaped.txt")
    for name, cause in (("cut.zip", "not a whole zip or tar"), ("outside.tar", "which is outside")):
        with pytest.raises(InputError, match=cause):
            Source("modelnet40", str(tmp_path / name), cache=str(tmp_path / "cache")).open("train")
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}


def test_validation_takes_a_share_of_each_class_and_leaves_each_a_training_shape():
    labels = np.repeat([0, 1, 2], [100, 10, 1])
    train, held = split_off_validation(labels, 0.2)
    assert np.bincount(labels[held], minlength=3).tolist() == [20, 2, 0]
    assert sorted([*train, *held]) == list(range(111))
    assert set(split_off_validation(labels, 0.05)[1]) < set(held)


def test_the_real_modelnet40(real_data):
    source = Source("modelnet40", str(real_data / "modelnet40"))
    train, test = source.open("train"), source.open("test")
    assert (len(train), len(test), len(test.classes), test.up) == (9843, 2468, 40, "z")
    assert all(
        name.startswith(test.classes[label]) for name, label in zip(test.names, test.labels, strict=True)
    )


@pytest.mark.parametrize("up", ["y", "z"])
def test_modelnets_up_axis_is_told_from_its_flat_classes(tmp_path, up):
    root = write_modelnet(tmp_path, ["airplane", "vase"], count=24)
    sizes = np.where(np.array([*"xyz"]) == up, 0.2, 1) ** np.resize([1, -1], 24)[:, None]
    points = np.random.default_rng(0).normal(size=(24, 1024, 3)) * sizes[:, None]
    write_shard(root / "ply_data_test0.h5", points, np.arange(24) % 2)
    assert Source("modelnet40", str(root)).open("test").up == up


def test_where_the_shapes_do_not_tell_it_the_assumption_is_said(tmp_path, command):
    write_modelnet(tmp_path / "data", ["cup", "vase"])
    assert "so z is assumed; set data.up" in command("info", "data").err
