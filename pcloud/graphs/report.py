"""The checks of a model of graphs as parts of the report."""

from pcloud.core import Section, Summary, counted
from pcloud.core.attention import tables
from pcloud.core.report.page import score_title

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


def score_section(model: object, summary: Summary) -> Section:
    """The figures that papers report, and the main one for each class, label or output."""
    task = summary["task"]
    style = ".4g" if task == "regression" else ".1%"
    rows = [
        [name, f"{row['count']:,}", format(row[summary["metric"]], style)]
        for name, row in summary["per_output"].items()
    ]
    item = f"{summary['split']} {summary['level']}"
    figures = HEADLINES[task].format(**summary)
    figures += f", ROC AUC {summary['roc_auc']:.3f}" if "roc_auc" in summary else ""
    headline = f"{figures}, on {counted(summary['scored'], item)} of {summary['dataset']}."
    return Section(score_title(summary), headline, {f"By {HEADERS[task][0]}": [HEADERS[task], *rows]})


def attention_section(model: object, summary: Summary) -> Section:
    """The usual one, with what holds for graphs alone."""
    section = tables.section(model, summary)
    if summary["bare_graphs"]:
        section.remarks.append(
            "Without node features, swap and shuffle only renumber a graph, and so test nothing."
        )
    if summary["column_sinks"]["fixed"]:
        section.remarks.append("k-MIP gives ties to the first nodes, which may then look like fixed sinks.")
    return section
