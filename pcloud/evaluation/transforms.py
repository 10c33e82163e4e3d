"""A released path. These names live in `pcloud.core`."""

from pcloud.core.invariance.transforms import TRANSFORMS

__all__ = ["TRANSFORMS"]
