"""A released path. These names live in `pcloud.core`."""

from pcloud.core.attention.tables import disruption_table, table

__all__ = ["disruption_table", "table"]
