"""The manual's Python runs, its links lead somewhere, and repeated figures are those of the results."""

import re
from pathlib import Path

import pytest

from pcloud.core.loading import locate, shipped_names
from tests.support import CUBE

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "docs" / "results.md"
PAGES = [
    ROOT / "README.md",
    *sorted(page for folder in ("docs", "datasets", "pcloud") for page in (ROOT / folder).rglob("*.md")),
]


def sections(page):
    """The text under each heading, by its anchor."""
    _, *parts = re.split(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-"): text
        for title, text in zip(parts[::2], parts[1::2], strict=True)
    }


def numbers(text):
    return set(re.findall(r"(?<![\w.])\d+(?:[.,]\d+)*", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in sections(linked)), f"{target}#{anchor}"
    if page.name == "README.md" or page.parent.name == "tutorials":
        return  # test_tutorials.py runs these, with their commands
    monkeypatch.chdir(tmp_path)
    Path("chair.off").write_text(CUBE)
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})


def test_the_readmes_figures_stand_in_the_results():
    rows = [
        row
        for name in ("accuracy", "speed")
        for row in re.findall(r"(?m)^\| (?!task)(.*)", sections(ROOT / "README.md")[name])
    ]
    assert len(rows) > 10
    for row in rows:
        (anchor,) = re.findall(r"results\.md#([\w-]+)", row)
        assert numbers(row) <= numbers(sections(RESULTS)[anchor]), row


@pytest.mark.parametrize("name", shipped_names())
def test_a_cards_scores_stand_in_the_results_and_it_names_its_mistakes(name):
    card = locate(name).with_suffix(".md").read_text(encoding="utf-8")
    scores = {number for number in numbers(re.search(r"\| scores \|(.*)", card)[1]) if "." in number}
    results = [text for text in sections(RESULTS).values() if f"weights/{name}.md" in text]
    assert scores and scores <= numbers(" ".join(results))
    assert "What it gets wrong" in card and f"weights/{name}.md" in (ROOT / "docs/models.md").read_text()
