"""Training curves."""

from pathlib import Path

from matplotlib.ticker import MaxNLocator

from pcloud.core.report.figures import picture

CURVES = "curves.png"


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    """Loss and the task's own figure, such as accuracy or rollout error, against the epoch."""
    others = ("error", "average_precision", "mae")
    second = next((name for name in others if any(f"val_{name}" in row for row in history)), "accuracy")
    with picture(path, 9, 3.2) as figure:
        for axes, metric in zip(figure.subplots(1, 2), ("loss", second), strict=True):
            for prefix, label in (("train", "training (augmented)"), ("val", "validation")):
                key = f"{prefix}_{metric}"
                rows = [row for row in history if key in row]
                axes.plot([row["epoch"] for row in rows], [row[key] for row in rows], ".-", label=label)
            axes.set(xlabel="epoch", ylabel=metric.replace("_", " "))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        axes.legend()
