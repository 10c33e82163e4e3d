"""The score of a model of graphs as rows of text."""

from typing import Any

HEADERS = {
    "classification": ["class", "targets", "accuracy"],
    "multilabel": ["label", "positives", "average precision"],
    "regression": ["output", "targets", "MAE"],
}
HEADLINES = {
    "classification": "Accuracy {accuracy:.2%}, mean class accuracy {class_accuracy:.2%}",
    "multilabel": "Mean average precision {average_precision:.2%}",
    "regression": "MAE {mae:.4g}, RMSE {rmse:.4g}",
}


def table(summary: dict[str, Any]) -> list[list[str]]:
    """The main figure for each class, label or output."""
    style = ".4g" if summary["task"] == "regression" else ".1%"
    rows = [
        [name, f"{row['count']:,}", format(row[summary["metric"]], style)]
        for name, row in summary["per_output"].items()
    ]
    return [HEADERS[summary["task"]], *rows]


def headline(summary: dict[str, Any]) -> str:
    """The figures that papers report."""
    things = summary["level"] + "s" * (summary["scored"] != 1)
    return (
        f"{HEADLINES[summary['task']].format(**summary)}, on {summary['scored']:,} {summary['split']} "
        f"{things} of {summary['dataset']}."
    )
