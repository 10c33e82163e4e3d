"""The classes of the LAS standard."""

from collections.abc import Mapping

CLASSIFICATION = "classification"
UNCLASSIFIED = 1
GROUND = 2
HIGH_VEGETATION = 5
BUILDING = 6
LOW_NOISE = 7
BRIDGE = 17
HIGH_NOISE = 18
NOISE = (LOW_NOISE, HIGH_NOISE)
NEVER_CLASSIFIED = 0
# The standard classes of LAS 1.4. Numbers 8 and 12 have their meaning of the earlier versions.
ASPRS = {
    NEVER_CLASSIFIED: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    8: "model key point",
    9: "water",
    10: "rail",
    11: "road surface",
    12: "overlap",
    13: "wire guard",
    14: "wire conductor",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
    19: "overhead structure",
    20: "ignored ground",
    21: "snow",
    22: "temporal exclusion",
}


def are_standard(names: Mapping[int, str]) -> bool:
    """Whether a model's or a dataset's ids mean what the standard says: it has no noise id for another use.

    Some of its classes must have the standard's own id and name.
    """
    folded = {label: name.casefold() for label, name in names.items()}
    known = any(ASPRS.get(label) == name for label, name in folded.items())
    return known and all("noise" in folded[label] for label in NOISE if label in folded)
