"""Check a user's YAML before the parser takes it, and name its file in any refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import yaml

from pcloud.errors import InputError
from pcloud.io.paths import expanded

FLAGS = ("-c", "--config")


def check_config(path: Path) -> None:
    """Refuse a file that is not YAML keys, or that repeats one, whose first value would be lost."""
    try:
        root = yaml.compose(path.read_text(encoding="utf-8-sig"), yaml.SafeLoader)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as text in UTF-8") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}: line {line} is not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: it is not YAML text ({error})") from error
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: a config holds keys and their values, as in 'trainer: {{max_epochs: 5}}'")
    lines: dict[str, int] = {}
    for key, line in _keys(root, "", ()):
        if key in lines:
            raise InputError(
                f"{path}: the key {key!r} stands on lines {lines[key]} and {line}; merge the two"
            )
        lines[key] = line


def _keys(node: yaml.Node | None, prefix: str, above: tuple[yaml.Node, ...]) -> Iterator[tuple[str, int]]:
    """Each key's dotted name, which a file may also spell out, and its line."""
    if node in above:  # an alias of its own anchor
        return
    if isinstance(node, yaml.SequenceNode):
        for place, item in enumerate(node.value):
            yield from _keys(item, f"{prefix}{place}.", (*above, node))
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value != "<<":  # what is merged in may be overruled
                yield f"{prefix}{key.value}", key.start_mark.line + 1
                yield from _keys(value, f"{prefix}{key.value}.", (*above, node))


@contextmanager
def naming_configs(arguments: list[str]) -> Iterator[None]:
    """Add the config files among the arguments to a refusal that names none."""
    pairs = [*pairwise(arguments), *(word.partition("=")[::2] for word in arguments)]
    files = [value for flag, value in pairs if flag in FLAGS and expanded(value).is_file()]
    try:
        yield
    except InputError as error:
        if not files or any(Path(file).name in str(error) for file in files):
            raise
        raise InputError(f"{error} (the config is {', then '.join(files)})") from error
