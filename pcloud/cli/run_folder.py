"""Find shipped configs, and choose the folder that a run starts or resumes in."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from pcloud.errors import InputError
from pcloud.io.paths import expanded

SameData = Callable[[Path], bool]

CONFIG = "config.yaml"
HASHED = "# training data: "
VERSION = "# config version: 2"  # without this line, `--init` brought no augmentation
PACKAGE = Path(__file__).parent.parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
FORMER_CONFIGS = CONFIGS / "former"  # of those that have changed since runs got a `VERSION`

# Settings that say where and how a run executes. A run may resume with others.
CIRCUMSTANCES = {
    "out": None,
    "json": None,
    "compile": None,
    "init": None,  # its weights are part of the hash of the data
    "data": ("root", "cache", "workers"),
    "trainer": ("enable_progress_bar", "enable_model_summary", "max_time", "default_root_dir", "profiler"),
}
# What a run stored for a key that was not given, where that is now left open, and a key that came with that.
FORMER_DEFAULTS = {"data.scale": (1.0, "data.las_classes")}


def find_config(name: str) -> Path:
    """A YAML file by its path, or a shipped config by its name."""
    for path in (expanded(name), CONFIGS / f"{name}.yaml"):
        if path.is_file():
            return path
    shipped = ", ".join(sorted(path.stem for path in CONFIGS.glob("*.yaml")))
    raise InputError(f"{name}: no such config; give a YAML file or one of {shipped}")


def former_runs(config: Path, out: str | None) -> list[Path]:
    """The folders of runs that an earlier form of that shipped config may have started."""
    if config.resolve().parent != CONFIGS.resolve() or not (FORMER_CONFIGS / config.name).is_file():
        return []
    runs = [expanded(out) / CONFIG] if out else Path("runs").glob(f"{config.stem}*/{CONFIG}")
    return [run.parent for run in runs if run.is_file() and VERSION.encode() not in run.read_bytes()]


def experiment(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide a run's result. They hold none of the user's paths."""
    kept = {}
    for section, settings in config.items():
        dropped = CIRCUMSTANCES.get(section, ())
        if dropped:
            kept[section] = {key: value for key, value in settings.items() if key not in dropped}
        elif dropped is not None:
            kept[section] = settings
    return kept


def choose_folder(out: str | None, name: str, settings: dict[str, Any], same_data: SameData) -> Path:
    """`out`, or the first of runs/NAME, runs/NAME-2, ... that is free or holds this same run.

    Args:
        out: the folder that the user asked for, if any.
        name: the config's name.
        settings: this run's `experiment`.
        same_data: whether a folder's run has this one's training data, and starts from the same model.
    """
    if out is not None:
        folder = expanded(out)
        if changed := _differences(folder, settings, same_data):
            raise InputError(f"{folder} holds a run with other {', '.join(changed)}; choose another --out")
        return folder
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not _differences(folder, settings, same_data))


def config_text(dump: str, data: str, first_version: bool = False) -> str:
    """The content of a run's config file, which can be given to `--config` again."""
    return "\n".join([HASHED + data, *([] if first_version else [VERSION]), dump])


def stored_hash(config: Path) -> str | None:
    """The hash of the data in a run's config file. Any other config has none."""
    line = config.read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    return line.removeprefix(HASHED) if line.startswith(HASHED) else None


def is_first_version(config: Path, init: str | None) -> bool:
    """Whether a run's config file is of the first version, and names that model to start from."""
    lines = config.read_text(encoding="utf-8", errors="replace").splitlines() if config.is_file() else []
    return f"init: {init}" in lines and VERSION not in lines


def stored_settings(folder: Path) -> dict[str, Any] | None:
    """The `experiment` of the run in a folder, if it holds one."""
    if not (folder / CONFIG).is_file():
        return None
    return experiment(yaml.safe_load((folder / CONFIG).read_text(encoding="utf-8", errors="replace")))


def _differences(folder: Path, settings: dict[str, Any], same_data: SameData) -> list[str]:
    if not (folder / CONFIG).is_file():
        return ["files"] if any(folder.glob("*.safetensors")) or any(folder.glob("*.ckpt")) else []
    try:
        before = _flat(stored_settings(folder) or {})
        now = _flat(settings)
    except (yaml.YAMLError, AttributeError):
        return [CONFIG]
    for key, (value, newer) in FORMER_DEFAULTS.items():
        if newer not in before and before.get(key) == value and now.get(key) is None:
            del before[key]
    # A key that only one side has belongs to another version of pcloud or Lightning.
    changed = [key for key in now if key in before and before[key] != now[key]]
    return changed or ([] if same_data(folder) else ["data"])


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, dict) and key != "attention_options"  # whose keys are a user's choice
        flat |= _flat(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat
