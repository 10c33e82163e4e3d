from dataclasses import replace

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError, PointCloud
from pcloud.data.catalogue import Source
from pcloud.data.module import ShapeData
from pcloud.geometry import GeometrySettings
from tests.support import CUBE, blob, trainer

IDS = np.array([2, 2, 7, 40, 7, 0])


def fill(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(root / name, blob(6, seed))
    return Source("class-folders", str(root))


def labelled(root, **settings):
    return Source("labelled-files", str(root), test=0, **settings).open("train")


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
    train, test = source.open("train"), source.open("test")
    assert train.classes == ["bowl", "cup"] and sorted(test.names) == sorted(names[1::2])
    assert all(train.classes[label] in name for label, name in zip(train.labels, train.names, strict=True))


def test_a_class_may_be_called_train(tmp_path):
    assert fill(tmp_path, "train/a.xyz", "bus/a.xyz").open("train").classes == ["bus", "train"]


def test_clutter_is_ignored_and_notes_are_reported(tmp_path):
    source = fill(
        tmp_path, "a/1.xyz", "b/1.txt", "__MACOSX/a/._1.xyz", "a/.hidden.xyz", "a/1.jpg", "stray.xyz"
    )
    (tmp_path / "a" / "notes.txt").write_text("Scanned on 3 May 2020.\n1. the blue cup\n")
    (tmp_path / "a" / "again").symlink_to(tmp_path)
    (tmp_path / "empty").mkdir()
    shapes = source.open("train")
    assert (shapes.names, shapes.ignored) == (["a/1.xyz", "b/1.txt"], ["stray.xyz", "a/notes.txt"])


def test_the_split_is_seeded_and_a_model_is_scored_on_files_that_it_has_not_met(tmp_path):
    source = fill(tmp_path, *(f"{name}/{item}.xyz" for name in "ab" for item in range(10)))
    train, test = source.open("train"), source.open("test")
    assert np.bincount(test.labels).tolist() == [2, 2] and not set(train.names) & set(test.names)
    assert len(train) == 16 and source.open("test").names == test.names

    source = replace(source, seen=train.fingerprints)
    (tmp_path / train.names[0]).rename(tmp_path / "a" / "renamed.xyz")
    np.savetxt(tmp_path / "b" / "new.xyz", blob(6, 99))
    assert sorted(source.open("test").names) == sorted([*test.names, "b/new.xyz"])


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
        ("a.label.npy", lambda path: np.save(path, IDS[:, None])),
    ],
)
def test_a_label_file_beside_the_cloud(name, save, tmp_path):
    fill(tmp_path, "a.xyz")
    save(tmp_path / name)
    shapes = labelled(tmp_path)
    assert shapes.names == ["a.xyz"] and shapes.parts[0].tolist() == IDS.tolist() and not shapes.ignored


def test_semantickitti_labels_lose_their_instance_bits(tmp_path):
    np.float32(np.column_stack([blob(6), np.zeros(6)])).tofile(tmp_path / "0.bin")
    np.uint32(IDS + (5 << 16)).tofile(tmp_path / "0.label")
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
