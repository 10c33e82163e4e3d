"""Attention diagnostics as rows of text, the same in the terminal and in the report."""

from typing import Any

from pcloud.core.report.page import Section, Table
from pcloud.core.terminal import counted, some

GRADE_NAMES = {
    "none": "none",
    "swap": "swap two nodes' neighbour lists",
    "exchange": "swap many neighbours",
    "shuffle": "shuffle all nodes",
    "substitute": "substitute unrelated nodes",
}
SINK_NAMES = {"column_sinks": "column", "off_diagonal_sinks": "off-diagonal"}
LISTED = 4  # fixed sinks in a cell


def hop_names(summary: dict[str, Any]) -> list[str]:
    """A name for each entry of `mass_by_hop`."""
    last = len(summary["mass_by_hop"]) - 1
    return [*map(str, range(last)), f"{last}+"]


def table(summary: dict[str, Any]) -> Table:
    """A row for each measure; a column for each layer, for all of them, and for uniform attention."""
    columns = [*summary["layers"], summary]
    rows = [["measure", *(f"layer {layer['layer']}" for layer in summary["layers"]), "overall", "uniform"]]
    for hop, name in enumerate(hop_names(summary)):
        shares = [*(column["mass_by_hop"][hop] for column in columns), summary["uniform_by_hop"][hop]]
        rows.append(
            [f"mass at {name} {'hop' if hop == 1 else 'hops'}", *(f"{share:.1%}" for share in shares)]
        )
    entropies = [*(column["entropy"] for column in columns), summary["uniform_entropy"]]
    rows.append(["entropy, bits", *(f"{bits:.2f}" for bits in entropies)])
    for key, name in SINK_NAMES.items():
        sinks = [column[key] for column in columns]
        rows += [
            [f"mass in {name} sinks", *(f"{own['mass']:.1%}" for own in sinks), "0.0%"],
            [f"strongest {name}", *(f"{own['strongest']:.1f}x" for own in sinks), "1.0x"],
            [f"fixed {name} sinks", *(_listed(own["fixed"]) for own in sinks), "none"],
        ]
    for key, name in {"jensen_shannon": "Jensen-Shannon", "kolmogorov_smirnov": "Kolmogorov-Smirnov"}.items():
        if summary[key] is not None:
            rows.append([name, *("" if own[key] is None else f"{own[key]:.3f}" for own in columns), ""])
    return rows


def disruption_table(disruption: dict[str, Any]) -> Table:
    """The score under each grade and, where it is known, the share of labels that changed."""
    changed = disruption.get("changed")
    rows = [["disruption", metric_name(disruption), *(["labels changed"] if changed else [])]]
    for grade, score in disruption["scores"].items():
        rows.append([GRADE_NAMES[grade], figure(score), *([f"{changed[grade]:.1%}"] if changed else [])])
    return rows


def remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader must know to judge the table."""
    against = summary["against"] or "the same architecture untrained"
    compared = summary["compared"]
    lines = [f"The two distances are to {against}."]
    if "hops" in summary:
        lines.append(f"The window was set to {summary['hops']} hops.")
    if compared < summary["items"]:
        lines.append(f"The models' tokens were the same in only {compared} of the {summary['item']}s.")
    if len({round(layer["uniform_entropy"], 2) for layer in summary["layers"]}) > 1:
        lines.append("The layers run on different graphs, so the uniform column is a mean over them.")
    if summary["items"] == 1:
        lines.append(f"With one {summary['item']}, a fixed sink may still be due to its content.")
    if summary["sampled_queries"]:
        lines.append("Large graphs had their queries sampled, which overstates their strongest lines.")

    lines.append("These tokens are no sequence: an off-diagonal sink shows only how they are numbered.")
    return lines


def headline(summary: dict[str, Any]) -> str:
    """How local the attention is, and what the harshest disruption does to the score."""
    near, even = (sum(summary[key][:2]) for key in ("mass_by_hop", "uniform_by_hop"))
    metric = metric_name(summary["disruption"])
    scores = summary["disruption"]["scores"]
    item = f"{summary['split']} {summary['item']}"
    return (
        f"On {counted(summary['items'], item)} of {summary['dataset']}, {near:.1%} of attention "
        f"stays within one hop (uniform: {even:.1%}). With unrelated neighbours, {metric} goes from "
        f"{figure(scores['none'])} to {figure(scores['substitute'])}."
    )


def metric_name(disruption: dict[str, Any]) -> str:
    """What to call the score."""
    return disruption["metric"].replace("_", " ").replace("miou", "mIoU").replace("mae", "MAE")


def figure(score: float | None) -> str:
    """A score in any metric."""
    return "undefined" if score is None else f"{score:.4f}"


def _listed(places: list[int]) -> str:
    return some(places, LISTED) or "none"


def section(model: object, summary: dict[str, Any]) -> Section:
    """The `Check.report` of `pcloud eval attention`."""
    item = summary["item"]
    pictures = {
        "-hops.png": "Attention by hop distance. The last entry holds all that is farther or unconnected.",
        "-sinks.png": f"Columns and diagonals, in the mean over the heads and the {item}s.",
        "-maps.png": f"The first {item} of the sample, in the mean over the heads.",
        "-disruption.png": "A model whose score survives disruption is not using its graph.",
    }
    tables = {"With the graph disrupted": disruption_table(summary["disruption"]), "By layer": table(summary)}
    return Section("Attention", headline(summary), tables, remarks(summary), pictures)
