"""The device that these checks use: a CUDA card if there is one, or else the stand-in."""

import os
from contextlib import contextmanager

import torch

if torch.cuda.is_available():
    DEVICE, copies = torch.device("cuda"), []
else:
    from tests.device.stand_in import DEVICE, copies  # noqa: F401


@contextmanager
def bulk_copies(small=32):
    """Afterwards, holds the stand-in's copies to and from the host of more than a few numbers."""
    found, before = [], len(copies)
    yield found
    if os.environ.get("STAND_IN_FLOAT64") != "0":  # without that type, geometry is the host's
        found += [copy for copy in copies[before:] if copy[0] > small]
