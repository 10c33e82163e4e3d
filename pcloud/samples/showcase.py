"""The shipped models at work on generated input, as parts of a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from pcloud.core.loading import load
from pcloud.core.report.clouds import by_label, draw_panels, make_panel
from pcloud.core.report.page import Section
from pcloud.dynamics.report.animation import PALE, SIDE, Camera, save_gif
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.samples.sand import ploughing
from pcloud.samples.scan import chair_scan
from pcloud.samples.survey import village
from pcloud.scenes.report.pictures import draw_top_views, top_view


def label_scan(stem: Path) -> Section:
    scan = chair_scan()
    classifier: Any = load("modelnet40-scan")
    segmenter: Any = load("shapenetpart-scan")
    named = classifier.predict(scan)
    parts = segmenter.predict(scan, up="z")
    panels = [
        make_panel(scan, "the scan"),
        make_panel(scan, "its parts", by_label(parts.labels, parts.names)),
    ]
    draw_panels(panels, stem.with_suffix(".png"))
    return Section(
        "A scan, labelled",
        f"modelnet40-scan calls it: {named.name}. shapenetpart-scan calls it: {parts.category}.",
        {},
        ["Try: pcloud predict shapenetpart-scan YOUR.ply --up z --picture parts.png"],
        {".png": f"{len(scan):,} points of a generated chair, from one side and with noise."},
    )


def classify_survey(stem: Path) -> Section:
    cloud, truth = village()
    model: Any = load("airborne")
    labels = model.predict(cloud).labels
    sides = {"truth": truth, "airborne": labels}
    draw_top_views(
        [top_view(cloud.points, own, model.names, name, "z") for name, own in sides.items()],
        stem.with_suffix(".png"),
    )
    return Section(
        "A survey, classified",
        f"airborne gives {np.mean(labels == truth):.1%} of {len(cloud):,} points their true class.",
        {},
        [
            "A generated village is far easier than a real one.",
            "Try: pcloud predict airborne YOUR.laz -o classified.laz --picture above.png",
        ],
        {".png": "A hillside from above."},
    )


def roll_out_sand(stem: Path) -> Section:
    model: Any = load("sand")
    history, kinds, script = ploughing(model.history)
    future = model.rollout(history, kinds, script)
    camera = Camera(future, "z", kinds)
    camera.radius = 4.5
    blank = Image.new("RGB", (SIDE, camera.height), "white")
    images = []
    for frame in future:
        colors = colormaps["copper"](0.35 + frame[:, 2] / 0.08, bytes=True)[:, :3]
        colors[kinds == STATIC] = PALE
        colors[kinds == DRIVEN] = (60, 110, 180)
        images.append(camera.paint(blank, camera.pixels(frame), colors))
    save_gif(images, round(1000 * model.dt), stem.with_suffix(".gif"))
    return Section(
        "A rollout",
        f"sand predicts {np.sum(kinds == FREE):,} grains over {len(future) * model.dt:.1f} s.",
        {},
        ["It is given the first frames and the blade's path. No simulator runs, so no truth is shown."],
        {".gif": "A blade ploughs through a bed of sand. Higher grains are lighter."},
    )


SHOWS: dict[str, Callable[[Path], Section]] = {
    "shipped-scan": label_scan,
    "shipped-survey": classify_survey,
    "shipped-rollout": roll_out_sand,
}
