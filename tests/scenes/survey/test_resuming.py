"""Threads, clusters and broken runs all end in the same files."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from multiprocessing import active_children
from pathlib import Path
from time import sleep
from unittest import mock

import dask
import distributed
import pytest
import torch
from filelock import FileLock

from pcloud.cli import main
from pcloud.scenes.survey import tasks
from tests.scenes.survey.surveys import TILED, contents, town, write_parts

OPTIONS = (*TILED, "--height", "--dtm=out/dtm.tif", "in", "-o", "out")
WORK = Path("out/.0.laz.work")
# Ends the process with no chance to clean up, once the second file is written but not yet renamed.
KILLED = """
import os, sys
from pcloud.cli import main
from pcloud.scenes.survey.work import WorkFolder
record = WorkFolder.record
WorkFolder.record = lambda *given: os._exit(9) if given[1].name == "1.laz" else record(*given)
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    with chdir(folder):
        write_parts("in", town(), 3)
        assert main(OPTIONS) == 0
    return folder


@pytest.fixture(autouse=True)
def _inputs(unbroken, _in_a_scratch_folder):
    shutil.copytree(unbroken / "in", "in")


def interrupt(monkeypatch, name, after):
    """Press Ctrl-C in a later call of a function that the tasks use."""
    function = getattr(tasks, name)
    calls = iter(range(after))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return function(*arguments)

    monkeypatch.setattr(tasks, name, interrupted)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_threads_do_not_change_the_files(unbroken, command, threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        command(*OPTIONS)
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert contents("out") == contents(unbroken / "out")


def test_a_killed_process_resumes_and_a_finished_run_is_not_repeated(unbroken, command, monkeypatch):
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", KILLED, *OPTIONS], env=alone, check=False).returncode == 9
    assert Path("out/0.laz").exists() and list(Path("out").glob(".*.1.laz"))
    assert "exists" in command(*OPTIONS, "--keep=9", status=2).err
    with FileLock(WORK / "lock"):
        assert "another process" in command(*OPTIONS, status=2).err
    interrupt(monkeypatch, "_scan", 0)
    interrupt(monkeypatch, "_gather", 0)
    assert "Resuming" in command(*OPTIONS).err
    assert contents("out") == contents(unbroken / "out") and not WORK.exists()
    assert "exists" in command(*OPTIONS, status=2).err


def test_inputs_that_are_their_own_outputs_are_labelled_once(unbroken, command, monkeypatch):
    with monkeypatch.context() as patched:
        interrupt(patched, "rewrite", 1)
        command(*OPTIONS, "-o", "in", "--overwrite", status=130)
    command(*OPTIONS, "-o", "in", "--overwrite")
    assert contents("in") | contents("out") == contents(unbroken / "out")


def test_results_inside_the_searched_folder_are_no_inputs(unbroken, command, monkeypatch):
    with monkeypatch.context() as patched:
        interrupt(patched, "rewrite", 1)
        assert "work is kept" in command(*OPTIONS, "-o", "in/done/", status=130).err
    assert "Resuming" in command(*OPTIONS, "-o", "in/done/").err
    assert contents("in/done") | contents("out") == contents(unbroken / "out")


def test_work_on_an_input_that_has_changed_is_dropped(unbroken, command, monkeypatch):
    write_parts("in", town()[9:], 3)
    with monkeypatch.context() as patched:
        interrupt(patched, "_gather", 1)
        command(*OPTIONS, status=130)
    assert WORK.exists()
    write_parts("in", town(), 3)
    assert "Resuming" not in command(*OPTIONS).err
    assert contents("out") == contents(unbroken / "out")


def test_a_killed_worker_loses_nothing(unbroken, command):
    others = set(active_children())

    def kill_a_worker():
        while not list(WORK.glob("tile-*.json")) and not ended:
            sleep(0.005)
        next(child for child in set(active_children()) - others if "Dask Worker" in child.name).kill()

    ended = False
    with ThreadPoolExecutor(1) as pool, mock.patch.dict(os.environ):  # Dask sets variables for its workers
        killing = pool.submit(kill_a_worker)
        try:
            command(*OPTIONS, "--workers=2")
        finally:
            ended = True
        killing.result()
    assert contents("out") == contents(unbroken / "out")


def test_a_cluster_that_exists(unbroken, command):
    status = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=status,
    ) as cluster:
        command(*OPTIONS, "--scheduler", cluster.scheduler_address)
    assert contents("out") == contents(unbroken / "out")


def test_an_address_without_a_scheduler_is_refused(command):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "50ms"}):
        deaf.bind(("127.0.0.1", 0))
        printed = command(*OPTIONS, f"--scheduler=tcp://127.0.0.1:{deaf.getsockname()[1]}", status=2)
    assert "no Dask scheduler answers" in printed.err and not Path("out").exists()
