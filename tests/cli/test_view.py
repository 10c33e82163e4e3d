import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import pcloud
from pcloud.cli import window
from pcloud.io.ecosystem import libraries
from tests.support import CUBE, blob

NAME = "$\\oops{$.npz"
# Ctrl-C arrives once the window has been drawn.
INTERRUPTED = """
import sys, types
from pcloud.cli import main, window
def interrupt(seconds):
    raise KeyboardInterrupt
window.time = types.SimpleNamespace(sleep=interrupt)
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def _a_red_scan_and_no_display(_in_a_scratch_folder, monkeypatch):
    red = np.tile([1.0, 0, 0], (200, 1))
    pcloud.write(NAME, pcloud.PointCloud(blob(200), red, fields={"label": np.arange(200) % 2}))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("flags", "color"),
    [([], (255, 0, 0)), (["--field=label"], (255, 127, 14)), (["--height"], (253, 231, 37))],
)
def test_the_picture_has_the_chosen_colours(command, monkeypatch, flags, color):
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert command("view", NAME, "--picture", "a.png", *flags).out == ""
    pixels = 255 * imread("a.png")[..., :3]
    assert np.isclose(pixels, color, atol=1.5).all(axis=2).any()
    assert np.isclose(pixels, (255, 0, 0)).all(axis=2).any() == (not flags)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.off"], "missing.off: No such file"),
        (["holes.npy", "--picture=a.png"], "holes.npy: none of the 4 points"),
        ([NAME, "--field=age"], "no field 'age'; choose one of label"),
        ([NAME, "--field=label", "--height"], "not allowed with"),
        ([NAME, "--up=w"], "--up is 'w'"),
        ([NAME, "--picture=holes.npy", "--overwrite"], "must end in one of .png"),
        ([NAME, "--picture=old.png"], "old.png exists"),
    ],
)
def test_a_refusal_is_one_line(command, arguments, message):
    np.save("holes.npy", np.full((4, 3), np.nan))
    Path("old.png").touch()
    printed = command("view", *arguments, status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (ModuleNotFoundError(name="open3d"), "pip install open3d"),
        (ImportError("libusb-1.0.so.0: cannot open shared object file"), "apt install libusb-1.0-0"),
        (OSError("libGL.so.1: cannot open shared object file"), "libGL.so.1"),
    ],
)
def test_all_that_is_missing_is_named_and_the_picture_is_offered(command, monkeypatch, error, remedy):
    def fail(module):
        raise error

    monkeypatch.setattr(libraries, "import_module", fail)
    printed = command("view", NAME, status=2)
    assert printed.err.count("\n") == 1 and remedy in printed.err and "--picture" in printed.err
    assert ("no display" in printed.err) == (sys.platform == "linux")


def test_the_window_gets_finite_points_near_the_origin():
    points = np.array([[np.nan] * 3, [0, 0, 0], [2, 0, 0], [0, 4, 0]]) + 6e6
    mesh = pcloud.PointCloud(points, faces=np.array([[0, 1, 2], [3, 1, 2]]))
    shown = window.drawable(mesh, np.eye(4, 3), "y")
    assert shown.points.tolist() == [[-1, 0, -2], [1, 0, -2], [-1, 0, 2]]
    assert shown.faces.tolist() == [[2, 0, 1]] and (shown.colors == np.eye(4, 3)[1:]).all()


def test_a_real_window_opens_and_a_display_that_has_gone_is_named():
    pytest.importorskip("open3d", reason="needs Open3D; run make test-open3d", exc_type=ImportError)
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb, from Debian's xvfb")
    Path("cube.off").write_text(CUBE)

    def view(display):
        command = [sys.executable, "-c", INTERRUPTED, "view", "cube.off"]
        return subprocess.run(command, env=os.environ | {"DISPLAY": display}, capture_output=True, text=True)

    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as server:
        try:
            display = ":" + server.stdout.readline().strip()
            shown = view(display)
        finally:
            server.terminate()
    assert shown.returncode == 130, shown.stderr
    gone = view(display)
    assert gone.returncode == 2 and "cannot open a window" in gone.stderr and gone.stdout == ""
