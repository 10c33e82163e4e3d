"""ShapeNetPart's two releases. Each loader returns None for a folder in another layout.

As in the papers, the official train and val lists together are the training split.
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from pcloud.core import Source
from pcloud.core.datasets.locations import read_lines
from pcloud.errors import InputError
from pcloud.io import read
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.shapes import PartScheme, Shapes, first_layout
from pcloud.shapes.datasets.shards import listed_shards, read_shards

# In the order of the part ids, 0 to 49. The releases hold only numbers; the names are descriptive.
PARTS = {
    "Airplane": ("body", "wing", "tail", "engine"),
    "Bag": ("handle", "body"),
    "Cap": ("crown", "peak"),
    "Car": ("roof", "hood", "wheel", "body"),
    "Chair": ("back", "seat", "leg", "arm"),
    "Earphone": ("earpiece", "headband", "cord"),
    "Guitar": ("head", "neck", "body"),
    "Knife": ("blade", "handle"),
    "Lamp": ("base", "shade", "canopy", "tube"),
    "Laptop": ("keyboard", "screen"),
    "Motorbike": ("tank", "seat", "wheel", "handlebar", "light", "frame"),
    "Mug": ("handle", "body"),
    "Pistol": ("barrel", "handle", "trigger"),
    "Rocket": ("body", "fin", "nose"),
    "Skateboard": ("wheel", "deck", "truck"),
    "Table": ("top", "leg", "support"),
}
SCHEME = PartScheme.numbered(PARTS)
LISTS = {"train": ("train", "val"), "test": ("test",)}


def read_split(source: Source, split: str, track: Track) -> Shapes | None:
    """The split of whichever release is there."""
    return first_layout(source, split, from_shards, partial(from_text, track=track))


def from_shards(folder: Path, split: str) -> Shapes | None:
    """`{train,val,test}_hdf5_file_list.txt`, `all_object_categories.txt` and shards with `pid`."""
    listing = folder / "all_object_categories.txt"
    if not listing.is_file():
        return None
    classes = list(_categories(listing).values())
    paths = [path for name in LISTS[split] for path in listed_shards(folder / f"{name}_hdf5_file_list.txt")]
    shapes = read_shards(paths, classes, "y", SCHEME)
    order = np.array([list(PARTS).index(name) for name in classes])
    return _checked(replace(shapes, labels=order[shapes.labels], classes=list(PARTS)))


def from_text(folder: Path, split: str, track: Track = silent) -> Shapes | None:
    """`<synset>/<id>.txt` with x, y, z, a normal and the part, and the lists in `train_test_split`."""
    listing = folder / "synsetoffset2category.txt"
    if not listing.is_file():
        return None
    categories = _categories(listing)
    paths = [path for name in LISTS[split] for path in _listed_files(folder, name)]
    sources = []
    parts = []
    labels = []
    for item in track(range(len(paths)), "Reading"):
        path = paths[item]
        if path.parent.name not in categories:
            raise InputError(f"{path} is in a list, but {listing.name} does not name its folder")
        cloud = read(path)
        if not cloud.fields:
            raise InputError(f"{path}: each line must be x, y, z, a normal and the part")
        sources.append(cloud.points.astype(np.float32))
        parts.append(list(cloud.fields.values())[-1])
        labels.append(list(PARTS).index(categories[path.parent.name]))
    names = [f"{path.parent.name}/{path.stem}" for path in paths]
    return _checked(Shapes(sources, np.array(labels, np.int64), names, list(PARTS), "y", read, parts, SCHEME))


def _categories(listing: Path) -> dict[str, str]:
    """Each synset's category."""
    rows = [line.split() for line in read_lines(listing)]
    for row in rows:
        if len(row) != 2 or row[0] not in PARTS:
            raise InputError(
                f"{listing}: {' '.join(row)!r} is not one of ShapeNetPart's categories and its synset"
            )
    return {synset: name for name, synset in rows}


def _listed_files(folder: Path, name: str) -> list[Path]:
    listing = folder / "train_test_split" / f"shuffled_{name}_file_list.json"
    try:
        shapes = [PureWindowsPath(entry) for entry in json.loads("".join(read_lines(listing)))]
    except (json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{listing} is not a JSON list of shapes ({error}); download it again") from error
    return [folder / shape.parent.name / f"{shape.name}.txt" for shape in shapes]


def _checked(shapes: Shapes) -> Shapes:
    for name, label, ids in zip(shapes.names, shapes.labels, shapes.parts, strict=True):
        own = SCHEME.categories[shapes.classes[label]]
        if strange := set(np.unique(ids).tolist()) - set(own):
            raise InputError(
                f"{name} has the part {strange.pop()}, but the parts of {shapes.classes[label]} are "
                f"{own[0]} to {own[-1]}"
            )
    return replace(shapes, parts=[ids.astype(np.int8) for ids in shapes.parts])
