"""Point-cloud transformers that are fast on a CPU.

    model = pcloud.load("modelnet40")
    result = model.predict(pcloud.read("chair.off"))

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcloud.errors import InputError

if TYPE_CHECKING:
    from pcloud.cloud import PointCloud
    from pcloud.inference import load
    from pcloud.io import read

__version__ = "0.1.0"
__all__ = ["InputError", "PointCloud", "load", "read"]

_HOMES = {"PointCloud": "cloud", "load": "inference", "read": "io"}
_PACKAGES = ("evaluation", "geometry", "models", "nn", "ops")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pcloud.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"pcloud.{name}")
    raise AttributeError(f"module 'pcloud' has no attribute {name!r}")
