import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcloud
from pcloud import InputError, PointCloud
from pcloud.core.datasets.source import Source, recognise
from pcloud.scenes.datasets import s3dis
from pcloud.scenes.datasets import scenes as scenes_module
from pcloud.scenes.datasets.scenes import Scenes
from tests.support import blob


def opened(name, root, **options):
    return Source(name, str(root), **options).open()


def write_scan(root, sequence, number, labels=(10, 40)):
    folder, count = root / "sequences" / sequence, len(labels or "ab")
    (folder / "velodyne").mkdir(parents=True, exist_ok=True)
    points = blob(count, 100 * int(sequence) + number) - 3
    np.c_[points, np.full(count, 0.5)].astype("<f4").tofile(folder / "velodyne" / f"{number:06}.bin")
    if labels:
        (folder / "labels").mkdir(exist_ok=True)
        np.array(labels, "<u4").tofile(folder / "labels" / f"{number:06}.label")


def write_room(root, room, **objects):
    folder = root / room / "Annotations"
    folder.mkdir(parents=True)
    for name, text in objects.items():
        (folder / f"{name}.txt").write_bytes(text)
    (folder.parent / f"{folder.parent.name}.txt").write_bytes(b"".join(objects.values()))


def write_tile(path, labels, seed=0, field="classification"):
    pcloud.write(path, PointCloud(blob(len(labels), seed), fields={field: np.array(labels)}))


def named(names, roles=None, fingerprints=None):
    return Scenes(names, [], {}, fingerprints or names, roles or [""] * len(names), "")


def sides(scenes, *arguments):
    return [[scenes.names[row] for row in rows] for rows in scenes.divide(*arguments)]


def test_semantickitti_in_a_wrapped_archive(tmp_path):
    root = tmp_path / "kitti" / "dataset"
    raw = [0, 1, 52, 99, 10 + (7 << 16), 252, 253, 254, 255, 13, 16, 256, 257, 259, 258, 60, 81]
    write_scan(root, "00", 0, raw)
    write_scan(root, "08", 0)
    write_scan(root, "11", 0, None)
    archive = tmp_path / shutil.make_archive(str(tmp_path / "kitti"), "zip", root.parent)
    assert recognise(archive).name == "semantickitti"
    scenes = pickle.loads(pickle.dumps(opened("semantickitti", archive)))
    scene = scenes.read(0)
    assert scene.labels.tolist() == [-1] * 4 + [10, 10, 31, 30, 32] + [20] * 5 + [18, 40, 81]
    assert scene.labels.dtype == np.int64 and "intensity" in scene.cloud.fields
    assert len(scenes.classes) == 19 and scenes.ignored == ["dataset/sequences/11/velodyne"]
    assert sides(scenes, 0.5, 0.5, {}) == [[scenes.names[0]], [], [scenes.names[1]]]
    assert scenes.class_counts([0, 1])[[0, 8]].tolist() == [3, 2]


def test_a_scan_with_missing_or_short_labels_is_named(tmp_path):
    write_scan(tmp_path, "00", 0)
    (tmp_path / "sequences/00/labels/000000.label").write_bytes(bytes(4))
    with pytest.raises(InputError, match=r"000000\.label has 1 labels, but 000000\.bin has 2"):
        opened("semantickitti", tmp_path).read(0)
    write_scan(tmp_path, "00", 1, None)
    with pytest.raises(InputError, match=r"000001\.bin has no label file"):
        opened("semantickitti", tmp_path)


def test_a_fingerprint_follows_the_labels_and_not_the_place(tmp_path):
    write_scan(tmp_path / "a", "00", 0)
    before = opened("semantickitti", tmp_path / "a").fingerprints
    (tmp_path / "a").rename(tmp_path / "b")
    assert opened("semantickitti", tmp_path / "b/sequences/00/velodyne/000000.bin").fingerprints == before
    write_scan(tmp_path / "b", "00", 0, (10, 48))
    assert opened("semantickitti", tmp_path / "b").fingerprints != before


def test_the_counts_of_many_scenes_are_estimated_from_a_spread(tmp_path, monkeypatch):
    for number in range(6):
        write_scan(tmp_path, "00", number, (10, 10) if number < 3 else (40, 40))
    monkeypatch.setattr(scenes_module, "COUNTED", 2)
    scenes = opened("semantickitti", tmp_path)
    scenes = replace(scenes, readers=[scenes.readers[0], *[None] * 4, scenes.readers[5]])
    assert scenes.class_counts(range(6))[[0, 8]].tolist() == [6, 6]


