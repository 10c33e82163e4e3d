"""Resume a run that was fine-tuned from shipped weights which better ones have since replaced.

The hash in such a run's config covers the earlier weights, so it cannot be computed again. A new run
hashes the data alone, and adds the model's name.
"""

from pathlib import Path

from pcloud.core import ModelFile
from pcloud.core.loading import MODEL_FILE

# Each replaced model, with the settings that its earlier weights brought and its present ones do not.
RETRAINED: dict[str, list[str]] = {
    "modelnet40": ["--data.geometry.tolerance=5e-05"],
    "modelnet40-invariant": ["--data.geometry.centres=[64]"],
    "tabletop": [],
    "tabletop-visual": ["--data.geometry.colors=true", "--data.geometry.hues=false"],
}
# Those whose earlier weights had another shape. A run from them resumes from its own model file.
RESHAPED = ("tabletop",)


def from_earlier_weights(config: Path, init: str | None) -> bool:
    """Whether that run's config was written when `init` named other weights."""
    if init not in RETRAINED or not config.is_file():
        return False
    lines = config.read_text(encoding="utf-8", errors="replace").splitlines()
    return f"init: {init}" in lines and not lines[0].endswith(f" from {init}")


def stand_ins(configs: list[Path], init: str | None) -> list[Path]:
    """The folders of those runs whose model has the shape that `init` once had."""
    runs = (config.parent for config in configs if init in RESHAPED and from_earlier_weights(config, init))
    return [folder for folder in runs if (folder / MODEL_FILE).is_file()]


def learned_the_same(folder: Path, file: ModelFile) -> bool:
    """Whether the run's model has the classes of `file`, and has seen the same files in the same split."""
    if not (folder / MODEL_FILE).is_file():
        return True  # no epoch was finished
    stored = ModelFile.open(folder / MODEL_FILE)
    return stored.names == file.names and stored.training.get("split") == file.training.get("split")
