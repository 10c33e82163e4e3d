from pathlib import Path

import pytest

from tests.support import TINY

BAD = {
    "data:\n  batch_size: 8\n  batch_size: 16\n": "'data.batch_size' stands on lines 2 and 3",
    "data:\n  batch_size: 8\ndata.batch_size: 16\n": "'data.batch_size' stands on lines 2 and 3",
    "data:\n\tbatch_size: 8\n": "line 2 is not valid YAML",
    "- data\n": "keys and their values",
    "# caf\xe9\n": "not UTF-8",
    "data:\n  batch_sise: 8\n": "batch_sise",
    "data:\n  batch_size: many\n": "batch_size",
    "data:\n  batch_size: 0\n": "batch_size",
    "data: 5\n": "data",
    "model:\n  network:\n    attention: none-such\n": "none-such",
    "trainer:\n  val_check_interval: 100\n": "val_check_interval",
    "trainer:\n  gradient_clip_val: -1x\n": "gradient_clip_val",
    "trainer:\n  max_time: soon\n": "DD:HH:MM:SS",
    "trainer:\n  strategy: ddp_spawn\n": "use ddp",
    "model: [1]\n": "model",
    "trainer:\n": "trainer",
    "model:\n  network:\n": "model.network",
    "trainer: 5\n": "trainer",
    "data:\n  geometry: 5\n": "geometry",
    "model:\n  network: 5\n": "network",
}


@pytest.mark.parametrize(("text", "cause"), BAD.items(), ids=BAD.values())
def test_an_error_names_the_file_and_the_cause(command, text, cause):
    Path("mine.yaml").write_bytes(text.encode("latin-1"))
    line = command(*TINY, "--config", "mine.yaml", status=2).err.splitlines()[-1]
    assert "mine.yaml" in line and cause in line


def test_a_config_as_windows_saves_it_and_with_anchors(command):
    text = "\ufeffdata:\r\n  <<: {batch_size: 4}\r\n  batch_size: 32\r\n"
    Path("mine.yaml").write_bytes(text.encode())
    command(*TINY, "--trainer.max_epochs=1", "--config=mine.yaml", "--trainer.val_check_interval=5")
    assert "batch_size: 32" in Path("runs/mine/config.yaml").read_text()
