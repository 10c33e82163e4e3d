"""`pcloud eval`: run one of a family's checks on a model, and write the report."""

import hashlib
from pathlib import Path

from pcloud.core import FAMILIES, Check, Summary
from pcloud.core.commands.flags import FamilyFlags
from pcloud.core.terminal import Parser, add_device, note, plain, print_json, print_table, warnings_as_notes
from pcloud.registry import resolve

FAILED = 1


def _checks() -> dict[str, dict[str, Check]]:
    """Each check, by the families that have it."""
    checks: dict[str, dict[str, Check]] = {}
    for family in FAMILIES.values():
        for name, check in family.checks.items():
            checks.setdefault(name, {})[family.name] = check
    return checks


def _parser() -> tuple[Parser, dict[str, FamilyFlags]]:
    parser = Parser(prog="pcloud eval", description="Evaluate a model, and write an HTML report.")
    commands = parser.add_subparsers(dest="check", required=True)
    flags = {}
    for name, owners in _checks().items():
        command = commands.add_parser(name, help=next(iter(owners.values())).purpose)
        command.add_argument("model", help="a shipped name such as modelnet40, a model file or a run folder")
        command.add_argument("--backend", help="the neighbour search: auto, kdtree or faiss")
        command.add_argument(
            "-o", "--out", type=Path, help="the report's folder (default: the run folder, or reports/MODEL)"
        )
        add_device(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        flags[name] = FamilyFlags(command, {family: check.flags for family, check in owners.items()})
    return parser, flags


@warnings_as_notes()
def run(arguments: list[str]) -> int:
    """Run one check. The exit code is 1 if the model fails it, as by not being invariant or by diverging."""
    parser, flags = _parser()
    options = parser.parse_args(arguments)

    from pcloud.core.loading import load, locate, report_folder
    from pcloud.core.report.page import write_report
    from pcloud.nn import set_hops

    path = locate(options.model)
    model = load(path, device=options.device, backend=options.backend)
    flags[options.check].check(options, model.family)
    check = model.family.checks[options.check]
    summary: Summary = {"model": options.model, "weights": hashlib.sha256(path.read_bytes()).hexdigest()[:16]}
    if getattr(options, "hops", None) is not None:
        set_hops(model, options.hops)
        summary["hops"] = options.hops
    folder = options.out or report_folder(path)
    name = "-".join(
        [options.check, *(word for word, holds in check.variants(model, options).items() if holds)]
    )
    summary |= resolve(check.run)(model, options, folder / name)
    section = resolve(check.report)(model, summary)
    report = write_report(folder, name, summary, model)
    if options.json:
        print_json({**summary, "report": str(report)})
    else:
        for header, *rows in section.tables.values():
            print_table(header, rows)
            print()
        print(*map(plain, [*section.remarks, section.headline]), sep="\n")
        for title, file in {**summary.get("files", {}), "report": report}.items():
            note(f"{title.capitalize()}: {file}")
    return FAILED if section.failed else 0
