from pathlib import Path

import pytest

from pcloud.core.commands.inputs import find_inputs
from tests.support import CUBE

FILES = ["a1.off", "a[1].off", "set [2]/b.OFF", "set [2]/deep/c.off"]
CLUTTER = ["set [2]/.d.off", "set [2]/__MACOSX/b.off", "set [2]/.git/e.off", "set [2]/photo.jpg"]


@pytest.fixture(autouse=True)
def _files(_in_a_scratch_folder):
    for path in map(Path, FILES + CLUTTER):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(CUBE)
    Path("set [2]/notes.txt").write_text("Scanned on Monday.\n")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["."], FILES),
        (["**"], FILES),
        (["set [2]"], FILES[2:]),
        (["set*"], FILES[2:]),
        (["set [2]/**/*.off"], FILES[3:]),
        (["a[1].off"], ["a[1].off"]),
        (["a[12].off"], ["a1.off"]),
        (["./a[1].off", "*.off"], ["./a[1].off", "a1.off"]),
        (["set [2]/.d.off", "set [2]/photo.jpg"], ["set [2]/.d.off", "set [2]/photo.jpg"]),
    ],
)
def test_what_arguments_mean(arguments, expected):
    found, refused = find_inputs(arguments)
    assert [file.name for file in found] == expected and not refused


def test_an_absolute_pattern_and_one_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for pattern in (f"{tmp_path}/a?.off", "~/a?.off"):
        assert [file.path for file in find_inputs([pattern])[0]] == [tmp_path / "a1.off"]


def test_each_argument_that_finds_nothing_is_named():
    Path("empty").mkdir()
    causes = {"empty": "holds no file", "**/*.jpg": "matches none", "~old.off": "No such file", "": "empty"}
    found, refused = find_inputs([*causes, "a1.off"])
    assert len(found) == 1 and list(refused) == list(causes)
    assert all(cause in str(refused[argument]) for argument, cause in causes.items())
