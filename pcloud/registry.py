"""Named parts that an installed package can add to. Each is imported only when it is used."""

import pkgutil
from collections import UserDict
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import TypeVar

from pcloud.errors import InputError

Part = TypeVar("Part")
_installed = cache(entry_points)  # reading them takes some milliseconds


def resolve(part: Part | str) -> Part:
    """A part that is given as itself, or as an import string such as "package.module:name"."""
    return pkgutil.resolve_name(part) if isinstance(part, str) else part


class Registry(UserDict[str, Part]):
    """pcloud's own parts, then those of the entry points in `group`. Assigning to a name registers one too.

    An entry point cannot replace one of pcloud's own parts.
    """

    def __init__(self, own: Mapping[str, Part | str], group: str = "") -> None:
        self.own = own
        self._group = group

    @cached_property
    def data(self) -> dict[str, Part | str]:  # type: ignore[override]
        """Each part, or its import string."""
        points = _installed().select(group=self._group)
        return {**self.own, **{point.name: point.value for point in points}, **self.own}

    def __getitem__(self, name: str) -> Part:
        part = self.data[name]
        try:
            return resolve(part)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"{name} is registered as {part}, which does not load ({error}); mend or "
                "uninstall its package"
            ) from error
