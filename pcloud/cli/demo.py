"""`pcloud demo`: a whole run in a minute, and the shipped models at work. This file does not import torch."""

import json

from pcloud.core.terminal import Parser, note, warnings_as_notes
from pcloud.io.paths import expanded


def run(arguments: list[str]) -> int:
    """Write one report of it all."""
    parser = Parser(
        prog="pcloud demo",
        description="Train a small classifier on generated shapes, score it and check its invariance. Then "
        "label a scan, classify a survey and predict sand with the shipped models. It writes report.html.",
    )
    parser.add_argument("-o", "--out", default="runs/demo", help="the run folder (default: runs/demo)")
    folder = expanded(parser.parse_args(arguments).out)

    from pcloud.cli import evaluate, train
    from pcloud.core.loading import load
    from pcloud.core.report.page import stored_sections, write_page
    from pcloud.samples.showcase import SHOWS

    train.run(["--config=demo", f"--out={folder}"])
    evaluate.run(["score", str(folder), "--rotate"])
    status = evaluate.run(["invariance", str(folder), "--shapes=40"])
    note("Running the shipped models")
    with warnings_as_notes():
        shown = {stem: show(folder / stem) for stem, show in SHOWS.items()}
    weights = json.loads((folder / "invariance.json").read_bytes())["weights"]
    report = write_page(folder, "pcloud demo", shown | stored_sections(folder, load(folder), weights))
    print(*(section.headline for section in shown.values()), sep="\n")
    note(f"Open {report}")
    return status
