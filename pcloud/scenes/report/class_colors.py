"""A colour for each class of a scene, which depends on its name or id and not on what else is shown."""

import re
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_rgb

Color = tuple[float, float, float]

USUAL = {
    "unclassified": "#8e6bbf",
    "ground": "#d2b48c",
    "low vegetation": "#c2e07a",
    "medium vegetation": "#63b94d",
    "high vegetation": "#1b6e35",
    "vegetation": "#2e8b40",
    "tree": "#2e8b40",
    "building": "#d1495b",
    "water": "#3d8fd9",
    "rail": "#5b3a29",
    "road surface": "#55595f",
    "bridge deck": "#f2b705",
    "car": "#2f6fde",
    "bicycle": "#52e0e0",
    "motorcycle": "#148f9e",
    "truck": "#1b2a80",
    "other vehicle": "#8fb4ff",
    "person": "#ff2fc0",
    "bicyclist": "#b5179e",
    "motorcyclist": "#6a0d5b",
    "road": "#55595f",
    "parking": "#a58fc9",
    "sidewalk": "#e3c9a0",
    "other ground": "#8c7a4f",
    "fence": "#f28e2b",
    "trunk": "#6b3e12",
    "terrain": "#b5d96b",
    "pole": "#ffe119",
    "traffic sign": "#000000",
    "ceiling": "#9fd8cb",
    "floor": "#d2b48c",
    "wall": "#55595f",
    "beam": "#ffe119",
    "column": "#b5179e",
    "window": "#52c4f0",
    "door": "#6b3e12",
    "table": "#f28e2b",
    "chair": "#d1495b",
    "sofa": "#ff9ecb",
    "bookcase": "#2e8b40",
    "board": "#1b2a80",
    "clutter": "#8e6bbf",
}


def class_colors(ids: Sequence[int], names: Sequence[str]) -> list[Color]:
    """The colour that maps give a class of that name, or else one that its id picks."""
    colors: list[Color] = []
    for label, name in zip(ids, names, strict=True):
        words = re.sub(r"[\s_-]+", " ", name.casefold())
        usual = USUAL.get(words) or USUAL.get(words.removesuffix("s"))
        if usual and to_rgb(usual) not in colors:
            colors.append(to_rgb(usual))
        else:
            colors.append(to_rgb(colormaps["turbo"]((0.1 + label * 0.618) % 1)))
    return colors
