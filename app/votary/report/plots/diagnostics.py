"""The report's charts of the validation rows: calibration, and residuals."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from votary.report.labels import shorten, width
from votary.report.plots.decisions import MAX_DOTS, NAME_WIDTH, Panel, Plot
from votary.report.plots.scales import tick_numbers
from votary.report.plots.style import ACCENT, FAINT
from votary.report.plots.surfaces import scatter
from votary.report.validation import ValidationResults
from votary.support.arrays import Booleans, Floats
from votary.support.text import figure

_Z_95 = 1.96  # The standard errors on each side of a 95 % interval.
_MIN_ROWS_ON_CURVE = 10  # A curve through a band of a row or two would show only noise.
_NAME_BESIDE_WORDS = 16  # Letters. A longer name gets a line of its own in an axis's label.
_REFERENCE_LINE: dict[str, Any] = {"color": FAINT, "linewidth": 0.8, "dashes": (4, 3), "zorder": 3}


class Reliability(NamedTuple):
    """How often something happened, in each band of stated probability that has rows."""

    sizes: Floats  # Kish's count: the number of equal rows that would give as sure a mean.
    probabilities: Floats  # The mean of those stated.
    frequencies: Floats


def calibration(results: ValidationResults) -> Plot:
    """Make the chart of how often a class occurred, against the probability given to it."""
    positive = results.model.ensemble.schema.target.positive
    if positive is not None:
        stated = results.outputs[:, positive]
        happened = results.targets == positive
        name = shorten(results.classes[positive], NAME_WIDTH)
        gap = " " if width(name) <= _NAME_BESIDE_WORDS else "\n"
        x_label = f"probability given to{gap}{name}"
        y_label = f"share that were{gap}{name}"
    else:
        stated = results.outputs.max(axis=1)
        happened = results.outputs.argmax(axis=1) == results.targets
        x_label = "probability of the likeliest class"
        y_label = "share that were that class"
    caption = (
        "Rows are grouped by probability; a larger dot holds more of them, and its bar is a 95 % "
        "interval. On the dashed line, a probability means what it says."
    )
    bands = reliability(stated, happened, results.weights)
    draw = partial(_draw_calibration, bands, x_label, y_label)
    return Plot(title="", panels=[Panel(draw, "Calibration")], legend=[], caption=caption)


def reliability(stated: Floats, happened: Booleans, weights: Floats) -> Reliability:
    """Group weighted rows into equal bands of stated probability, and summarise each band."""
    count = 10 if len(stated) >= 500 else 5
    bands = np.minimum((stated * count).astype(int), count - 1)
    has_rows = np.bincount(bands, weights) > 0

    def sum_by_band(amounts: Floats) -> Floats:
        return np.asarray(np.bincount(bands, amounts)[has_rows], dtype=np.float64)

    totals = sum_by_band(weights)
    return Reliability(
        sizes=totals**2 / sum_by_band(weights * weights),
        probabilities=sum_by_band(weights * stated) / totals,
        frequencies=sum_by_band(weights * happened) / totals,
    )


def residuals(results: ValidationResults) -> Plot:
    """Make a regression's three charts of its misses."""
    misses = results.targets - results.predictions
    predicted = results.predictions[:MAX_DOTS]
    actual = results.targets[:MAX_DOTS]
    panels = [
        Panel(partial(_draw_fit, predicted, actual), "Actual against predicted"),
        Panel(partial(_draw_residuals, predicted, misses[:MAX_DOTS]), "Residuals"),
        Panel(partial(_draw_histogram, misses, results.weights), "Spread of residuals"),
    ]
    low, high = np.quantile(misses, [0.05, 0.95], method="inverted_cdf", weights=results.weights)
    caption = (
        "A residual is the actual value less the predicted one. Nine in ten lie between "
        f"{figure(low, 3)} and {figure(high, 3)}."
    )
    if len(predicted) < len(misses):
        caption += f" Dots are a random {len(predicted):,} rows; the histogram counts them all."
    return Plot(title="", panels=panels, legend=[], caption=caption)


def _draw_calibration(bands: Reliability, x_label: str, y_label: str, axes: Axes) -> None:
    sizes, probabilities, frequencies = bands
    axes.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    low, high = _wilson_interval(frequencies, sizes)
    axes.vlines(probabilities, low, high, color=ACCENT, alpha=0.3, linewidth=2)
    on_curve = sizes >= _MIN_ROWS_ON_CURVE
    axes.plot(probabilities[on_curve], frequencies[on_curve], color=ACCENT, linewidth=1.2)
    dot_areas = 10 + 70 * sizes / sizes.max()
    axes.scatter(probabilities, frequencies, s=dot_areas, color=ACCENT, zorder=4)
    axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), xlabel=x_label, ylabel=y_label)


def _wilson_interval(frequencies: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return the ends of Wilson's 95 % interval, which keeps its width at 0 and at 1."""
    pull = _Z_95**2 / sizes
    middle = (frequencies + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * frequencies * (1 - frequencies) + pull**2 / 4) / (1 + pull)
    return middle - reach, middle + reach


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
    _label(axes, "residual", "rows", y_is_whole=True)


def _label(axes: Axes, x_label: str, y_label: str, *, y_is_whole: bool = False) -> None:
    """Name both axes, and give them ticks."""
    axes.set(xlabel=x_label, ylabel=y_label)
    tick_numbers(axes.xaxis, *axes.get_xlim())
    tick_numbers(axes.yaxis, *axes.get_ylim(), whole=y_is_whole)
