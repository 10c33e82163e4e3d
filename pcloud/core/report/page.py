"""The HTML report: one file, with its pictures inside, for all that is known about one model."""

import base64
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pcloud.core.attention import tables as attention_tables
from pcloud.core.report import section as tables
from pcloud.dynamics.report import tables as rollout_tables
from pcloud.io.atomic import replacing
from pcloud.video.report import tables as video_tables

REPORT = "report.html"


def write_report(folder: Path, section: str, summary: dict[str, Any]) -> Path:
    """Store `summary` as SECTION.json, and write the page from every section of the same weights."""
    with replacing(folder / f"{section}.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=1))

    def stored(name: str) -> dict[str, Any] | None:
        try:
            found = json.loads((folder / f"{name}.json").read_bytes())
            return found if found["weights"] == summary["weights"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def embedded(name: str, kind: str = "png") -> str | None:
        path = folder / f"{name}.{kind}"
        if not path.exists():
            return None
        return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html.jinja").render(
        model=summary["model"],
        scores=sorted(path.stem for path in folder.glob("score*.json")),
        rollouts=sorted(path.stem for path in folder.glob("rollout*.json")),
        stored=stored,
        embedded=embedded,
        tables=tables,
        attention_tables=attention_tables,
        rollout_tables=rollout_tables,
        video_tables=video_tables,
    )
    with replacing(folder / REPORT) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
    return folder / REPORT
