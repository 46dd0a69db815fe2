"""How the model's answer follows each column, on average over real rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from votary.report.plots.decisions import MAX_DOTS, Panel, Plot, describe_averaging
from votary.report.plots.predictors import Predictor, mean_outputs
from votary.report.plots.scales import DiscreteScale, Scale, scale_for, steps, tick_numbers
from votary.report.plots.style import ACCENT, FAINT, MARKERS, Marker, shorten
from votary.report.plots.surfaces import class_markers
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import spelled

POINTS = 60  # Along an axis.


def effects(model: StoredModel, columns: Sequence[int]) -> Plot:
    """A panel for each column. They share one scale, so a steep line matters more."""
    schema, lines = model.ensemble.schema, _lines(model)
    default = [Predictor(model.ensemble.default_combiner, "combiner")]
    curves = []
    for place in columns:
        sample = model.sample.numbers[:, place]
        scale = scale_for(schema.columns[place], sample)
        positions = steps(scale, 1 if isinstance(scale, DiscreteScale) else POINTS)
        [outputs] = mean_outputs(model, default, [place], scale.values_at(positions)[:, None])
        rows = scale.positions_of(sample[:MAX_DOTS])
        curves.append((scale, rows, positions, outputs[:, list(lines)]))
    heights = np.concatenate([curve[-1] for curve in curves])
    margin = 0.08 * (np.ptp(heights) or abs(heights.max()) or 1)
    limits = heights.min() - margin, heights.max() + margin

    classes, target = schema.target.classes, shorten(schema.target.name, 30)
    names = [(spelled(classes[index]), mark) for index, mark in lines.items() if classes]
    if len(names) == 1:
        target, names = f"{target} = {shorten(names[0][0], 30)}", []
    draw = partial(_draw, list(lines.values()), limits, bool(classes))
    return Plot(
        f"{'Probability of' if classes else 'Predicted'} {target}, one column at a time",
        [Panel(partial(draw, *curve)) for curve in curves],
        names,
        f"{describe_averaging(model, axes=1)} The ticks along the bottom are validation rows; "
        "trust a line least where they are few. A column can look flat because the model "
        "reads the same thing from another.",
    )


def _lines(model: StoredModel) -> dict[int, Marker]:
    """The outputs to draw: the value, the positive class, or the commonest classes."""
    target = model.ensemble.schema.target
    if not target.classes:
        return {0: Marker(ACCENT, "o")}
    if target.positive is not None:
        return {target.positive: MARKERS[target.positive]}
    return class_markers(model.ensemble.validation.targets, target.outputs)


def _draw(
    marks: Sequence[Marker],
    limits: tuple[float, float],
    is_probability: bool,
    scale: Scale,
    rows: Floats,
    positions: Floats,
    heights: Floats,
    axes: Axes,
) -> None:
    for mark, line in zip(marks, heights.T, strict=True):
        style = mark.shape if isinstance(scale, DiscreteScale) else "-"
        axes.plot(positions, line, style, color=mark.colour, linewidth=1.6)
    bottom = axes.get_xaxis_transform()
    axes.plot(rows, np.zeros(len(rows)), "|", color=FAINT, alpha=0.3, transform=bottom)
    axes.set(xlim=scale.limits, ylim=limits)
    axes.grid(axis="y", alpha=0.25)
    scale.label(axes.xaxis)
    tick_numbers(axes.yaxis, *limits)
    if is_probability:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g} %")
