"""Let a package offer names without importing them, and so torch, until they are used."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def deferred_imports(package: str) -> Callable[[str], Any]:
    """A `__getattr__` that gives the package's submodules, and what it imports under `if TYPE_CHECKING:`.

    It reads those imports from the source, so that type checkers and programs cannot disagree.
    """

    def find(name: str) -> Any:
        if name in _homes(package):
            home, original = _homes(package)[name]
            return vars(sys.modules[package]).setdefault(name, getattr(import_module(home), original))
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


@cache
def _homes(package: str) -> dict[str, tuple[str, str]]:
    """The module that each of the package's imported names comes from, and its name there."""
    loader: Any = sys.modules[package].__loader__
    return {
        alias.asname or alias.name: (str(statement.module), alias.name)
        for statement in ast.walk(ast.parse(loader.get_source(package)))
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }
