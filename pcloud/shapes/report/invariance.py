"""A picture of the invariance harness's trials."""

from pathlib import Path

import numpy as np

from pcloud.core.invariance.harness import STAGES, Invariance
from pcloud.core.invariance.transforms import EXACT
from pcloud.core.report.figures import picture

FLOOR = 1e-9


def draw_changes(result: Invariance, tolerance: float, path: Path) -> None:
    """One dot per trial: how much each stage changed under each transform."""
    jitter = np.random.default_rng(0)
    with picture(path, 10, 3.4) as figure:
        for axes, stage in zip(
            figure.subplots(1, len(STAGES), sharex=True, sharey=True), STAGES, strict=True
        ):
            for row, (name, stages) in enumerate(result.changes.items()):
                changes = np.maximum(stages.get(stage, np.empty(0)), FLOOR)
                colors = np.where(changes > tolerance, "tab:red", "tab:blue") if name in EXACT else "grey"
                heights = row + jitter.uniform(-0.3, 0.3, len(changes))
                axes.scatter(changes, heights, s=6, c=colors, alpha=0.5, linewidths=0)
            axes.axvline(tolerance, color="black", linestyle="--", linewidth=0.8)
            axes.set(xscale="log", title=stage, xlabel="largest change in a trial")
        axes.set_yticks(range(len(result.changes)), [name.replace("_", " ") for name in result.changes])
        axes.invert_yaxis()
