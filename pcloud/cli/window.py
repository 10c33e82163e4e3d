"""Open3D's viewer, or the reason why it cannot open."""

import io
import os
import sys
import time
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.report.clouds import DARK, VIEW, needs_dark_ground
from pcloud.errors import InputError
from pcloud.geometry.axes import turn_upright
from pcloud.geometry.strays import screen_to_draw
from pcloud.io.ecosystem import to_open3d
from pcloud.io.ecosystem.libraries import require

INSTEAD = "or draw the file with --picture OUT.png"


def check_viewer() -> Any:
    """Open3D, if it loads and there is a display.

    Raises:
        InputError: naming all that is missing.
    """
    missing = []
    if sys.platform.startswith("linux") and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        missing.append("there is no display (DISPLAY is not set); use a desktop or ssh -X")
    try:
        open3d = require("open3d")
    except ImportError as error:
        missing.append(str(error))
    if missing:
        raise InputError(f"{'; also, '.join(missing)}, {INSTEAD}")
    return open3d


def drawable(cloud: PointCloud, colors: np.ndarray, up: str) -> PointCloud:
    """The bulk of a cloud, with z up, and at the origin because OpenGL draws in float32."""
    kept = screen_to_draw(cloud).kept
    faces = None
    points = cloud.points[kept]
    if cloud.faces is not None and (whole := kept[cloud.faces].all(axis=1)).any():
        faces = (np.cumsum(kept) - 1)[cloud.faces[whole]]
    points = turn_upright(points - (points.min(axis=0) + points.max(axis=0)) / 2, up)
    return PointCloud(points, np.nan_to_num(colors[kept]).clip(0, 1), faces=faces)


def show(cloud: PointCloud, title: str) -> None:
    """Show a `drawable` cloud until the user closes the window."""
    viewer = check_viewer().visualization.Visualizer()
    with redirect_stdout(io.StringIO()) as log:
        opened = viewer.create_window(title, width=1280, height=800)
    try:
        # Where no window opens, Open3D 0.20 draws off screen for ever, and says so only in its log.
        if not opened or "offscreen" in log.getvalue():
            raise InputError(
                f"Open3D cannot open a window; check the display and its OpenGL driver, {INSTEAD}"
            )
        geometry = to_open3d(cloud)
        if cloud.faces is not None:
            geometry.compute_vertex_normals()
        viewer.add_geometry(geometry)
        options, camera = viewer.get_render_option(), viewer.get_view_control()
        options.mesh_show_back_face = True
        if cloud.colors is not None and needs_dark_ground(cloud.colors):
            options.background_color = DARK
        options.point_size = float(np.clip(600 / np.sqrt(len(cloud)), 2, 6))
        camera.set_up([0, 0, 1])
        camera.set_front(VIEW[2])
        camera.set_zoom(0.9)
        # Unlike viewer.run(), this loop lets Ctrl-C through.
        while viewer.poll_events():
            time.sleep(0.005)
    finally:
        with redirect_stdout(log):
            viewer.destroy_window()
