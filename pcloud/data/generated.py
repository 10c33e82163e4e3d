"""A released path. These names live in `pcloud.shapes`."""

from pcloud.shapes.datasets.generated import generate, generate_parts

__all__ = ["generate", "generate_parts"]
