"""A released path. These names live in `pcloud.core`."""

from pcloud.core.terminal import print_table

__all__ = ["print_table"]
