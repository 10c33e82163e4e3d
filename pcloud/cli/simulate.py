"""`pcloud simulate`: record simulated episodes as particles and RGB-D. This file does not import torch."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core.terminal import Parser, count, note, print_json, print_table, track
from pcloud.errors import InputError
from pcloud.io.episodes import FREE, KINDS, SPLITS, open_episodes
from pcloud.io.paths import expanded
from pcloud.process import check_not_stopped


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud simulate",
        description="Record robot episodes as DIR/SPLIT.h5, with a picture of the first as DIR/SPLIT.png. "
        "The same command continues an interrupted recording, and more --episodes extend a finished one.",
    )
    parser.add_argument("folder", metavar="DIR", help="the dataset's folder")
    parser.add_argument("--split", choices=SPLITS, default="train", help="default: train")
    parser.add_argument("--episodes", type=count, default=10, help="how many in all (default: 10)")
    parser.add_argument("--particles", type=count, default=32768, help="in each episode (default: 32768)")
    parser.add_argument("--seed", type=int, default=0, help="each split draws its own episodes (default: 0)")
    parser.add_argument("--scene", metavar="XML", help="an MJCF file (default: two arms over a table)")
    parser.add_argument(
        "--material", choices=("sand", "dough"), help="tools at work on it; --particles counts its own"
    )
    parser.add_argument(
        "--varied", action="store_true", help="a tabletop with drops, stacks, textures and other fingers"
    )
    parser.add_argument("--cameras", type=int, default=0, help="also record RGB-D from so many (default: 0)")
    parser.add_argument("--image-size", type=count, metavar="PIXELS", help="width and height (default: 128)")
    parser.add_argument("--workers", type=count, help="threads (default: one per core, at most 8)")
    parser.add_argument("--overwrite", action="store_true", help="replace the split's file and start anew")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: list[str]) -> int:
    """Record what is missing, and say what the file holds."""
    options = _parser().parse_args(arguments)
    folder = expanded(options.folder)
    started = time.perf_counter()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name a folder for the episodes")
    if options.image_size and not options.cameras:
        raise InputError("--image-size is for cameras; add --cameras 2")

    from pcloud.dynamics.report.episodes import draw_episode
    from pcloud.sim import Simulation

    filming = {"cameras": options.cameras} | (
        {"image_size": options.image_size} if options.image_size else {}
    )
    simulation = Simulation(
        options.split,
        particles=options.particles,
        seed=options.seed,
        scene=options.scene,
        material=options.material,
        varied=options.varied,
        **filming,
    )
    try:
        recorded = simulation.record(
            folder,
            options.episodes,
            overwrite=options.overwrite,
            workers=options.workers,
            track=_interruptible,
        )
    except KeyboardInterrupt as stop:
        stop.add_note("finished episodes are kept, and the same command without --overwrite goes on")
        raise
    except MemoryError as error:
        images = (
            f" and {options.cameras} cameras of {simulation.image_size} pixels" if options.cameras else ""
        )
        raise InputError(
            f"{options.particles} particles{images} do not fit in memory; ask for fewer"
        ) from error
    first = open_episodes(recorded.path)[0]
    picture = recorded.path.with_suffix(".png")
    if recorded.new or not picture.exists():
        draw_episode(first, picture)
    video_picture = picture.with_stem(f"{picture.stem}-video")
    if not options.cameras and options.overwrite:
        video_picture.unlink(missing_ok=True)  # it would show the recording that was replaced
    filmed = _show_video(recorded.path, video_picture, recorded.new > 0) if options.cameras else {}
    if not (first.kinds == FREE).any():
        note("no particle is free: every body of the scene is fixed or driven")
    kinds = dict(zip(KINDS, np.bincount(first.kinds, minlength=len(KINDS)).tolist(), strict=True))
    facts = {
        "file": str(recorded.path),
        "episodes": recorded.episodes,
        "new": recorded.new,
        "frames": len(first),
        "dt": first.dt,
        "particles": len(first.kinds),
        **kinds,
        "megabytes": round(recorded.path.stat().st_size / 1e6, 2),
        "seconds": round(time.perf_counter() - started, 1),
        "picture": str(picture),
        **filmed,
    }
    if options.json:
        print_json(facts)
    else:
        print_table(("recording", ""), facts.items())
    return 0


def _show_video(file: Path, picture: Path, new: bool) -> dict[str, Any]:
    """Draw a file's first video, and describe it."""
    from pcloud.io.rgbd import open_videos
    from pcloud.video.report.frames import draw_video

    video = open_videos(file)[0]
    if new or not picture.exists():
        draw_video(video, picture)
    if not video.depths.any():
        note("the cameras see nothing: they skip transparent geoms, and those of groups 3 and above")
    return {
        "cameras": video.depths.shape[1],
        "image_size": video.depths.shape[2],
        "video_picture": str(picture),
    }


def _interruptible(steps: Sequence[int], title: str) -> Iterator[int]:
    """Progress that ends after a signal, even one that h5py has swallowed."""
    for step in track(steps, title):
        check_not_stopped()
        yield step
