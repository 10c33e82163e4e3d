"""`pcloud convert`: turn a robot's logs into episodes or videos. This file does not import torch."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core.terminal import Parser, count, positive, print_json, print_table, track, warnings_as_notes
from pcloud.errors import InputError, error_context
from pcloud.io.episodes import KINDS, SPLITS, Episode, open_episodes, write_episodes
from pcloud.io.paths import expanded

if TYPE_CHECKING:
    from pcloud.io.bags import Take


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud convert",
        description="Turn ROS bags into episodes, DIR/SPLIT.h5, or with --camera into videos, DIR/SPLIT/, "
        "and draw the first. Lengths are in metres, and z must point up in the world's frame.",
    )
    parser.add_argument(
        "bags", nargs="+", metavar="BAG", help="a .bag or .mcap file, or a ROS 2 bag's folder"
    )
    parser.add_argument("-o", "--out", required=True, metavar="DIR", help="the dataset's folder")
    parser.add_argument("--split", choices=SPLITS, default="train", help="default: train")
    sources = parser.add_mutually_exclusive_group(required=True)
    sources.add_argument(
        "--object",
        nargs=2,
        action="append",
        metavar=("FRAME", "MESH"),
        help="a tracked object: its frame of tf or topic of poses, and its shape; repeat for more",
    )
    sources.add_argument("--clouds", action="append", metavar="TOPIC", help="follow objects through these")
    sources.add_argument(
        "--camera",
        nargs="+",
        action="append",
        metavar="TOPIC",
        help="a camera's depth and colour topics, then their CameraInfos if not beside them; repeat for more",
    )
    parser.add_argument("--robot", metavar="URDF", help="the robot's description, which JointState moves")
    parser.add_argument("--joints", action="append", metavar="TOPIC", help="default: /joint_states")
    parser.add_argument("--robot-points", type=count, default=1024, help="default: 1024")
    parser.add_argument("--world", metavar="FRAME", help="default: the robot's root link")
    parser.add_argument("--table", type=float, metavar="Z", help="the height of a level table, for episodes")
    parser.add_argument("--dt", type=positive, default=0.1, help="seconds between frames (default: 0.1)")
    parser.add_argument("--frames", type=count, default=100, help="the most in an episode (default: 100)")
    parser.add_argument("--spacing", type=positive, default=0.01, help="between particles (default: 0.01)")
    parser.add_argument("--bending", type=positive, help="with --clouds: objects bend over this length")
    parser.add_argument("--overwrite", action="store_true", help="replace the split's file of episodes")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


@warnings_as_notes()
def run(arguments: list[str]) -> int:
    """Convert all the bags, and say what came of them."""
    options = _parser().parse_args(arguments)
    folder = expanded(options.out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name a folder for the dataset")
    if any(not 2 <= len(topics) <= 4 for topics in options.camera or ()):
        raise InputError("--camera takes a depth topic, a colour topic and at most two CameraInfo topics")
    if options.camera and (options.overwrite or options.table is not None):
        raise InputError("--overwrite and --table are for episodes; --camera writes videos into a new folder")
    if options.bending and not options.clouds:
        raise InputError("--bending is for --clouds")
    facts = (_videos if options.camera else _episodes)(options, folder / options.split)
    if options.json:
        print_json(facts)
    else:
        print_table(("converted", ""), facts.items())
    return 0


def _takes(options: Namespace) -> Iterator[tuple[Path, Take]]:
    from pcloud.io.bags import open_bag

    robot = None
    if options.robot:
        from pcloud.sim import Robot

        robot = Robot(options.robot, options.robot_points)
    for number in track(range(len(options.bags)), "bags"):
        with open_bag(options.bags[number]) as bag:
            takes = bag.takes(
                options.dt,
                world=options.world,
                robot=robot,
                joints=options.joints or (),
                objects=[frame for frame, _ in options.object or ()],
                clouds=options.clouds or (),
                cameras=options.camera or (),
                frames=options.frames,
            )
            yield from ((bag.path, take) for take in takes)


def _episodes(options: Namespace, stem: Path) -> dict[str, Any]:
    from pcloud.core.commands.outputs import check_free
    from pcloud.dynamics.report.episodes import draw_episode

    file, picture = stem.with_suffix(".h5"), stem.with_suffix(".png")
    check_free(file, options.overwrite)
    write_episodes(file, (_episode(options, *pair) for pair in _takes(options)))
    episodes = open_episodes(file)
    first = episodes[0]
    draw_episode(first, picture)
    return {
        "file": str(file),
        "episodes": len(episodes),
        "frames": sum(shape[0] for shape in episodes.shapes),
        "dt": options.dt,
        **{name: int((first.kinds == kind).sum()) for kind, name in enumerate(KINDS)},
        "picture": str(picture),
    }


def _episode(options: Namespace, path: Path, take: Take) -> Episode:
    shared = {"robot": take.robot, "table": options.table, "spacing": options.spacing, "dt": take.dt}
    if options.object:
        from pcloud.dynamics.datasets.poses import from_poses

        poses = [take.poses[frame] for frame, _ in options.object]
        return from_poses([mesh for _, mesh in options.object], poses, **shared)

    from pcloud.dynamics.datasets.untracked import from_clouds

    with error_context(f"{path.name} from {take.times[0]:.1f} s"):
        return from_clouds(take.clouds(track), bending=options.bending, **shared)


def _videos(options: Namespace, folder: Path) -> dict[str, Any]:
    from pcloud.io.atomic import new_folder
    from pcloud.io.rgbd import write_video
    from pcloud.video.report.frames import draw_video

    picture = folder.with_name(f"{folder.name}-video.png")
    lengths: list[int] = []
    with new_folder(folder) as draft:
        for path, take in _takes(options):
            video = take.video(track)
            write_video(draft / f"{len(lengths):04d}-{path.stem}", video)
            if not lengths:
                draw_video(video, picture)
            lengths.append(len(video))
    sizes = {"videos": len(lengths), "frames": sum(lengths), "dt": options.dt}
    return {"folder": str(folder), **sizes, "picture": str(picture)}
