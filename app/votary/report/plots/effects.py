"""How the model's answer follows each column, on average over real rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from votary.report.labels import shorten
from votary.report.plots.decisions import MAX_DOTS, NAME_WIDTH, Panel, Plot, describe_averaging
from votary.report.plots.predictors import Predictor, background, mean_outputs
from votary.report.plots.scales import DiscreteScale, Scale, cell_middles, scale_for, tick_numbers
from votary.report.plots.style import ACCENT, FAINT, MARKERS, Marker
from votary.report.plots.surfaces import Legend, class_markers
from votary.schema import Target
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import spelled

POINTS = 60  # Along a continuous axis.
HEIGHT_MARGIN = 0.08  # Above and below the lines, as a share of their range.


@dataclass(frozen=True)
class _Effect:
    """The default combiner's mean outputs along one column."""

    scale: Scale
    positions: Floats
    heights: Floats  # Shaped (positions, lines).
    row_positions: Floats  # Where some validation rows lie along the axis.


def effects(model: StoredModel, columns: Sequence[int]) -> Plot:
    """Make a panel for each column. The panels share one scale, so a steep line matters more."""
    target = model.ensemble.schema.target
    markers = _output_markers(model)
    column_effects = [_effect(model, place, list(markers)) for place in columns]
    draw = partial(
        _draw,
        markers=list(markers.values()),
        limits=_shared_limits(column_effects),
        is_probability=bool(target.classes),
    )
    panels = [Panel(partial(draw, effect)) for effect in column_effects]
    subject, legend = _subject_and_legend(target, markers)
    caption = (
        f"{describe_averaging(model, axes=1)} The ticks along the bottom are validation rows; "
        "trust a line least where they are few. A column can look flat because the model "
        "reads the same thing from another."
    )
    return Plot(f"{subject}, one column at a time", panels, legend, caption)


def _output_markers(model: StoredModel) -> dict[int, Marker]:
    """Choose the outputs to draw: the value, the positive class, or the commonest classes."""
    target = model.ensemble.schema.target
    if not target.classes:
        return {0: Marker(ACCENT, "o")}
    if target.positive is not None:
        return {target.positive: MARKERS[target.positive]}
    return class_markers(model.ensemble.validation.targets, target.outputs)


def _effect(model: StoredModel, place: int, outputs: list[int]) -> _Effect:
    """Work out how some of the default combiner's outputs follow one column."""
    sample = model.sample.numbers[:, place]
    scale = scale_for(model.ensemble.schema.columns[place], sample)
    count = len(scale.shown) if isinstance(scale, DiscreteScale) else POINTS
    positions = cell_middles(scale, count)
    points = scale.values_at(positions)[:, None]
    default = Predictor(model.ensemble.default_combiner, "combiner")
    [means] = mean_outputs(model, [default], [place], points)
    exposures = model.ensemble.schema.exposures(background(model, axes=1))
    if exposures is not None:
        means = means / exposures.mean()
    return _Effect(scale, positions, means[:, outputs], scale.positions_of(sample[:MAX_DOTS]))


def _shared_limits(column_effects: Sequence[_Effect]) -> tuple[float, float]:
    """Return the ends of a vertical axis that holds every line."""
    heights = np.concatenate([effect.heights for effect in column_effects])
    span = np.ptp(heights) or abs(heights.max()) or 1
    margin = HEIGHT_MARGIN * span
    return heights.min() - margin, heights.max() + margin


def _subject_and_legend(target: Target, markers: dict[int, Marker]) -> tuple[str, Legend]:
    """Say what the lines show. A single line is named in the title, and needs no legend."""
    name = shorten(target.name, NAME_WIDTH)
    if target.exposure is not None:
        return f"Predicted {name} for one unit of {shorten(target.exposure, NAME_WIDTH)}", []
    if not target.classes:
        return f"Predicted {name}", []
    legend = [(spelled(target.classes[index]), marker) for index, marker in markers.items()]
    if len(legend) > 1:
        return f"Probability of {name}", legend
    [(label, _)] = legend
    return f"Probability of {name} = {shorten(label, NAME_WIDTH)}", []


def _draw(
    effect: _Effect,
    axes: Axes,
    *,
    markers: Sequence[Marker],
    limits: tuple[float, float],
    is_probability: bool,
) -> None:
    for marker, line in zip(markers, effect.heights.T, strict=True):
        style = marker.shape if isinstance(effect.scale, DiscreteScale) else "-"
        axes.plot(effect.positions, line, style, color=marker.colour, linewidth=1.6)
    rows = effect.row_positions
    bottom = axes.get_xaxis_transform()
    axes.plot(rows, np.zeros(len(rows)), "|", color=FAINT, alpha=0.3, transform=bottom)
    axes.set(xlim=effect.scale.limits, ylim=limits)
    axes.grid(axis="y", alpha=0.25)
    effect.scale.label(axes.xaxis)
    tick_numbers(axes.yaxis, *limits)
    if is_probability:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g} %")
