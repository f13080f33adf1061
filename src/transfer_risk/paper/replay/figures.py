"""The figures of the paper's experiment."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from transfer_risk.paper.replay.summary import LEAST_CORRELATED, Row, group
from transfer_risk.reporting.style import COLOURS, series_styles, short_name, styled
from transfer_risk.reporting.text import number

_MOST_LABELS = 14
_MOST_CELL_VALUES = 10
_OFFSETS = [
    (side * 7, rise) for far in (0, 12, 24) for side in (1, -1) for rise in (5 + far, -12 - far)
]


def _label_points(figure: Figure, axes: Axes, points: list[tuple[str, float, float]]) -> None:
    """Put each label at the nearest offset where it covers no point and no other label."""
    figure.draw_without_rendering()
    centres = axes.transData.transform([(x, y) for _, x, y in points])
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in centres]
    for text, x, y in points:
        label = axes.annotate(text, (x, y), (0, 0), textcoords="offset points", fontsize=8.5)
        label.set_in_layout(False)
        for offset in _OFFSETS:
            label.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and axes.bbox.count_contains(box.corners()) == 4:
                break
        taken.append(box)


@styled
def risk_against_accuracy(pairs: list[Row], correlation: Row) -> Figure:
    figure = Figure((8, 5))
    axes = figure.subplots()
    styles = series_styles(pair["target"] for pair in pairs)
    crowded = len(pairs) > _MOST_LABELS
    for (target,), rows in group(pairs, "target").items():
        axes.errorbar(
            [row["transfer_risk"] for row in rows],
            [100 * row["accuracy"] for row in rows],
            xerr=[row["transfer_risk_std"] or 0 for row in rows],
            yerr=[100 * (row["accuracy_std"] or 0) for row in rows],
            label=f" {short_name(target)}",  # matplotlib hides a label that starts with _
            elinewidth=0.4 if crowded else 1,
            markersize=4 if crowded else 6,
            color=styles[target]["color"],
            marker=styles[target]["marker"],
            linestyle="none",
        )
    axes.set(
        xlabel="Transfer risk (bars: one standard deviation over seeds)",
        ylabel="Accuracy after transfer (%)",
    )
    if len(pairs) >= LEAST_CORRELATED:
        axes.set_title(f"Pearson r = {number(correlation['pearson'], 2)} (n = {len(pairs)})")
    axes.margins(x=0.25, y=0.1)
    axes.grid(alpha=0.25)
    figure.legend(title="Target", loc="outside right upper", fontsize=9)
    ordered = sorted(pairs, key=lambda pair: pair["transfer_risk"])
    named = [ordered[0], ordered[-1]] if crowded else ordered
    _label_points(
        figure,
        axes,
        [
            (
                "→".join(map(short_name, p["pair"].split("→"))),
                p["transfer_risk"],
                100 * p["accuracy"],
            )
            for p in named
        ],
    )
    return figure


@styled
def within_each_target(pairs: list[Row]) -> Figure:
    figure = Figure((8, 5))
    axes, styles = figure.subplots(), series_styles(pair["target"] for pair in pairs)
    for (target,), rows in group(pairs, "target").items():
        points = np.array(sorted((row["transfer_risk"], 100 * row["accuracy"]) for row in rows))
        axes.plot(
            *(points - points.mean(0)).T,
            label=f" {short_name(target)}",
            linewidth=0.6,
            **styles[target],
        )
    axes.set(
        xlabel="Transfer risk, less the target's mean",
        ylabel="Accuracy, less the target's mean (points)",
        title="A line falls where the risk ranks a target's sources well",
    )
    axes.grid(alpha=0.25)
    figure.legend(title="Target", loc="outside right upper", fontsize=9)
    return figure


@styled
def input_risk_map(pairs: list[Row]) -> Figure:
    sources, targets = (sorted({pair[side] for pair in pairs}) for side in ("source", "target"))
    risks = np.full((len(sources), len(targets)), np.nan)
    for pair in pairs:
        risks[sources.index(pair["source"]), targets.index(pair["target"])] = pair["input_risk"]
    figure = Figure((4.5 + 0.25 * len(targets), 3.4 + 0.25 * len(sources)))
    axes = figure.subplots()
    image = axes.imshow(risks, cmap="cividis", vmin=0, aspect="auto")
    names = list(map(short_name, targets))
    axes.set_xticks(range(len(targets)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(sources)), list(map(short_name, sources)))
    axes.set(xlabel="Target", ylabel="Source", title="Input risk")
    if len(targets) <= _MOST_CELL_VALUES:
        for row, column in np.argwhere(np.isfinite(risks)):
            colour = "black" if risks[row, column] > 0.55 * np.nanmax(risks) else "white"
            axes.text(column, row, number(risks[row, column]), ha="center", va="center", c=colour)
    figure.colorbar(image, label="W1 between examples")
    return figure


@styled
def curves(rows: list[Row], key: str, title: str) -> Figure:
    """Draw one panel per target, with one line per source."""
    by_target = group(rows, "target")
    columns = max(1, min(len(by_target), 4))
    lines = max(1, math.ceil(len(by_target) / columns))
    styles = series_styles(row["source"] for row in rows)
    figure = Figure((2 + 2.6 * columns, max(0.7 + 2.5 * lines, 0.8 + 0.22 * len(styles))))
    figure.suptitle(title if rows else f"{title}: nothing was trained")
    handles = {}
    for panel, ((target,), points) in enumerate(by_target.items(), 1):
        axes = figure.add_subplot(lines, columns, panel, sharey=next(iter(figure.axes), None))
        for (source,), curve in group(points, "source").items():
            x, y = [row["epoch"] for row in curve], [row[key] for row in curve]
            [handles[source]] = axes.plot(x, y, markersize=3, linewidth=1.2, **styles[source])
        axes.set(title=f"Target: {short_name(target)}", xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.25)
    if handles:
        names = sorted(handles)
        labels = [f" {short_name(name)}" for name in names]
        figure.legend(
            [handles[n] for n in names], labels, title="Source", loc="outside right upper"
        )
    return figure


@styled
def risk_against_regret(rows: list[Row]) -> Figure:
    figure = Figure((6, 4.5))
    axes = figure.subplots()
    risks, regrets = ([row[key] for row in rows] for key in ("risk", "regret"))
    axes.loglog(risks, regrets, "o", markersize=3, color=COLOURS[0], label="Simulated task")
    ends = [min(risks), max(regrets)]
    axes.plot(ends, ends, color="black", linewidth=1, label="Lower bound: regret = risk")
    for axis in (axes.xaxis, axes.yaxis):  # the default labels are formulas
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.set(xlabel="Wasserstein risk", ylabel="Regret", title="Gaussian linear regression")
    axes.legend(loc="lower right")
    return figure
