"""Every task on two CPU processes."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from pcloud.cli.training_config import parse
from tests.support import TASKS, write_task_data

COMMON = ["--trainer.max_epochs=1", "--trainer.precision=32", "--trainer.accelerator=cpu", "--json"]
# Lightning starts the second process by running the same script again.
SCRIPT = """
import json, pathlib, sys
from pcloud.cli import main, train
from pcloud.shapes.datasets import cache

def counted(*arguments, compute=cache._compute):
    with open("built", "a") as file:
        file.write("1")
    return compute(*arguments)

cache._compute, train.draw_curves = counted, lambda *arguments: None
for name, arguments in json.loads(pathlib.Path("tasks.json").read_text()).items():
    if main([*arguments, "--trainer.devices=2", f"--out={name}"]):
        sys.exit(1)
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory, filmed):
    folder = write_task_data(tmp_path_factory.mktemp("processes"), filmed)
    (folder / "tasks.json").write_text(json.dumps({name: own + COMMON for name, own in TASKS.items()}))
    (folder / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=folder,
        env=os.environ | {"PCLOUD_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return folder, [json.loads(line) for line in done.stdout.splitlines()]


def test_one_process_speaks_and_each_cache_is_built_once(runs):
    folder, printed = runs
    assert [result["model"] for result in printed] == [f"{name}/model.safetensors" for name in TASKS]
    assert (folder / "built").read_text() == "11"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TASKS)
def test_two_processes_give_the_scores_that_one_gives_the_same_weights(runs, monkeypatch, name):
    monkeypatch.chdir(runs[0])
    monkeypatch.setenv("PCLOUD_CACHE", "cache")
    with Path(name, "metrics.csv").open() as file:
        (row,) = csv.DictReader(file)
    cli, _ = parse([*TASKS[name][1:], *COMMON])
    cli.model.load_state_dict(torch.load(Path(name, "last.ckpt"))["state_dict"])
    (alone,) = cli.trainer.validate(cli.model, datamodule=cli.datamodule, verbose=False)
    assert len(cli.datamodule.validation_rows) > 1
    together = {key: float(value) for key, value in row.items() if key.startswith("val_")}
    assert together == pytest.approx(alone, rel=1e-4, abs=2e-6)
