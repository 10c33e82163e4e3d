"""`pcloud predict`: classify or segment the user's own files."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core import FAMILIES
from pcloud.core.commands.flags import FamilyFlags
from pcloud.core.terminal import (
    REFUSED,
    Parser,
    add_device,
    add_reading_flags,
    caption,
    complain,
    note,
    print_json,
    reading_options,
    skipped_rows,
    track,
    warnings_as_notes,
)
from pcloud.errors import InputError, check_choice, error_context
from pcloud.registry import resolve

if TYPE_CHECKING:
    from pcloud.cloud import PointCloud
    from pcloud.core import Entry, Input, Job

    Batch = dict[str, PointCloud | None]  # None for a file that the job streams

PICTURED = 24
BATCH_POINTS = 2_000_000  # no more files are read ahead once they hold so many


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
    parser.add_argument("--overwrite", action="store_true", help="let the outputs replace files")
    parser.add_argument("--up", help="the axis that points up: x, y, z or --up=-y (default: the model's own)")
    parser.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
    add_device(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_flags(parser)
    return parser


def run(arguments: list[str]) -> int:
    """Answer for each file. A bad one is named and skipped, and the exit code is then 2."""
    parser = _parser()
    flags = FamilyFlags(parser, {name: own.predict_flags for name, own in FAMILIES.items() if own.predict})
    options = parser.parse_intermixed_args(arguments)

    from pcloud.core.commands.inputs import find_inputs, without_results
    from pcloud.core.commands.outputs import check_picture

    if options.picture:
        check_picture(options.picture, options.overwrite)
    inputs, refused = find_inputs(options.files)
    inputs = without_results(inputs, options.out) if options.out else inputs
    with warnings_as_notes():
        job = _job(options, inputs, flags)
    for error in refused.values():
        complain(error)
    with warnings_as_notes(), job.streaming() as streamed:
        batches = _batches(inputs, job.batch, streamed, refused, reading_options(options))
        _answer_all(job, options, batches, refused)
    return REFUSED if refused else 0


def _answer_all(
    job: Job, options: Namespace, batches: Iterator[Batch], refused: dict[str, InputError]
) -> None:
    entries: list[Entry] = []
    panels: list[Any] = []
    for clouds in batches:
        job.prefetch({file: cloud for file, cloud in clouds.items() if cloud is not None})
        for file in list(clouds):
            pictured = options.picture is not None and len(panels) < PICTURED
            with _refusing(file, refused):
                entry, panel = _answer(job, file, clouds.pop(file), pictured)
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
        job.draw(panels, options.picture)
        some = f" (the first {len(panels)} of {len(entries)})" if len(panels) < len(entries) else ""
        note(f"Picture: {options.picture}{some}")


def _job(options: Namespace, inputs: list[Input], flags: FamilyFlags) -> Job:
    """Load the model, and check every option that depends on its family."""
    from pcloud.core.loading import load
    from pcloud.geometry.axes import UP_AXES

    if options.up is not None:
        check_choice("--up", options.up, UP_AXES)
    model = load(options.model, device=options.device, backend=options.backend)
    flags.check(options, model.family)
    assert model.family.predict
    return resolve(model.family.predict)(model, options, inputs)


@contextmanager
def _refusing(file: str, refused: dict[str, InputError]) -> Iterator[None]:
    """Name and keep a file's refusal, and go on."""
    try:
        with warnings_as_notes():
            yield
    except InputError as error:
        complain(error)
        refused[file] = error


def _batches(
    inputs: list[Input],
    size: int,
    streamed: Collection[str],
    refused: dict[str, InputError],
    reading: dict[str, Any],
) -> Iterator[Batch]:
    """The files that can be read, a few at a time."""
    from pcloud.io import read

    clouds: Batch = {}
    for number in track(range(len(inputs)), "Predicting"):
        file = inputs[number].name
        with _refusing(file, refused):
            clouds[file] = None if file in streamed else read(file, **reading)
        points = sum(len(cloud) for cloud in clouds.values() if cloud is not None)
        if len(clouds) == size or points > BATCH_POINTS or number + 1 == len(inputs):
            yield clouds
            clouds = {}


def _answer(job: Job, file: str, cloud: PointCloud | None, pictured: bool) -> tuple[Entry, Any]:
    with error_context(file):
        entry, labelling = (job.streamed_answer(file), None) if cloud is None else job.answer(file, cloud)
    if entry.get("skipped") or entry.get("set_aside"):
        counts = entry.get("set_aside") or {"not_finite": entry["skipped"]}
        note(f"{file}: {skipped_rows(counts, entry['points'] if cloud is None else len(cloud))}")
    if not pictured:
        return entry, None
    if cloud is None:
        cloud, labelling = job.sample(file)
    return entry, job.panel(cloud, caption(file, job.verdict(entry)), labelling)
