"""The exceptions for input that pcloud refuses."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names the cause and, if any, a remedy."""


class AmbiguityError(InputError):
    """A table could be read in more than one way. Naming its columns settles it."""


class DivergenceError(InputError):
    """A rollout has stopped being finite."""


class UnregisteredError(InputError):
    """A name is neither pcloud's own nor that of an installed plugin."""


def check_choice(
    name: str, value: object, choices: Collection[object], error: type[InputError] = InputError
) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in choices:
        raise error(f"{name} is {value!r}; choose one of {', '.join(map(str, choices))}")


def check_count(name: str, value: int, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_counts(section: str, **counts: int) -> None:
    """`check_count` for several settings, whose names follow `section`."""
    for name, count in counts.items():
        check_count(section + name, count)


def check_share(name: str, value: float, whole: bool = True) -> None:
    """Refuse a setting that is not from 0 to 1, or that is 1 where it cannot be the `whole`."""
    if not (0 <= value < 1 or (whole and value == 1)):
        raise InputError(f"{name} must be from 0 to {'1' if whole else 'below 1'}, not {value}")


@contextmanager
def error_context(where: object) -> Iterator[None]:
    """Put a name, such as a file's, before any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
