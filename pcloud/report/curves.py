"""Training curves."""

from pathlib import Path

from matplotlib.ticker import MaxNLocator

from pcloud.report.figures import picture

CURVES = "curves.png"


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    """Loss and accuracy, or a dynamics model's rollout error, against the epoch."""
    second = "error" if any("val_error" in row for row in history) else "accuracy"
    with picture(path, 9, 3.2) as figure:
        for axes, metric in zip(figure.subplots(1, 2), ("loss", second), strict=True):
            for prefix, label in (("train", "training (augmented)"), ("val", "validation")):
                key = f"{prefix}_{metric}"
                rows = [row for row in history if key in row]
                axes.plot([row["epoch"] for row in rows], [row[key] for row in rows], ".-", label=label)
            axes.set(xlabel="epoch", ylabel=metric)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        axes.legend()
