"""The report's charts of the validation rows: calibration, and residuals."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from votary.report.plots.decisions import MAX_DOTS, Panel, Plot
from votary.report.plots.scales import tick_numbers
from votary.report.plots.style import ACCENT, FAINT, shorten
from votary.report.plots.surfaces import scatter
from votary.report.validation import ValidationResults
from votary.support.arrays import Booleans, Floats
from votary.support.text import figure

_REFERENCE_LINE: dict[str, Any] = {"color": FAINT, "linewidth": 0.8, "dashes": (4, 3), "zorder": 3}


def calibration(held: ValidationResults) -> Plot:
    if (positive := held.model.ensemble.schema.target.positive) is not None:
        stated, happened = held.outputs[:, positive], held.targets == positive
        name = shorten(held.classes[positive], 16)
        labels = f"probability given to {name}", f"share that were {name}"
    else:
        stated, happened = held.outputs.max(axis=1), held.outputs.argmax(axis=1) == held.targets
        labels = "probability of the likeliest class", "share that were that class"
    caption = (
        "Rows are grouped by probability; a larger dot holds more of them, and its bar is a 95 % "
        "interval. On the dashed line, a probability means what it says."
    )
    draw = partial(_draw_calibration, reliability(stated, happened, held.weights), labels)
    return Plot("", [Panel(draw, "Calibration")], [], caption)


def reliability(
    stated: Floats, happened: Booleans, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each band of probability that has rows: their count, mean probability and frequency.

    The count is Kish's: that of equal rows which would give as sure a mean.
    """
    count = 10 if len(stated) >= 500 else 5
    bands = np.minimum((stated * count).astype(int), count - 1)
    sums = np.array([np.bincount(bands, weights * one) for one in (1, weights, stated, happened)])
    total, squares, said, seen = sums[:, sums[0] > 0]
    return total**2 / squares, said / total, seen / total


def residuals(held: ValidationResults) -> Plot:
    misses = held.targets - held.predictions
    predicted, actual = held.predictions[:MAX_DOTS], held.targets[:MAX_DOTS]
    panels = [
        Panel(partial(_draw_fit, predicted, actual), "Actual against predicted"),
        Panel(partial(_draw_residuals, predicted, misses[:MAX_DOTS]), "Residuals"),
        Panel(partial(_draw_histogram, misses, held.weights), "Spread of residuals"),
    ]
    low, high = np.quantile(misses, [0.05, 0.95], method="inverted_cdf", weights=held.weights)
    caption = (
        "A residual is the actual value less the predicted one. Nine in ten lie between "
        f"{figure(low, 3)} and {figure(high, 3)}."
    )
    if len(predicted) < len(misses):
        caption += f" Dots are a random {len(predicted):,} rows; the histogram counts them all."
    return Plot("", panels, [], caption)


def _draw_calibration(
    bands: tuple[Floats, Floats, Floats], labels: tuple[str, str], axes: Axes
) -> None:
    sizes, said, seen = bands
    # Wilson's interval, which keeps its width at frequencies of 0 and 1.
    pull = 1.96**2 / sizes
    middle = (seen + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * seen * (1 - seen) + pull**2 / 4) / (1 + pull)
    axes.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    axes.vlines(said, middle - reach, middle + reach, color=ACCENT, alpha=0.3, linewidth=2)
    steady = sizes >= 10  # A curve through a row or two would show only noise.
    axes.plot(said[steady], seen[steady], color=ACCENT, linewidth=1.2)
    axes.scatter(said, seen, s=10 + 70 * sizes / sizes.max(), color=ACCENT, zorder=4)
    axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), xlabel=labels[0], ylabel=labels[1])


def _draw_fit(predicted: Floats, actual: Floats, axes: Axes) -> None:
    scatter(axes, predicted, actual, (ACCENT, 0.5))
    axes.axline((actual.mean(), actual.mean()), slope=1, **_REFERENCE_LINE)
    _label(axes, "predicted", "actual")


def _draw_residuals(predicted: Floats, misses: Floats, axes: Axes) -> None:
    scatter(axes, predicted, misses, (ACCENT, 0.5))
    axes.axhline(0, **_REFERENCE_LINE)
    _label(axes, "predicted", "residual")


def _draw_histogram(misses: Floats, weights: Floats, axes: Axes) -> None:
    bins = int(np.clip(len(misses) ** 0.5 * 1.5, 5, 40))
    axes.hist(misses, bins, weights=weights, histtype="stepfilled", color=ACCENT, alpha=0.7)
    axes.axvline(0, **_REFERENCE_LINE)
    _label(axes, "residual", "rows")


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    tick_numbers(axes.xaxis, *axes.get_xlim())
    tick_numbers(axes.yaxis, *axes.get_ylim(), whole=y == "rows")
