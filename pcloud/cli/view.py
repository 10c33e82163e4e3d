"""`pcloud view`: show a file in Open3D's window, or draw it."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pcloud.core.terminal import (
    Parser,
    add_reading_flags,
    caption,
    note,
    plain,
    print_legend,
    reading_options,
    skipped_rows,
    warnings_as_notes,
)
from pcloud.errors import InputError, check_choice, error_context

if TYPE_CHECKING:
    from pcloud.cloud import PointCloud
    from pcloud.core.report.clouds import Coloring


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud view", description="Show a file in its own colours, or else coloured by height."
    )
    parser.add_argument("file", help="a cloud or a mesh")
    colors = parser.add_mutually_exclusive_group()
    colors.add_argument("--field", help="colour by this field, such as label or intensity")
    colors.add_argument("--height", action="store_true", help="colour by height even if the file has colours")
    parser.add_argument("--up", default="z", help="the axis that points up: x, y, z (default), or --up=-y")
    parser.add_argument("--picture", type=Path, help="draw this .png file, which needs no Open3D or display")
    parser.add_argument("--overwrite", action="store_true", help="let --picture replace a file")
    add_reading_flags(parser)
    return parser


def run(arguments: list[str]) -> int:
    """Open the window and wait until it is closed, or write the picture."""
    options = _parser().parse_args(arguments)

    import numpy as np

    from pcloud.cli import window
    from pcloud.core.commands.outputs import check_picture
    from pcloud.core.report.clouds import by_value, draw_panels, make_panel
    from pcloud.geometry.axes import UP_AXES, turn_upright
    from pcloud.geometry.strays import screen_to_draw
    from pcloud.io import read

    check_choice("--up", options.up, UP_AXES)
    if options.picture:
        check_picture(options.picture, options.overwrite)
    with warnings_as_notes():
        cloud = read(options.file, **reading_options(options))
    with error_context(options.file):
        coloring, meaning = _coloring(cloud, options)
    screening = screen_to_draw(cloud)
    if set_aside := screening.set_aside:
        note(f"{options.file}: {skipped_rows(set_aside, len(cloud))}")
    if options.picture:
        title = caption(options.file, f"{len(cloud):,} points, {meaning}", width=100)
        # A panel finds its own heights, which on a mesh lie between those of the vertices.
        panel = make_panel(replace(cloud, colors=None), title, coloring, up=options.up)
        draw_panels([panel], options.picture)
        note(f"Picture: {options.picture}")
    else:
        window.check_viewer()
        coloring = coloring or by_value(
            np.where(screening.kept, turn_upright(cloud.points, options.up)[:, 2], np.nan)
        )
        print_legend(coloring.legend)
        window.show(window.drawable(cloud, coloring.colors, options.up), plain(f"{options.file}, {meaning}"))
    return 0


def _coloring(cloud: PointCloud, options: Namespace) -> tuple[Coloring | None, str]:
    from pcloud.core.report.clouds import Coloring, by_field

    if not cloud.finite.any():
        raise InputError(f"none of the {len(cloud)} points has finite coordinates")
    if options.field is not None:
        return by_field(cloud, options.field), f"by {options.field}"
    if cloud.colors is not None and not options.height:
        return Coloring(cloud.colors), "in its own colours"
    return None, "by height"
