"""A released path. These names live in `pcloud.dynamics`."""

from pcloud.dynamics.model.integrator import roll

__all__ = ["roll"]
