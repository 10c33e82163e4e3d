import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError, PointCloud
from pcloud.core.datasets.source import Source
from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.datasets.own import divide, unseen
from pcloud.shapes.geometry import GeometrySettings
from tests.support import CUBE, blob, trainer

IDS = np.array([2, 2, 7, 40, 7, 0])


def fill(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(root / name, blob(6, seed))
    return Source("class-folders", str(root))


def sides(source, met=None):
    shapes = source.open("train")
    return [{shapes.names[row] for row in rows} for rows in divide(shapes, 0.15, 0.15, met or {})]


def labelled(root, **settings):
    return Source("labelled-files", str(root), **settings).open("train")


@pytest.mark.parametrize(
    "layout", ["{c}/{s}/{n}", "{s}/{c}/{n}", "data/set/{s}/{c}/{n}", "data/{c}/{s}/deep/{n}"]
)
def test_a_test_folder_is_the_test_split_wherever_it_stands(layout, tmp_path):
    names = [
        layout.format(c=c, s=s, n=n)
        for c in ("cup", "bowl")
        for s, n in (("train", "a.xyz"), ("test", "b.txt"))
    ]
    source = fill(tmp_path, *names)
    train = source.open("train")
    assert train.classes == ["bowl", "cup"] and sides(source)[2] == {*names[1::2]}
    assert all(train.classes[label] in name for label, name in zip(train.labels, train.names, strict=True))


def test_a_class_may_be_called_train(tmp_path):
    assert fill(tmp_path, "train/a.xyz", "bus/a.xyz").open("train").classes == ["bus", "train"]


def test_clutter_is_ignored_and_notes_are_reported(tmp_path):
    source = fill(
        tmp_path, "a/1.xyz", "b/1.txt", "__MACOSX/a/._1.xyz", "a/.hidden.xyz", "a/1.jpg", "stray.xyz"
    )
    (tmp_path / "a" / "notes.txt").write_text("Scanned on 3 May 2020.\n1. the blue cup\n")
    (tmp_path / "a" / "again").symlink_to(tmp_path)
    for name in ("c/1.fbx", "runs/x/last.ckpt", "runs/x/metrics.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1,2,3,4\n")
    shapes = source.open("train")
    assert (shapes.names, shapes.ignored) == (["a/1.xyz", "b/1.txt"], ["a/notes.txt", "c", "stray.xyz"])


@pytest.mark.parametrize(
    "text", ["x|y|z\n1|2|3\n", "name,x,y,z\np,1,2,3\n", "nan,nan,nan\n" * 9000 + "1,2,3\n"], ids=len
)
def test_no_table_of_points_is_taken_for_a_note(text, tmp_path):
    source = fill(tmp_path, "a/1.xyz", "b/1.xyz")
    (tmp_path / "a/2.csv").write_text(text)
    assert "a/2.csv" in source.open("train").names


@pytest.mark.parametrize(
    "folders", [("train/a", "train/b", "held/a", "held/b"), ("chair/train", "chair/test")]
)
def test_splits_are_not_taken_for_classes(folders, tmp_path):
    with pytest.raises(InputError, match="look like splits"):
        fill(tmp_path, *(f"{folder}/1.xyz" for folder in folders)).open("train")


def test_val_folders_validate_or_without_test_folders_test(tmp_path):
    names = {
        split: {f"{split}/{name}/{item}.xyz" for name in "ab" for item in range(3)}
        for split in ("train", "val", "test")
    }
    train, validation, test = sides(fill(tmp_path / "two", *names["train"], *names["val"]))
    assert (train | validation, test, len(validation)) == (names["train"], names["val"], 2)
    assert sides(fill(tmp_path / "three", *set().union(*names.values()))) == list(names.values())


def test_copies_stay_on_one_side(tmp_path):
    source = fill(tmp_path, *(f"{name}/{item}.xyz" for name in "ab" for item in range(10)))
    for path in list(tmp_path.rglob("*.xyz")):
        pcloud.write(path.with_suffix(".ply"), pcloud.read(path))
        path.with_name(f"{path.stem} copy.xyz").write_bytes(path.read_bytes())
    assert [(len(side), len({name[:3] for name in side})) for side in sides(source)] == [
        (36, 12),
        (12, 4),
        (12, 4),
    ]


def test_files_that_a_model_has_met_are_never_scored_or_drawn_for_the_test(tmp_path):
    source = fill(tmp_path, *(f"{name}/{item}.xyz" for name in "ab" for item in range(10)))
    shapes, (train, validation, test) = source.open("train"), sides(source)
    assert sides(source) == [train, validation, test] and sorted(name[0] for name in test) == [*"aabb"]
    prints = dict(zip(shapes.names, shapes.fingerprints, strict=True))
    met = {"train": [prints[name] for name in train], "validation": [prints[name] for name in validation]}

    (tmp_path / min(train)).rename(tmp_path / "a" / "renamed.xyz")
    new = {f"a/new{item}.xyz" for item in range(5)}
    for seed, name in enumerate(new, 100):
        np.savetxt(tmp_path / name, blob(6, seed))
    shapes = source.open("train")
    assert {shapes.names[row] for row in unseen(shapes, met)} == test | new
    _, now_validation, now_test = sides(source, met)
    assert len(now_test) == 5 and now_test <= test | new and now_validation <= validation | test | new


def test_a_file_whose_labels_are_missing_does_not_fall_back_on_its_classification(tmp_path):
    for name in "ab":
        pcloud.write(
            tmp_path / f"{name}.las", PointCloud(blob(6), fields={"label": IDS} if name == "a" else {})
        )
    with pytest.raises(InputError, match=r"label in a\.las but the field classification in b\.las"):
        labelled(tmp_path)
    np.savetxt(tmp_path / "a.labels", IDS)
    with pytest.raises(InputError, match=r"no label file, though the others do: b\.las"):
        labelled(tmp_path)


def test_bad_files_are_named_together_whatever_their_split(tmp_path):
    source = fill(tmp_path, "a/train/1.xyz", "b/train/1.xyz", "b/test/1.xyz")
    (tmp_path / "a/train/cut.off").write_text(CUBE[:40])
    (tmp_path / "b/test/empty.txt").touch()
    with pytest.raises(InputError, match=r"2 of 5 files .*cut\.off.*empty\.txt"):
        source.open("train")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.labels", lambda path: np.savetxt(path, IDS, "%d")),
        ("a.seg", lambda path: np.savetxt(path, IDS, "%.1f", newline="\r\n", encoding="utf-8-sig")),
        ("a.txt", lambda path: np.savetxt(path, IDS, "%d")),
        ("a_labels.csv", lambda path: np.savetxt(path, IDS, '"%d"', header="label", comments="")),
        ("a.npy", lambda path: np.save(path, IDS)),
        ("a.label.npy", lambda path: np.save(path, IDS[:, None])),
    ],
)
def test_a_label_file_beside_the_cloud(name, save, tmp_path):
    fill(tmp_path, "a.xyz")
    save(tmp_path / name)
    shapes = labelled(tmp_path)
    assert shapes.names == ["a.xyz"] and shapes.parts[0].tolist() == IDS.tolist() and not shapes.ignored


