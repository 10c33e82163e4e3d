"""A signal ends a command with 128 + n and one line, and leaves no temporary file."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pcloud
from pcloud.shapes.task import ShapeClassification
from tests.support import TINY, assert_same_weights, blob

# The signal comes from a timer, so that it is handled inside lazrs's calls of the file.
WRITING = """
import os, signal, sys, threading, time, pathlib, numpy, pcloud
from pcloud.cli import info, main

def strike():
    while not any(path.stat().st_size > 1e5 for path in pathlib.Path("out").glob(".*")):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGTERM)

cloud = pcloud.PointCloud(numpy.random.default_rng(0).random((3_000_000, 3)))
threading.Thread(target=strike, daemon=True).start()
info.run = lambda arguments: pcloud.write("out/a.laz", cloud)
sys.exit(main(["info"]))
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_training_stops_and_resumes(number, tiny_run, command, monkeypatch):
    step = ShapeClassification.training_step
    before = signal.signal(number, signal.default_int_handler)  # a background job ignores some

    def struck(task, batch, index):
        if (task.current_epoch, index) == (2, 1):
            signal.raise_signal(number)
        return step(task, batch, index)

    with monkeypatch.context() as patch:
        patch.setattr(ShapeClassification, "training_step", struck)
        printed = command(*TINY, status=128 + number)
    assert signal.signal(number, before) is signal.default_int_handler
    assert printed.err.splitlines()[-1].startswith(f"pcloud: interrupted by {number.name}; the same command")
    assert not printed.out and not list(Path("runs/demo").glob(".????????.*"))
    command(*TINY)
    assert_same_weights("runs/demo", tiny_run)


def test_during_a_laz_write():
    done = subprocess.run([sys.executable, "-c", WRITING], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (143, "pcloud: interrupted by SIGTERM\n")
    assert not list(Path("out").iterdir())


def test_a_signal_that_a_reader_takes_for_damage_stops_the_other_files(command, tiny_run, monkeypatch):
    asked = []

    def read(file, **options):
        asked.append(file)
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise pcloud.InputError("damaged") from None

    for name in ("a.ply", "b.ply"):
        pcloud.write(name, pcloud.PointCloud(blob(50)))
    monkeypatch.setattr("pcloud.io.read", read)
    assert "damaged" not in command("predict", tiny_run, ".", status=143).err and len(asked) == 1


@pytest.mark.filterwarnings("error")
def test_a_signal_in_a_finaliser_is_not_lost(command, monkeypatch):
    finished = []

    class Swallowing:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    class Complaining:
        def __del__(self):
            raise RuntimeError("a worker was killed")

    def run(arguments):
        Swallowing()
        Complaining()
        for _ in range(500):
            time.sleep(0.01)
        finished.append(True)

    monkeypatch.setattr("pcloud.cli.info.run", run)
    command("info", status=143)
    assert not finished
