"""The one exception for input that pcloud refuses."""

from collections.abc import Collection


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names the cause and, if any, a remedy."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(map(str, choices))}")


def check_count(name: str, value: int, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
