"""The stand-in device changes torch for good, so the checks that use it get a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

PLACES = {"stand-in": {"CUDA_VISIBLE_DEVICES": ""}} | ({"card": {}} if torch.cuda.is_available() else {})


@pytest.mark.parametrize("place", PLACES)
def test_every_check_passes(place):
    checks = sorted(Path(__file__).parent.glob("check_*.py"))
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider", *checks]
    done = subprocess.run(command, env=os.environ | PLACES[place], capture_output=True, text=True)
    assert checks and done.returncode == 0, done.stdout[-8000:]
