"""The HTML report: one file, with its pictures inside, for all that is known about one model."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pcloud.core import Predictor, Summary
from pcloud.io.atomic import replacing
from pcloud.registry import resolve

Table = list[list[str]]  # the first row is the header
REPORT = "report.html"


@dataclass
class Section:
    """One part of the report.

    Attributes:
        title: its heading in the page.
        headline: the result in a sentence.
        tables: by their titles.
        remarks: what a reader must know to judge the figures.
        pictures: captions, by what follows the check's stem in each file's name, such as "-curves.png".
        details: tables that only the page has.
        failed: whether the command ends with the exit code 1.
    """

    title: str
    headline: str
    tables: dict[str, Table]
    remarks: list[str] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)
    details: dict[str, Table] = field(default_factory=dict)
    failed: bool = False


def score_title(summary: Summary, *conditions: str) -> str:
    """Such as "Test score, with a window of 3 hops"."""
    window = [f"with a window of {summary['hops']} hops"] if "hops" in summary else []
    return ", ".join([f"{summary['split'].capitalize()} score", *conditions, *window])


def write_report(folder: Path, name: str, summary: Summary, model: Predictor) -> Path:
    """Store `summary` as NAME.json, and write the page from every stored check of the same weights."""
    with replacing(folder / f"{name}.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=1))
    return write_page(folder, summary["model"], stored_sections(folder, model, summary["weights"]))


def stored_sections(folder: Path, model: Predictor, weights: str) -> dict[str, Section]:
    """By their files' stems, the checks in the folder that were made with the weights of that hash."""
    sections = {}
    for kind, check in model.family.checks.items():
        for path in sorted(folder.glob(f"{kind}*.json"), key=lambda path: path.stem):
            with suppress(OSError, ValueError, KeyError, TypeError):  # it is damaged, or not a check's
                if (stored := json.loads(path.read_bytes()))["weights"] == weights:
                    sections[path.stem] = resolve(check.report)(model, stored)
    return sections


def write_page(folder: Path, title: str, sections: dict[str, Section]) -> Path:
    """Each section's pictures lie in the folder, under its stem."""

    def embedded(file: str) -> str | None:
        path = folder / file
        if not path.exists():
            return None
        return f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    template = environment.get_template("page.html.jinja")
    page = template.render(model=title, sections=sections, embedded=embedded)
    with replacing(folder / REPORT) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
    return folder / REPORT
