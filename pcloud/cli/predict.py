"""`pcloud predict`: classify or segment the user's own files."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core.terminal import (
    REFUSED,
    Parser,
    caption,
    complain,
    count,
    note,
    plain,
    positive,
    print_json,
    track,
    warnings_as_notes,
)
from pcloud.errors import InputError, check_choice

if TYPE_CHECKING:
    from pcloud.core.commands.inputs import Input
    from pcloud.core.report.clouds import Panel
    from pcloud.scenes.commands.predict import SceneLabelling
    from pcloud.scenes.report.pictures import Plan
    from pcloud.shapes.commands.classify import Classifying
    from pcloud.shapes.commands.segment import Segmenting

    Job = Classifying | Segmenting | SceneLabelling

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
    classifiers, segmenters, scenes = map(parser.add_argument_group, ("classifiers", "segmenters", "scenes"))
    classifiers.add_argument("--top", type=count, help="how many classes to list (default 3)")
    segmenters.add_argument("--category", help="for parts, such as Chair (default: inferred for each file)")
    segmenters.add_argument(
        "--format", help="for the files in a folder, such as laz (default: each input's own, or else ply)"
    )
    segmenters.add_argument("--field", help="the name of the field that gets the labels (default label)")
    scenes.add_argument("--scale", type=positive, help="metres in a unit of the files, such as 0.001 for mm")
    scenes.add_argument("--memory", type=positive, help="GB past which a scene is cut into tiles (default 4)")
    scenes.add_argument("--votes", type=count, help="passes over the turned scene (default: the model's own)")
    return parser


def run(arguments: list[str]) -> int:
    """Answer for each file. A bad one is named and skipped, and the exit code is then 2."""
    options = _parser().parse_intermixed_args(arguments)

    from pcloud.core.commands.inputs import find_inputs
    from pcloud.core.commands.outputs import check_picture

    if options.picture:
        check_picture(options.picture, options.overwrite)
    inputs, refused = find_inputs(options.files)
    job = _job(options, inputs)
    for error in refused.values():
        complain(error)
    entries: list[dict[str, Any]] = []
    panels: list[Any] = []  # all of one kind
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
        from pcloud.core.report.clouds import draw_panels
        from pcloud.scenes.report.pictures import Plan, draw_plans

        (draw_plans if isinstance(panels[0], Plan) else draw_panels)(panels, options.picture)
        some = f" (the first {len(panels)} of {len(entries)})" if len(panels) < len(entries) else ""
        note(f"Picture: {options.picture}{some}")
    return REFUSED if refused else 0


def _job(options: Namespace, inputs: list[Input]) -> Job:
    """Load the model, and check every option that depends on its kind."""
    from pcloud.core.loading import load
    from pcloud.dynamics.predictor import Simulator
    from pcloud.geometry import UP_AXES
    from pcloud.graphs.predictor import GraphPredictor
    from pcloud.scenes.commands.predict import SceneLabelling
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.shapes.commands.classify import Classifying
    from pcloud.shapes.commands.segment import Segmenting
    from pcloud.shapes.predictor.segmenter import Segmenter
    from pcloud.video.predictor import VisualSimulator

    if options.up is not None:
        check_choice("--up", options.up, UP_AXES)
    model = load(options.model, backend=options.backend)
    if isinstance(model, Simulator | VisualSimulator):
        raise InputError(
            f"{options.model} is a dynamics model, which needs episodes and not single clouds; "
            "use pcloud eval rollout, or its rollout method in Python"
        )
    if isinstance(model, GraphPredictor):
        raise InputError(
            f"{options.model} takes graphs, not point files; use pcloud eval score, or its predict method in "
            "Python"
        )
    if isinstance(model, SceneSegmenter):
        return SceneLabelling(model, options, inputs)
    for flag in ("scale", "memory", "votes"):
        if getattr(options, flag) is not None:
            raise InputError(
                f"--{flag} is for scene segmenters; {options.model} takes one object, in any unit"
            )
    if isinstance(model, Segmenter):
        return Segmenting(model, options, inputs)
    return Classifying(model, options, inputs)


@warnings_as_notes()
def _answer(job: Job, file: str, pictured: bool) -> tuple[dict[str, Any], Panel | Plan | None]:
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

    from pcloud.core.report.clouds import by_label, make_panel
    from pcloud.scenes.commands.predict import SceneLabelling
    from pcloud.scenes.report.pictures import plan_of

    title, up = caption(file, job.verdict(entry)), job.up or job.model.up
    if labelling is None:
        return entry, make_panel(cloud, title, up=up)
    labels, names = labelling[0], {label: plain(name) for label, name in labelling[1].items()}
    if isinstance(job, SceneLabelling):
        return entry, plan_of(cloud.points, labels, names, title, up, job.scale)
    return entry, make_panel(cloud, title, by_label(labels, names), up=up)
