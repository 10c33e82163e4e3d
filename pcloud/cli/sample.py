"""`pcloud sample`: generated input for the tutorials. This file does not import torch."""

from importlib import import_module

from pcloud.core.terminal import Parser, note
from pcloud.io.paths import expanded


def run(arguments: list[str]) -> int:
    """Write one kind of sample into a new or empty folder."""
    parser = Parser(prog="pcloud sample", description="Write generated files to try the commands on.")
    parser.add_argument(
        "kind",
        choices=("scan", "survey", "log"),
        help="a chair from one side; two airborne tiles; or a robot's bags, with the extras sim and ros",
    )
    parser.add_argument("-o", "--out", help="a new or empty folder (default: KIND)")
    options = parser.parse_args(arguments)
    folder = expanded(options.out or options.kind)
    from pcloud.io.atomic import new_folder

    with new_folder(folder) as draft:
        draft.mkdir()
        import_module(f"pcloud.samples.{options.kind}").write_sample(draft)
    note(f"Wrote {', '.join(sorted(path.name for path in folder.iterdir()))} in {folder}")
    return 0
