"""The manual's Python runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support import CUBE

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(page for folder in ("docs", "datasets", "pcloud") for page in (ROOT / folder).rglob("*.md")),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    Path("chair.off").write_text(CUBE)
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})
