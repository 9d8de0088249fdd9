"""The results as tables and a plot. Every figure is the median of the rounds."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench.cases import GOALS

# For each case, the figures of each round.
Results = dict[str, list[dict[str, Any]]]
PROCESSES = ["rondo", "node", "redis", "nginx", "kafka"]
CURVES = {
    "burst": "Rondo, daily in a zone",
    "peer-plain": "BullMQ, plain jobs",
    "peer-every": "BullMQ, every",
    "peer-zoned": "BullMQ, daily in a zone",
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def middle(rounds: list[dict[str, Any]], figure: str) -> str:
    return number(median(run[figure] for run in rounds)) if figure in rounds[0] else ""


def table(head: list[str], rows: list[list[str]]) -> str:
    """In Markdown, without the columns that are empty."""
    columns = [column for column in zip(head, *rows, strict=True) if any(column[1:])]
    padded: list[list[str]] = []
    for column in columns:
        width = max(map(len, column))
        cells = [cell.rjust(width) if padded else cell.ljust(width) for cell in column]
        padded.append([cells[0], "-" * width, *cells[1:]])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*padded, strict=True))


def goal_rows(results: Results) -> Iterator[list[str]]:
    for goal in GOALS:
        if goal.case not in results:
            continue
        ours, theirs = results[goal.case], results.get(goal.against, [])
        row = [goal.title, middle(ours, goal.figure), "", "", "", "", ""]
        values = [run[goal.figure] for run in ours]
        if goal.against:
            values = [value / run[goal.figure] for value, run in zip(values, theirs, strict=False)]
        if theirs:
            row[2:4] = middle(theirs, goal.figure), number(median(values))
        if len(values) > 1:
            row[4] = f"{number(min(values))} to {number(max(values))}"
        if values and goal.relation:
            value = median(values)
            met = value >= goal.bound if goal.relation == ">=" else value <= goal.bound
            row[5:] = f"{goal.relation} {number(goal.bound)}", "met" if met else "MISSED"
        yield row


def phase_table(results: Results, phase: str, title: str) -> str:
    figures = ["count", "rate", *(f"us_{name}" for name in PROCESSES)]
    figures += [f"mib_{name}" for name in PROCESSES[:3]]
    head = [title, "Series", "A second", *(f"{name} µs" for name in PROCESSES)]
    head += [f"{name} MiB" for name in PROCESSES[:3]]
    rows = [
        [case, *(middle(rounds, f"{phase}_{figure}") for figure in figures)]
        for case, rounds in results.items()
        if f"{phase}_rate" in rounds[0] and "curve" in rounds[0]
    ]
    return table(head, rows)


def tables(results: Results) -> str:
    head = ["Measure", "Figure", "Against", "Ratio", "Range", "Goal", "Result"]
    parts = [
        phase_table(results, "create", "Created"),
        phase_table(results, "drain", "Drained"),
        table(head, list(goal_rows(results))),
    ]
    return "\n".join(filter(None, parts))


def plot(results: Results, path: Path) -> None:
    """Draws the median round of each burst of the comparison, if any was run."""
    if not CURVES.keys() & results.keys():
        return
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for case, label in CURVES.items():
        if rounds := sorted(results.get(case, []), key=lambda run: run["drain_rate"]):
            axes.plot(*zip(*rounds[len(rounds) // 2]["curve"], strict=True), label=label)
    axes.set(xlabel="Seconds from the first request", ylabel="Requests received", xlim=0, ylim=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