def test_s3dis_rooms_with_stairs_and_stray_bytes(tmp_path, monkeypatch):
    root = tmp_path / "Stanford3dDataset_v1.2"
    write_room(root, "Area_1/office_1", wall_1=b"0 0 0 1 2 3\n", stairs_1=b"1 1 1 0 0 0\r\n")
    write_room(
        root, "Area_5/hallway_6", ceiling_1=b"2.5 6 3 255\x1051 0\n", floor_12=b"-9.1\x1000 0 0 0 0 0\n"
    )
    assert recognise(tmp_path).name == "s3dis"
    scenes = opened("s3dis", root, cache=str(tmp_path / "cache"))
    assert sides(scenes, 0.1, 0, {}) == [["Area_1/office_1"], [], ["Area_5/hallway_6"]]
    assert [scenes.classes[label] for label in scenes.read(0).labels] == ["clutter", "wall"]
    for cached in (tmp_path / "cache").glob("room-*"):
        cached.write_bytes(cached.read_bytes()[:99])
    assert scenes.read(0).labels.tolist() == [12, 2]

    scenes.read(1)
    monkeypatch.setattr(s3dis, "_object", None)  # so that only the cache can answer
    room = scenes.read(1)
    np.testing.assert_array_equal(room.cloud.points, [[2.5, 6, 3], [-9.1, 0, 0]])
    np.testing.assert_allclose(room.cloud.colors[0], [1, 0.2, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"lamp": b"0 0 0 1 2 3\n"}, "lamp.txt is not named"),
        ({"wall_1": b"0 0 0 1 2 3\n0 0 0 1"}, "wall_1.txt: each point needs 6 numbers"),
        ({"wall_1": b""}, "wall_1.txt: the file is empty"),
        ({"wall_1": b"0 0 0 1 2 300\n"}, "wall_1.txt: a colour"),
        ({"wall_1": "0 0 0 1 2 3\n".encode("utf-16")}, "wall_1.txt: it is not plain text"),
    ],
)
def test_a_bad_room_is_refused(tmp_path, objects, message):
    write_room(tmp_path, "Area_1/office_1", **objects)
    with pytest.raises(InputError, match=message):
        opened("s3dis", tmp_path).read(0)


def test_classified_tiles(tmp_path):
    write_tile(tmp_path / "train/a.laz", [0, 2, 2, 6, 64], 1)
    write_tile(tmp_path / "train/raw.las", [0, 0], 2)
    write_tile(tmp_path / "test/b.las", [2, 9], 3)
    write_tile(tmp_path / "loose.las", [2, 3], 4)
    scenes = opened("scenes", tmp_path)
    assert (scenes.names, scenes.ignored) == (["test/b.las", "train/a.laz"], ["loose.las", "train/raw.las"])
    assert scenes.classes == {2: "ground", 6: "building", 9: "water", 64: "64"}
    assert scenes.read(1).labels.tolist() == [-1, 2, 2, 6, 64]
    assert scenes.class_counts([1]).tolist() == [2, 1, 0, 1]

    fixed = opened("lidarhd", tmp_path)
    assert list(fixed.classes) == [1, 2, 3, 4, 5, 6] and fixed.read(1).labels.tolist() == [-1, 2, 2, 6, -1]
    assert opened("scenes", tmp_path / "train/a.laz", unlabelled=[6]).read(0).labels[[0, 3]].tolist() == [
        0,
        -1,
    ]
    (tmp_path / "classes.txt").write_text("64 hedge\n6 roof\n")
    assert list(opened("scenes", tmp_path).classes.values()) == ["ground", "roof", "water", "hedge"]


def test_words_label_files_and_rows_that_are_not_finite(tmp_path):
    (tmp_path / "words").mkdir()
    (tmp_path / "words/a.csv").write_text("x,y,z,class\n0,0,0,wall\n1,0,0,door\nnan,nan,nan,roof\n")
    (tmp_path / "words/b.csv").write_text("x,y,z,class\n0,1,0,wall\n")
    scenes = opened("scenes", tmp_path / "words")
    assert scenes.classes == {0: "door", 1: "wall"}
    assert [scenes.read(item).labels.tolist() for item in (0, 1)] == [[1, 0, -1], [1]]

    pcloud.write(tmp_path / "a.ply", PointCloud(blob(2)))
    np.array([0, 2], "<u4").tofile(tmp_path / "a.label")
    assert opened("scenes", tmp_path / "a.ply").classes == {0: "0", 2: "2"}


def test_only_new_and_changed_files_are_read_on_opening(tmp_path, monkeypatch):
    root, cache, read = tmp_path / "data", tmp_path / "cache", []
    monkeypatch.setattr(
        "pcloud.core.datasets.source.read", lambda path, columns: read.append(path.name) or pcloud.read(path)
    )
    write_tile(root / "a.las", [2, 6], 1)
    write_tile(root / "b.las", [2, 6], 2)
    opened("scenes", root, cache=str(cache))
    write_tile(root / "b.las", [2, 9], 2)
    assert list(opened("scenes", root, cache=str(cache)).classes) == [2, 6, 9]
    assert read == ["a.las", "b.las", "b.las"]
    for file in cache.glob("*.json"):
        file.write_text("[1")
    assert list(opened("scenes", root, cache=str(cache)).classes) == [2, 6, 9]


