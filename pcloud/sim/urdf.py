"""What ROS adds to a URDF, and MuJoCo passes over: packages, a root link and joints that mimic others."""

import os
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pcloud.errors import InputError

PACKAGE = "package://"
FILE = "file://"


class Mimic(NamedTuple):
    """A joint's angle is its leader's, times `multiplier`, plus `offset`."""

    leader: str
    multiplier: float
    offset: float


class Links(NamedTuple):
    """How a robot hangs together."""

    root: str
    mimics: dict[str, Mimic]


def read_links(path: Path) -> Links:
    """An MJCF file has the root `world`, and no mimics."""
    if b"<robot" not in path.read_bytes():
        return Links("world", {})
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(
            f"{path}: it is not valid XML ({error}); mend it, or expand it with xacro"
        ) from error
    children = {child.get("link") for child in robot.iterfind("joint/child")}
    roots = [link.attrib["name"] for link in robot.iterfind("link") if link.get("name") not in children]
    mimics = {
        joint.attrib["name"]: Mimic(
            mimic.get("joint", ""), float(mimic.get("multiplier", 1)), float(mimic.get("offset", 0))
        )
        for joint in robot.iterfind("joint")
        if (mimic := joint.find("mimic")) is not None
    }
    return Links(roots[0] if roots else "world", mimics)


def find_mesh(address: str, urdf: Path) -> Path | None:
    """The file at a `package://` or `file://` address: in a sourced workspace, or else near the URDF."""
    if address.startswith(FILE):
        return Path(address.removeprefix(FILE))
    package, _, rest = address.removeprefix(PACKAGE).partition("/")
    sourced = _folders("ROS_PACKAGE_PATH") + [prefix / "share" for prefix in _folders("AMENT_PREFIX_PATH")]
    above = list(urdf.resolve().parents)
    homes = [home for folder in sourced for home in (folder / package, folder) if home.name == package]
    homes += [folder / package for folder in above]
    # A download often has another name than its package.
    homes += [folder for folder in above if _may_be(folder, package)]
    return next((home / rest for home in homes if (home / rest).is_file()), None)


def _folders(variable: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _may_be(folder: Path, package: str) -> bool:
    manifest = folder / "package.xml"
    return not manifest.is_file() or f"<name>{package}</name>".encode() in manifest.read_bytes()
