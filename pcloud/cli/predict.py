"""`pcloud predict`: classify or segment the user's own files."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.cli.terminal import (
    REFUSED,
    Parser,
    caption,
    complain,
    count,
    note,
    plain,
    print_json,
    track,
    warnings_as_notes,
)
from pcloud.errors import InputError, check_choice

if TYPE_CHECKING:
    from pcloud.cli.classify import Classifying
    from pcloud.cli.inputs import Input
    from pcloud.cli.segment import Segmenting
    from pcloud.report.clouds import Panel

PICTURED = 24


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud predict", description="Name the shapes in your files, or label their points."
    )
    parser.add_argument("model", help="a shipped name such as modelnet40, a model file or a run folder")
    parser.add_argument(
        "files", nargs="+", metavar="file", help="files, folders, or patterns such as '**/*.ply'"
    )
    parser.add_argument(
        "-o",
        "--out",
        help="a .csv or .json file for a classifier's answers; a file or folder for labelled points",
    )
    parser.add_argument("--picture", type=Path, help=f"draw the first {PICTURED} answers in this .png file")
    parser.add_argument("--overwrite", action="store_true", help="let --out and --picture replace files")
    parser.add_argument("--up", help="the axis that points up: x, y, z or --up=-y (default: the model's own)")
    parser.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    classifiers, segmenters = map(parser.add_argument_group, ("classifiers", "segmenters"))
    classifiers.add_argument("--top", type=count, help="how many classes to list (default 3)")
    segmenters.add_argument("--category", help="such as Chair (default: inferred for each file)")
    segmenters.add_argument(
        "--format", help="for the files in a folder, such as laz (default: each input's own, or else ply)"
    )
    segmenters.add_argument("--field", help="the name of the field that gets the labels (default label)")
    return parser


def run(arguments: list[str]) -> int:
    """Answer for each file. A bad one is named and skipped, and the exit code is then 2."""
    options = _parser().parse_intermixed_args(arguments)

    from pcloud.cli.inputs import find_inputs
    from pcloud.cli.outputs import check_picture

    if options.picture:
        check_picture(options.picture, options.overwrite)
    inputs, refused = find_inputs(options.files)
    job = _job(options, inputs)
    for error in refused.values():
        complain(error)
    entries: list[dict[str, Any]] = []
    panels: list[Panel] = []
    for number in track(range(len(inputs)), "Predicting"):
        file, pictured = inputs[number].name, options.picture is not None and len(panels) < PICTURED
        try:
            entry, panel = _answer(job, file, pictured)
        except InputError as error:
            complain(error)
            refused[file] = error
        else:
            entries.append(entry)
            panels += [panel] if panel else []

    errors = [{"file": file, "error": str(error)} for file, error in refused.items()]
    result = {"model": options.model, "results": entries, "refused": errors}
    if options.json:
        print_json(result)
    elif entries:
        job.show(entries)
    if entries:
        job.finish(result)
    if panels:
        from pcloud.report.clouds import draw_panels

        draw_panels(panels, options.picture)
        some = f" (the first {len(panels)} of {len(entries)})" if len(panels) < len(entries) else ""
        note(f"Picture: {options.picture}{some}")
    return REFUSED if refused else 0


def _job(options: Namespace, inputs: list[Input]) -> Classifying | Segmenting:
    """Load the model, and check every option that depends on its kind."""
    from pcloud.cli.classify import Classifying
    from pcloud.cli.segment import Segmenting
    from pcloud.geometry import UP_AXES
    from pcloud.inference import Segmenter, load

    if options.up is not None:
        check_choice("--up", options.up, UP_AXES)
    model = load(options.model, backend=options.backend)
    if isinstance(model, Segmenter):
        return Segmenting(model, options, inputs)
    return Classifying(model, options, inputs)


@warnings_as_notes()
def _answer(job: Classifying | Segmenting, file: str, pictured: bool) -> tuple[dict[str, Any], Panel | None]:
    from pcloud.io import read

    cloud = read(file)
    try:
        entry, labelling = job.answer(file, cloud)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if entry["skipped"]:
        note(f"{file}: skipped {entry['skipped']} of {len(cloud)} points that are not finite")
    if not pictured:
        return entry, None

    from pcloud.report.clouds import by_label, make_panel

    coloring = None
    if labelling is not None:
        labels, names = labelling
        coloring = by_label(labels, {label: plain(name) for label, name in names.items()})
    return entry, make_panel(cloud, caption(file, job.verdict(entry)), coloring, up=job.up or job.model.up)
