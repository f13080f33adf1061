"""The figure that compares a study's experiments."""

import math

from matplotlib.figure import Figure

from transfer_risk.reporting.experiments import Run, interval_of, shown_metrics
from transfer_risk.reporting.style import series_styles, styled


@styled
def sweep(runs: list[Run]) -> Figure:
    """Draw each metric of (name, params, metrics) against the last param, a line for the others."""
    keys, every = list(runs[0][1]), [values for *_, values in runs]
    metrics = [
        key
        for key in shown_metrics(every)
        if all(isinstance(values.get(key), int | float | None) for values in every)
    ]
    rows = [
        values
        | {"x": str(params[keys[-1]]) if keys else name}
        | {"line": ", ".join(f"{key}={params[key]}" for key in keys[:-1])}
        for name, params, values in runs
    ]
    ticks = list(dict.fromkeys(row["x"] for row in rows))
    if keys and all(isinstance(params[keys[-1]], int | float) for _, params, _ in runs):
        ticks.sort(key=lambda tick: float(tick == "True") if tick.isalpha() else float(tick))
    styles, lines = series_styles(row["line"] for row in rows), math.ceil((len(metrics) + 1) / 3)
    figure = Figure((11, 3.2 * lines))
    for panel, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(lines, 3, panel)
        for line in dict.fromkeys(row["line"] for row in rows):
            points = sorted(
                (ticks.index(r["x"]), r[metric])
                for r in rows
                if r["line"] == line and r.get(metric) is not None
            )
            axes.plot(
                [x for x, _ in points], [y for _, y in points], label=f" {line}", **styles[line]
            )
        for row in rows:
            if ends := interval_of(row, metric):
                axes.vlines(ticks.index(row["x"]), *ends, styles[row["line"]]["color"], alpha=0.5)
        axes.set_xticks(range(len(ticks)), ticks, rotation=30 * (len("".join(ticks)) > 25))
        axes.set(title=metric, xlabel=keys[-1] if keys else "Experiment")
        axes.grid(alpha=0.25)
    if metrics and len(styles) > 1:
        key_panel = figure.add_subplot(lines, 3, len(metrics) + 1)
        key_panel.legend(*axes.get_legend_handles_labels(), loc="center", fontsize=9)
        key_panel.set_axis_off()
    return figure
