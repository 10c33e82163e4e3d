"""What the package offers to programs. `python -m tests.interface > FILE` pins it for a release."""

import contextlib
import inspect
import io
import json
import re
from importlib import import_module
from pathlib import Path

import yaml

import pcloud
from pcloud.cli import main

ROOT = Path(pcloud.__file__).parents[1]
COMMANDS = [
    *("predict", "info", "view", "simulate", "plan"),
    *("eval score", "eval invariance", "eval rollout", "eval attention"),
]
CONFIGS = ["classify", "scenes", "dynamics", "visual", "graphs"]  # one of each family


def parameters(function):
    """Each parameter's name and kind, and its default: "..." stands for one that JSON cannot hold."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        plain = isinstance(parameter.default, bool | int | str | None) or (
            isinstance(parameter.default, float) and abs(parameter.default) < 1e300
        )
        default = [] if parameter.default is parameter.empty else [parameter.default if plain else "..."]
        found.append([parameter.name, parameter.kind.name, *default])
    return found


def interface_of(value):
    """The parameters of a function, or those of a class and of the members that pcloud gives it."""
    if inspect.isfunction(value):
        return {"()": parameters(value)}
    if not inspect.isclass(value) or not value.__module__.startswith("pcloud"):
        return {}
    members = {}
    with contextlib.suppress(ValueError):  # exceptions have no signature
        members["()"] = parameters(value)
    own = [base for base in value.__mro__ if base.__module__.startswith("pcloud")]
    for name in sorted({name for base in own for name in vars(base) if not name.startswith("_")}):
        member = getattr(value, name)
        members[name] = parameters(member) if inspect.isfunction(member) or inspect.ismethod(member) else None
    return members


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main(arguments)
    return out.getvalue()


def flags(command):
    """Those that its help lists."""
    listed = re.findall(r"(?m)^  (-\S.*?)(?:  |$)", printed(*command.split(), "--help"))
    return sorted({word for line in listed for word in re.findall(r"(?<![\w-])--?[a-z][\w.-]*", line)})


def config_keys(config):
    def keys(settings, prefix=""):
        for key, value in settings.items():
            yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [prefix + key]

    # Those of the trainer are Lightning's.
    settings = yaml.safe_load(printed("train", f"--config={config}", "--print_config"))
    return sorted(keys(settings | {"trainer": None}))


def offered_names():
    """By module, what an `__all__` lists, and what the manual or an example imports or names."""
    names = {}
    for path in sorted((ROOT / "pcloud").rglob("*.py")):
        if "__all__ =" in path.read_text(encoding="utf-8"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
            names[module] = set(import_module(module).__all__)
    for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.py")]:
        text = path.read_text(encoding="utf-8")
        for module, imported in re.findall(r"from (pcloud[\w.]*) import ([\w, ]+)", text):
            names.setdefault(module, set()).update(imported.replace(",", " ").split())
        for module, name in re.findall(r"`(?:pcloud\.)?((?:models|ops|io|nn|sim)[\w.]*)\.(\w+)`", text):
            with contextlib.suppress(ImportError):  # it is a method
                import_module(f"pcloud.{module}")
                names.setdefault(f"pcloud.{module}", set()).add(name)
    return names


def imported(module, name):
    return getattr(__import__(module, fromlist=[name]), name)


def current():
    return {
        "names": {
            f"{module}:{name}": interface_of(imported(module, name))
            for module, names in offered_names().items()
            for name in sorted(names)
        },
        "flags": {command: flags(command) for command in COMMANDS},
        "keys": {config: config_keys(config) for config in CONFIGS},
        "shipped": {
            "configs": sorted(path.stem for path in (ROOT / "configs").glob("*.yaml")),
            "models": pcloud.inference.shipped_names(),
        },
    }


if __name__ == "__main__":
    sections = (
        f'"{section}": {{\n' + ",\n".join(f'"{key}": {json.dumps(own)}' for key, own in found.items()) + "\n}"
        for section, found in current().items()
    )
    print("{" + ",\n".join(sections) + "}")