def test_semantickitti_labels_lose_their_instance_bits(tmp_path):
    for folder in ("velodyne", "labels"):
        (tmp_path / folder).mkdir()
    np.float32(np.column_stack([blob(6), np.zeros(6)])).tofile(tmp_path / "velodyne/0.bin")
    np.uint32(IDS + (5 << 16)).tofile(tmp_path / "labels/0.label")
    assert labelled(tmp_path).parts[0].tolist() == IDS.tolist()


def test_label_fields_names_and_unlabelled_ids(tmp_path):
    pcloud.write(
        tmp_path / "a.ply", PointCloud(blob(6), fields={"scalar_Label": IDS * 1.0, "other": IDS + 1})
    )
    (tmp_path / "classes.txt").write_text("7 lid\n2: side wall\n")
    shapes = labelled(tmp_path, unlabelled=[0])
    assert shapes.scheme.names == {2: "side wall", 7: "lid", 40: "40"}
    assert shapes.parts[0].tolist() == [2, 2, 7, 40, 7, -1]
    assert list(labelled(tmp_path, label_field="other").scheme.names) == [1, 3, 8, 41]


def test_the_last_column_of_a_file_without_a_header(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([blob(6), blob(6, 1)[:, 0], IDS]))
    assert labelled(tmp_path).parts[0].tolist() == IDS.tolist()