def test_refusals_say_what_to_do(tmp_path):
    write_tile(tmp_path / "raw.las", [0, 0])
    for name, message in {
        "semantickitti": "semantic-kitti.org",
        "s3dis": "Area_N",
        "scenes": "no point has a class in the field classification",
    }.items():
        with pytest.raises(InputError, match=message):
            opened(name, tmp_path)
    with pytest.raises(InputError, match=r"does not exist.*ign\.fr"):
        opened("lidarhd", tmp_path / "absent")
    write_tile(tmp_path / "raw.las", [9, 9])
    with pytest.raises(InputError, match="none of the classes"):
        opened("lidarhd", tmp_path)


def test_only_wide_classified_surveys_are_recognised_as_scenes(tmp_path):
    for folder, size in {"tiles": [50, 50, 10], "chairs": [1, 1, 0.5]}.items():
        points = np.random.default_rng(0).random((12_000, 3)) * size
        labels = {"classification": np.arange(12_000) % 3}
        pcloud.write(tmp_path / folder / "a.las", PointCloud(points, fields=labels))
    assert (recognise(tmp_path / "tiles").name, recognise(tmp_path / "chairs").name) == (
        "scenes",
        "labelled-files",
    )


@pytest.mark.parametrize(
    ("count", "shares", "sizes"),
    [
        (1, (0.5, 0.5), [1, 0, 0]),
        (2, (0.01, 0.9), [1, 0, 1]),
        (5, (0.15, 0.2), [4, 0, 1]),
        (20, (0.15, 0.2), [14, 3, 3]),
    ],
)
def test_drawn_shares(count, shares, sizes):
    division = named([f"{item}.laz" for item in range(count)]).divide(*shares, {})
    assert [len(rows) for rows in division] == sizes
    assert sorted(np.concatenate(division)) == list(range(count))


def test_patterns_come_before_the_datasets_own_split():
    names = ["x/Area_1/a", "x/Area_10/b", "x/Area_5/c", "x/Area_6/d[1].laz"]
    scenes = named(names, ["train", "train", "test", "train"])
    assert sides(scenes, ["Area_1"], ["Area_6/d[1]"], {}) == [names[1:3], names[3:], names[:1]]
    assert sides(scenes, 0.9, ["Area_1*/"], {}) == [names[3:], names[:2], names[2:3]]
    for test, validation, message in [
        (["Area"], 0, "data.test: no scene matches 'Area'"),
        (0.1, ["Area_5"], "only test scenes"),
        (1.5, 0, "a share from 0"),
    ]:
        with pytest.raises(InputError, match=message):
            scenes.divide(test, validation, {})


def test_copies_stay_together_and_met_scenes_are_not_tested():
    scenes = named(["a.las", "a.laz", "b.laz", "copy.laz", "c.laz"], fingerprints=list("12334"))
    assert sides(scenes, ["b"], 0, {})[0] == ["a.las", "a.laz", "c.laz"]
    assert sides(scenes, 0.9, 0, {"train": ["1"], "validation": ["4"]})[2] == ["b.laz", "copy.laz"]
    assert scenes.unseen(0.2, {"train": ["2", "3"]}).tolist() == [4]
    assert scenes.unseen(["a", "elsewhere"], {}).tolist() == [0, 1]
    assert named(["a", "b"], ["train", "validation"]).unseen(["elsewhere"], {}).tolist() == [1]


def test_generated_scenes_differ_from_each_other_but_not_between_calls():
    scenes, again = (Source("generated-scenes").open() for _ in range(2))
    assert scenes.fingerprints == again.fingerprints and len(set(scenes.fingerprints)) == len(scenes)
    assert np.unique(scenes.read(9).labels).tolist() == list(scenes.classes) == [2, 5, 6, 20]


def test_the_real_sets(real_data):
    tiles = opened("lidarhd", real_data / "lidarhd")
    assert [len(rows) for rows in tiles.divide(0.15, 0, {})] == [4, 0, 1]
    scans = opened("semantickitti", real_data / "semantickitti")
    assert np.count_nonzero(scans.class_counts(scans.divide(0.15, 0, {}).test)) == 13


@pytest.mark.parametrize("colors", [[], [0.25, 0.5, 0.75]])
def test_own_rooms_may_have_the_names_of_s3dis(colors):
    for name in ("wall", "floor"):
        path = Path(f"rooms/Area_1/hall/Annotations/{name}_1.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.c_[np.random.default_rng(0).random((20, 3)), np.tile(colors, (20, 1))], "%.3f")
    scene = opened("s3dis", "rooms").read(0)
    assert set(scene.labels) == {1, 2} and (not colors or np.allclose(scene.cloud.colors, colors, atol=0.01))
