"""`pcloud predict`: classify the user's own files."""

import csv
import json
from pathlib import Path
from typing import Any

from pcloud.cli.terminal import REFUSED, Parser, complain, count, note, print_json, print_table, track
from pcloud.errors import InputError
from pcloud.io.atomic import replacing


def _parser() -> Parser:
    parser = Parser(prog="pcloud predict", description="Say what the shapes in your files are.")
    parser.add_argument("model", help="a shipped name such as modelnet40, a model file or a run folder")
    parser.add_argument("files", nargs="+", metavar="file", help="OFF meshes or .npy arrays of points")
    parser.add_argument("-o", "--out", type=Path, help="also write the answers to a .csv or .json file")
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file")
    parser.add_argument("--up", default="z", help="the axis that points up: x, y, z (default), or --up=-y")
    parser.add_argument("--top", type=count, default=3, help="how many classes to list (default 3)")
    parser.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: list[str]) -> int:
    """Classify each file. A bad one is named and skipped, and the exit code is then 2."""
    options = _parser().parse_intermixed_args(arguments)
    if options.out and options.out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"{options.out}: a classifier's answers go to a .csv or .json file")
    if options.out and options.out.exists() and not options.overwrite:
        raise InputError(f"{options.out} exists; choose another name, or pass --overwrite")

    from pcloud.errors import check_choice
    from pcloud.geometry import UP_AXES
    from pcloud.inference import load

    check_choice("--up", options.up, UP_AXES)
    model = load(options.model, backend=options.backend)
    answers, refused = [], []
    for number in track(range(len(options.files)), "Predicting"):
        try:
            answers.append(_answer(model, options.files[number], options.up, options.top))
        except InputError as error:
            complain(error)
            refused.append({"file": options.files[number], "error": str(error)})

    result = {"model": options.model, "results": answers, "refused": refused}
    if options.json:
        print_json(result)
    elif answers:
        print_table(("file", "class", "probability", "next"), map(_row, answers))
    if options.out and answers:
        _write(options.out, result)
    return REFUSED if refused else 0


def _answer(model: Any, file: str, up: str, top: int) -> dict[str, Any]:
    from pcloud.io import read

    cloud = read(file)
    try:
        result = model.predict(cloud, up=up)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if result.skipped:
        note(f"{file}: skipped {result.skipped} of {len(cloud)} points that are not finite")
    return {
        "file": file,
        "label": result.labels,
        "name": result.name,
        "score": float(result.scores.max()),
        "points": len(cloud),
        "skipped": result.skipped,
        "top": [{"name": name, "score": score} for name, score in result.top(top)],
    }


def _row(answer: dict[str, Any]) -> tuple[str, ...]:
    others = ", ".join(f"{other['name']} {other['score']:.1%}" for other in answer["top"][1:])
    return answer["file"], answer["name"], f"{answer['score']:.1%}", others


def _write(path: Path, result: dict[str, Any]) -> None:
    columns = ("file", "label", "name", "score", "points", "skipped")
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if path.suffix.lower() == ".json":
            json.dump(result, file, indent=2)
        else:
            rows = ([_inert(answer[name]) for name in columns] for answer in result["results"])
            csv.writer(file).writerows([columns, *rows])


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r\n")) else cell