@pytest.mark.parametrize("text", ['"2","side wall"\r\n,\r\n"7","lid"', "2.0;side wall;\n7.0;lid;\n"])
def test_names_as_a_spreadsheet_saves_them(text, tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([blob(6), IDS]))
    (tmp_path / "classes.txt").write_text(text)
    assert labelled(tmp_path).scheme.names == {0: "0", 2: "side wall", 7: "lid", 40: "40"}


def test_a_row_that_is_not_finite_has_no_label(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([np.where(IDS[:, None] == 40, np.nan, blob(6)), IDS]))
    assert labelled(tmp_path).parts[0].tolist() == [2, 2, 7, -1, 7, 0]


def test_ids_alone_are_not_taken_for_names(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([blob(6), IDS]))
    (tmp_path / "classes.txt").write_text("2,\n7,\n")
    with pytest.raises(InputError, match="ids but no names"):
        labelled(tmp_path)


def test_words_as_labels(tmp_path):
    fill(tmp_path, "a.xyz", "b.xyz")
    (tmp_path / "a.labels").write_text("top\nleg\n" * 3)
    (tmp_path / "b.labels").write_text("top\narm\n" * 3)
    shapes = labelled(tmp_path)
    assert shapes.scheme.names == {0: "arm", 1: "leg", 2: "top"} and shapes.parts[1].tolist() == [2, 0] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "a.xyz has no labels"),
        ("".join(f"{row},top\n" for row in range(6)), "one label on each line"),
        ("1\n2\n", "a.labels has 2 labels, but a.xyz has 6 points"),
        ("0.5\n" * 6, "whole numbers"),
        ("1 2\n" * 6, "one label on each line"),
    ],
)
def test_bad_labels_are_refused(text, message, tmp_path):
    fill(tmp_path, "a.xyz")
    if text:
        (tmp_path / "a.labels").write_text(text)
    with pytest.raises(InputError, match=message):
        labelled(tmp_path)


def test_labels_stay_with_their_points_through_thinning_holes_and_sampling(tmp_path):
    for seed, count in enumerate([300, 20, 300, 300]):
        points = blob(count, seed)
        points[:, 2] = np.resize([0, 1], count)
        labels = np.where(points[:, 2] > 0, 9, 4)
        points[3] = np.nan
        pcloud.write(tmp_path / f"{seed}.npz", PointCloud(points, fields={"label": labels}))
    geometry = GeometrySettings(points=64, centres=[4], neighbours=[4])
    data = ShapeData("labelled-files", str(tmp_path), test=0, queries=30, geometry=geometry)
    data.setup("fit")
    data.trainer = trainer()
    for batch in [*data.train_dataloader(), *data.val_dataloader()]:
        for points, parts in zip(batch.queries.points, batch.parts, strict=True):
            heights = points[parts >= 0, 2]
            assert len(heights) in (19, 30, 64)
            assert torch.equal((heights > heights.mean()).long(), parts[parts >= 0])


def test_balance_evens_the_classes_out(tmp_path):
    fill(tmp_path, *(f"a/{item}.xyz" for item in range(19)), *(f"b/{item}.xyz" for item in range(3)))
    geometry = GeometrySettings(points=6, centres=[2], neighbours=[2])
    data = ShapeData("class-folders", str(tmp_path), test=0, validation=0.01, balance=1, geometry=geometry)
    data.setup("fit")
    data.trainer = trainer()
    assert next(iter(data.train_dataloader())).labels.bincount().sub(10).abs().max() <= 2
