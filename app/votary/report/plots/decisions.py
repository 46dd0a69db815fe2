"""Decision pictures: what members and combiners answer as one or two columns vary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from votary.report.labels import shorten
from votary.report.plots.predictors import (
    MAX_GRID_CELLS,
    Predictor,
    background,
    grid_resolution,
    predict_grid,
)
from votary.report.plots.scales import (
    DiscreteScale,
    Scale,
    cell_middles,
    continuous_scale,
    scale_for,
)
from votary.report.plots.style import ACCENT, OTHER_MARKER, Marker
from votary.report.plots.surfaces import ClassSurface, Legend, PredictionGrid, ValueSurface, scatter
from votary.schema import CategoricalColumn, NumericColumn
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import spelled

MAX_DOTS = 400
NAME_WIDTH = 30  # Of a column's name in a title or a caption, in letters.

Drawing: TypeAlias = Callable[[Axes], None]


@dataclass(frozen=True)
class Panel:
    """One chart of a picture, which is drawn once it is given its axes."""

    draw: Drawing
    title: str = ""
    subtitle: str = ""


@dataclass(frozen=True)
class Plot:
    """A picture that is yet to be laid out, as one image or as part of a page."""

    title: str
    panels: list[Panel]
    legend: Legend
    caption: str


class _Points(NamedTuple):
    """Positions on a plane."""

    x: Floats
    y: Floats


class DecisionPlotter:
    """Makes a model's pictures. Columns are given by their places in its schema."""

    def __init__(self, model: StoredModel) -> None:
        self._model = model
        self._schema = model.ensemble.schema
        target = self._schema.target
        targets = model.ensemble.validation.targets
        self._surface = ClassSurface(target, targets) if target.classes else ValueSurface(targets)
        self._target_name = shorten(target.name, NAME_WIDTH)
        # These are the rows that are drawn as dots.
        self._values = model.sample.numbers[:MAX_DOTS]
        self._targets = targets[: len(self._values)]

    def boundaries(self, predictors: Sequence[Predictor], x: int, y: int) -> Plot:
        """Make a panel for each predictor, over two columns."""
        resolution = grid_resolution(self._model, predictors, planes=1)
        drawings = self._planes(predictors, x, y, resolution)
        averaging = describe_averaging(self._model, axes=2)
        return Plot(
            title=f"Predicted {self._target_name} by {self._name(x)} and {self._name(y)}",
            panels=self._titled(predictors, drawings),
            legend=self._surface.legend(),
            caption=self._caption(self._surface.explanation, [x, y], averaging),
        )

    def pairs(self, predictor: Predictor, columns: Sequence[int]) -> Plot:
        """Make a panel for each pair of columns, for one predictor."""
        pairs = list(combinations(columns, 2))
        resolution = grid_resolution(self._model, [predictor], planes=len(pairs))
        panels = []
        for x, y in pairs:
            [drawing] = self._planes([predictor], x, y, resolution)
            panels.append(Panel(drawing))

        averaging = describe_averaging(self._model, axes=2)
        total = len(self._schema.columns)
        if len(columns) < total:
            averaging = f"These are {len(columns)} of the {total:,} columns. {averaging}"
        subject = f"{predictor.title(self._model)}, {predictor.subtitle(self._model)}"
        return Plot(
            title=f"Predicted {self._target_name} by pairs of columns: {subject}",
            panels=panels,
            legend=self._surface.legend(),
            caption=self._caption(self._surface.explanation, columns, averaging),
        )

    def curves(self, predictors: Sequence[Predictor], x: int) -> Plot:
        """Make a panel for each predictor, along one column, with the target up the side."""
        x_scale = self._scale(x)
        y_scale = self._target_scale()
        is_averaged = len(self._schema.columns) > 1
        resolution = MAX_GRID_CELLS if is_averaged else 4 * MAX_GRID_CELLS
        positions = cell_middles(x_scale, resolution)
        answers = predict_grid(self._model, predictors, {x: x_scale.values_at(positions)})
        dots = _Points(
            x_scale.positions_of(self._values[:, x]), y_scale.positions_of(self._targets)
        )

        drawings: list[Drawing] = []
        if isinstance(y_scale, DiscreteScale):
            for answer in answers:
                stripes = _stripes(positions, y_scale, answer)
                drawings.append(partial(self._draw_plane, x_scale, y_scale, stripes, dots))
            legend = self._surface.legend()
            explanation = self._surface.explanation
        else:
            for answer in answers:
                curve = _Points(positions, answer[:, 0])
                drawings.append(partial(_draw_curve, x_scale, y_scale, curve, dots))
            legend = [("actual", OTHER_MARKER), ("predicted", Marker(ACCENT, "_"))]
            explanation = "The line is the prediction"
            if is_averaged:
                explanation += ", which is flatter than the dots where other columns move with this"

        averaging = describe_averaging(self._model, axes=1)
        return Plot(
            title=f"Predicted {self._target_name} by {self._name(x)}",
            panels=self._titled(predictors, drawings),
            legend=legend,
            caption=self._caption(explanation, [x], averaging),
        )

    def _planes(
        self, predictors: Sequence[Predictor], x: int, y: int, resolution: int
    ) -> list[Drawing]:
        """Score a grid over two columns, and return a drawing of it for each predictor."""
        x_scale = self._scale(x)
        y_scale = self._scale(y)
        x_positions = cell_middles(x_scale, resolution)
        y_positions = cell_middles(y_scale, resolution)
        x_values, y_values = np.meshgrid(
            x_scale.values_at(x_positions), y_scale.values_at(y_positions)
        )
        answers = predict_grid(self._model, predictors, {x: x_values.ravel(), y: y_values.ravel()})
        dots = _Points(
            x_scale.positions_of(self._values[:, x]), y_scale.positions_of(self._values[:, y])
        )
        grids = [_grid(x_positions, y_positions, answer) for answer in answers]
        return [partial(self._draw_plane, x_scale, y_scale, grid, dots) for grid in grids]

    def _draw_plane(
        self, x_scale: Scale, y_scale: Scale, grid: PredictionGrid, dots: _Points, axes: Axes
    ) -> None:
        _frame(axes, x_scale, y_scale)
        self._surface.paint(axes, grid)
        self._surface.dots(axes, dots.x, dots.y, self._targets)

    def _titled(self, predictors: Sequence[Predictor], drawings: Sequence[Drawing]) -> list[Panel]:
        return [
            Panel(drawing, predictor.title(self._model), predictor.subtitle(self._model))
            for predictor, drawing in zip(predictors, drawings, strict=True)
        ]

    def _scale(self, place: int) -> Scale:
        return scale_for(self._schema.columns[place], self._model.sample.numbers[:, place])

    def _name(self, place: int) -> str:
        return shorten(self._schema.columns[place].name, NAME_WIDTH)

    def _target_scale(self) -> Scale:
        """Make a scale for the target, as if it were one of the columns."""
        target = self._schema.target
        values = self._targets.astype(float)
        if target.classes:
            names = tuple(map(spelled, target.classes))
            classes = CategoricalColumn(name=target.name, categories=names, typical=0)
            return scale_for(classes, values)
        numbers = NumericColumn(name=target.name, low=values.min(), high=values.max(), typical=0)
        return continuous_scale(numbers, values)

    def _caption(self, explanation: str, columns: Sequence[int], averaging: str) -> str:
        """Say what a picture shows, and what it leaves out."""
        scales = {place: self._scale(place) for place in columns}
        sentences = [f"{explanation}.", self._describe_dots(scales)]
        for place, scale in scales.items():
            if isinstance(scale, DiscreteScale) and scale.omitted:
                shown = len(scale.shown)
                sentences.append(
                    f"{self._name(place)} shows the {shown} commonest of its "
                    f"{shown + scale.omitted:,} categories."
                )
        if averaging:
            sentences.append(averaging)
            if self._schema.target.classes:
                sentences.append(
                    "Its class is the one that most of those rows are given. Where the shading is "
                    "pale, the other columns decide."
                )
        sentences.extend(self._score_caveats())
        return " ".join(sentences)

    def _describe_dots(self, scales: dict[int, Scale]) -> str:
        shown = len(self._values)
        total = len(self._model.ensemble.validation)
        rows = f"the {total:,}" if shown == total else f"{shown:,} of the {total:,}"
        sentence = f"Dots are {rows} validation rows with their actual {self._target_name}"
        positions = [scale.positions_of(self._values[:, place]) for place, scale in scales.items()]
        if np.isnan(positions).any():
            sentence += ", less those with a gap or off the axes"
        return f"{sentence}."

    def _score_caveats(self) -> Iterator[str]:
        """Yield the reasons why the dots on the wrong side may not add up to a panel's score."""
        ensemble = self._model.ensemble
        held_out_opinions = ensemble.validation.opinions[: len(self._values)]
        served_opinions = ensemble.opinions(self._model.sample[:MAX_DOTS])
        if np.allclose(served_opinions, held_out_opinions, atol=1e-6):
            yield "Scores are the leaderboard's, from rows that were held out."
        else:
            yield (
                "The model drawn was refitted with these rows; scores are the leaderboard's, "
                "from when they were held out."
            )
        if ensemble.policy is not None and ensemble.policy.costs is not None:
            yield "Each panel shows the class of least expected cost."
        elif ensemble.policy is not None and ensemble.policy.tuned_for:
            yield "Each panel decides by its own tuned cut."


