import json
import shutil

import h5py
import numpy as np
import pytest

from pcloud import InputError
from pcloud.core.datasets.source import Source
from tests.support import blob

SHAPES = {"train": ("Table", [47, 48]), "val": ("Mug", [36, 37]), "test": ("Table", [48, 49])}
SYNSETS = {"Table": "04379243", "Mug": "03797390"}
CATEGORIES = "".join(f"{name}\t{synset}\r\n" for name, synset in SYNSETS.items())


def as_shards(folder, shapes=SHAPES):
    (folder / "all_object_categories.txt").write_text(CATEGORIES)
    for seed, (split, (category, parts)) in enumerate(shapes.items()):
        (folder / f"{split}_hdf5_file_list.txt").write_text(f"{split}0.h5\n")
        with h5py.File(folder / f"{split}0.h5", "w") as shard:
            shard["data"], shard["pid"] = np.float32([blob(10, seed)]), np.uint8([parts * 5])
            shard["label"] = [[list(SYNSETS).index(category)]]


def as_text(folder, shapes=SHAPES):
    (folder / "synsetoffset2category.txt").write_text(CATEGORIES)
    (folder / "train_test_split").mkdir()
    for seed, (split, (category, parts)) in enumerate(shapes.items()):
        (folder / SYNSETS[category]).mkdir(exist_ok=True)
        table = np.column_stack([blob(10, seed), np.tile([0, 0, 1], (10, 1)), parts * 5])
        for name in (split, "unlisted"):
            np.savetxt(folder / SYNSETS[category] / f"{name}.txt", table, "%.6f")
        listed = json.dumps([f"shape_data/{SYNSETS[category]}/{split}"])
        (folder / "train_test_split" / f"shuffled_{split}_file_list.json").write_text(listed)


@pytest.mark.parametrize("write", [as_shards, as_text])
def test_both_layouts_give_the_listed_shapes_with_val_among_the_training_ones(write, tmp_path):
    write(tmp_path)
    train, test = map(Source("shapenetpart", str(tmp_path)).open, ("train", "test"))
    assert [train.classes[label] for label in train.labels] == ["Table", "Mug"] and train.up == "y"
    assert [parts.tolist() for parts in [*train.parts, *test.parts]] == [
        parts * 5 for _, parts in SHAPES.values()
    ]
    np.testing.assert_allclose(test.cloud(0).points, blob(10, 2), atol=1e-5)
    assert train.scheme.categories["Chair"] == [12, 13, 14, 15] and train.scheme.names[47] == "table_top"


@pytest.mark.parametrize("write", [as_shards, as_text])
def test_a_part_of_another_category_is_refused(write, tmp_path):
    write(tmp_path, SHAPES | {"test": ("Mug", [36, 2])})
    with pytest.raises(InputError, match=r"test.* has the part 2(\.0)?, but the parts of Mug are 36 to 37"):
        Source("shapenetpart", str(tmp_path)).open("test")


def test_a_missing_dataset_says_what_is_expected(tmp_path):
    with pytest.raises(InputError, match=r"shapenet\.org.*synsetoffset2category.*labelled-files"):
        Source("shapenetpart", str(tmp_path)).open("train")


def test_the_real_releases(real_data, tmp_path):
    shapes = Source("shapenetpart", str(real_data / "shapenetpart")).open("test")
    assert len(shapes) == 2874 and len(np.unique(shapes.parts)) == 50

    as_text(tmp_path)
    shutil.copytree(
        real_data / "shapenetpart_txt" / "04225987", tmp_path / "04225987", copy_function=shutil.copyfile
    )
    (tmp_path / "04225987").chmod(0o755)
    (tmp_path / "synsetoffset2category.txt").write_text("Skateboard 04225987")
    listed = [f"shape_data/04225987/{path.stem}" for path in (tmp_path / "04225987").iterdir()]
    (tmp_path / "train_test_split" / "shuffled_test_file_list.json").write_text(json.dumps(listed))
    parts = Source("shapenetpart", str(tmp_path)).open("test").parts
    assert sorted(map(len, parts)) == [2475, 2598] and set(np.concatenate(parts)) == {45}