def describe_averaging(model: StoredModel, axes: int) -> str:
    """Say what becomes of the columns that are not on an axis, if there are any."""
    if axes == len(model.ensemble.schema.columns):
        return ""
    return (
        f"Each point is the mean answer for {len(background(model, axes))} real rows, with only "
        "what is on the axes changed (partial dependence)."
    )


def _grid(x: Floats, y: Floats, answers: Floats) -> PredictionGrid:
    """Arrange one predictor's answers from `predict_grid` as a plane."""
    plane = answers.reshape(len(y), len(x), 2)
    return PredictionGrid(x, y, predictions=plane[:, :, 0], probabilities=plane[:, :, 1])


def _stripes(x: Floats, y_scale: Scale, answers: Floats) -> PredictionGrid:
    """Stretch the answers along one column into upright stripes that fill a plane."""
    y = np.linspace(*y_scale.limits, MAX_GRID_CELLS)
    return _grid(x, y, np.tile(answers, (len(y), 1)))


def _frame(axes: Axes, x_scale: Scale, y_scale: Scale) -> None:
    """Give both axes their names, ticks and limits."""
    x_scale.label(axes.xaxis)
    y_scale.label(axes.yaxis)
    axes.set(xlim=x_scale.limits, ylim=y_scale.limits)


def _draw_curve(x_scale: Scale, y_scale: Scale, curve: _Points, dots: _Points, axes: Axes) -> None:
    _frame(axes, x_scale, y_scale)
    scatter(axes, dots.x, dots.y, (OTHER_MARKER.colour, 0.6))
    axes.plot(curve.x, curve.y, color=ACCENT, linewidth=1.6, zorder=3)
    low, high = y_scale.limits
    axes.set_ylim(min(low, curve.y.min()), max(high, curve.y.max()))
