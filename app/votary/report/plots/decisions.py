"""Decision pictures: what members and combiners answer as one or two columns vary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes

from votary.report.plots.predictors import (
    MAX_GRID_CELLS,
    Predictor,
    background,
    grid_resolution,
    predict_grid,
)
from votary.report.plots.scales import DiscreteScale, Scale, continuous_scale, scale_for, steps
from votary.report.plots.style import ACCENT, OTHER_MARKER, Marker, shorten
from votary.report.plots.surfaces import ClassSurface, Legend, PredictionGrid, ValueSurface, scatter
from votary.schema import CategoricalColumn, NumericColumn
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import spelled

MAX_DOTS = 400


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], None]
    title: str = ""
    subtitle: str = ""


@dataclass(frozen=True)
class Plot:
    """Yet to be laid out, as one sheet or as part of a page."""

    title: str
    panels: list[Panel]
    legend: Legend
    caption: str


class DecisionPlotter:
    """Makes a model's pictures. Columns are given by their places in its schema."""

    def __init__(self, model: StoredModel) -> None:
        self._model, self._schema = model, model.ensemble.schema
        target, targets = self._schema.target, model.ensemble.validation.targets
        self._surface = ClassSurface(target, targets) if target.classes else ValueSurface(targets)
        self._values = model.sample.numbers[:MAX_DOTS]
        self._targets = targets[: len(self._values)]
        self._target = shorten(target.name, 30)

    def boundaries(self, predictors: Sequence[Predictor], x: int, y: int) -> Plot:
        """A panel for each predictor, over two columns."""
        drawings = self._draw_functions(
            predictors, x, y, grid_resolution(self._model, predictors, planes=1)
        )
        return Plot(
            f"Predicted {self._target} by {self._name(x)} and {self._name(y)}",
            self._titled(predictors, drawings),
            self._surface.legend(),
            self._caption(
                self._surface.explanation,
                predictors,
                [x, y],
                describe_averaging(self._model, axes=2),
            ),
        )

    def pairs(self, predictor: Predictor, columns: Sequence[int]) -> Plot:
        """One predictor, with a panel for each pair of columns."""
        pairs = list(combinations(columns, 2))
        count = grid_resolution(self._model, [predictor], planes=len(pairs))
        held = describe_averaging(self._model, axes=2)
        if len(columns) < (total := len(self._schema.columns)):
            held = f"These are {len(columns)} of the {total:,} columns. {held}"
        return Plot(
            f"Predicted {self._target} by pairs of columns: {predictor.title(self._model)}, "
            f"{predictor.subtitle(self._model)}",
            [Panel(self._draw_functions([predictor], x, y, count)[0]) for x, y in pairs],
            self._surface.legend(),
            self._caption(self._surface.explanation, [predictor], columns, held),
        )

    def curves(self, predictors: Sequence[Predictor], x: int) -> Plot:
        """A panel for each predictor, along one column, with the target up the side."""
        across, up = self._scale(x), self._target_scale()
        is_averaged = len(self._schema.columns) > 1
        positions = steps(across, MAX_GRID_CELLS * (1 if is_averaged else 4))
        answers = predict_grid(self._model, predictors, {x: across.values_at(positions)})
        dots = across.positions_of(self._values[:, x]), up.positions_of(self._targets)
        if isinstance(up, DiscreteScale):
            stripes = np.repeat(answers[:, None], MAX_GRID_CELLS, axis=1)
            surfaces = [
                _surface(positions, np.linspace(*up.limits, MAX_GRID_CELLS), answer)
                for answer in stripes
            ]
            drawings = [partial(self._draw_plane, across, up, one, dots) for one in surfaces]
            legend, explanation = self._surface.legend(), self._surface.explanation
        else:
            curves = [(positions, answer[:, 0]) for answer in answers]
            drawings = [partial(_draw_curve, across, up, curve, dots) for curve in curves]
            legend = [("actual", OTHER_MARKER), ("predicted", Marker(ACCENT, "_"))]
            explanation = "The line is the prediction"
            if is_averaged:
                explanation += ", which is flatter than the dots where other columns move with this"
        return Plot(
            f"Predicted {self._target} by {self._name(x)}",
            self._titled(predictors, drawings),
            legend,
            self._caption(explanation, predictors, [x], describe_averaging(self._model, axes=1)),
        )

    def _draw_functions(
        self, predictors: Sequence[Predictor], x: int, y: int, count: int
    ) -> list[Callable[[Axes], None]]:
        across, up = self._scale(x), self._scale(y)
        xs, ys = steps(across, count), steps(up, count)
        grid_x, grid_y = np.meshgrid(across.values_at(xs), up.values_at(ys))
        answers = predict_grid(self._model, predictors, {x: grid_x.ravel(), y: grid_y.ravel()})
        dots = across.positions_of(self._values[:, x]), up.positions_of(self._values[:, y])
        return [partial(self._draw_plane, across, up, _surface(xs, ys, a), dots) for a in answers]

    def _draw_plane(
        self,
        across: Scale,
        up: Scale,
        surface: PredictionGrid,
        dots: tuple[Floats, Floats],
        axes: Axes,
    ) -> None:
        _frame(axes, across, up)
        self._surface.surface(axes, surface)
        self._surface.dots(axes, *dots, self._targets)

    def _titled(
        self, predictors: Sequence[Predictor], drawings: Sequence[Callable[[Axes], None]]
    ) -> list[Panel]:
        return [
            Panel(draw, predictor.title(self._model), predictor.subtitle(self._model))
            for predictor, draw in zip(predictors, drawings, strict=True)
        ]

    def _scale(self, place: int) -> Scale:
        return scale_for(self._schema.columns[place], self._model.sample.numbers[:, place])

    def _name(self, place: int) -> str:
        return shorten(self._schema.columns[place].name, 30)

    def _target_scale(self) -> Scale:
        target, values = self._schema.target, self._targets.astype(float)
        if target.classes:
            names = tuple(map(spelled, target.classes))
            return scale_for(
                CategoricalColumn(name=target.name, categories=names, typical=0), values
            )
        column = NumericColumn(name=target.name, low=values.min(), high=values.max(), typical=0)
        return continuous_scale(column, values)

    def _caption(
        self, explanation: str, predictors: Sequence[Predictor], columns: Sequence[int], held: str
    ) -> str:
        shown, total = len(self._values), len(self._model.ensemble.validation)
        rows = f"the {total:,}" if shown == total else f"{shown:,} of the {total:,}"
        scales = {place: self._scale(place) for place in columns}
        hidden = any(np.isnan(s.positions_of(self._values[:, p])).any() for p, s in scales.items())
        sentences = [
            f"{explanation}.",
            f"Dots are {rows} validation rows with their actual {self._target}"
            f"{', less those with a gap or off the axes' if hidden else ''}.",
            *(
                f"{self._name(place)} shows the {len(scale.shown)} commonest of its "
                f"{len(scale.shown) + scale.omitted:,} categories."
                for place, scale in scales.items()
                if isinstance(scale, DiscreteScale) and scale.omitted
            ),
            held,
            "Where the shading is pale, the other columns decide."
            if held and self._schema.target.classes
            else "",
            *self._score_caveats(predictors),
        ]
        return " ".join(filter(None, sentences))

    def _score_caveats(self, predictors: Sequence[Predictor]) -> Iterator[str]:
        """Why counting the dots on the wrong side may not give the score in a title."""
        ensemble = self._model.ensemble
        held_out = ensemble.validation.opinions[: len(self._values)]
        if np.allclose(ensemble.opinions(self._model.sample[:MAX_DOTS]), held_out, atol=1e-6):
            yield "Scores are the leaderboard's, from rows that were held out."
        else:
            yield (
                "The model drawn was refitted with these rows; scores are the leaderboard's, "
                "from when they were held out."
            )
        if ensemble.policy is not None and ensemble.policy.costs is not None:
            kinds = {predictor.kind for predictor in predictors}
            if "combiner" in kinds:
                yield "A combiner predicts the class of least expected cost."
            if "member" in kinds:
                yield "A member is drawn by its own vote, but scored as if it decided by cost."


def describe_averaging(model: StoredModel, axes: int) -> str:
    """What becomes of the columns that are not on an axis."""
    if axes == len(model.ensemble.schema.columns):
        return ""
    return (
        f"Each point is the mean answer for {len(background(model, axes))} real rows, with only "
        "what is on the axes changed (partial dependence)."
    )


def _surface(x: Floats, y: Floats, answers: Floats) -> PredictionGrid:
    return PredictionGrid(x, y, *answers.reshape(len(y), len(x), 2).transpose(2, 0, 1))


def _frame(axes: Axes, across: Scale, up: Scale) -> None:
    across.label(axes.xaxis)
    up.label(axes.yaxis)
    axes.set(xlim=across.limits, ylim=up.limits)


def _draw_curve(
    across: Scale, up: Scale, curve: tuple[Floats, Floats], dots: tuple[Floats, Floats], axes: Axes
) -> None:
    _frame(axes, across, up)
    scatter(axes, *dots, (OTHER_MARKER.colour, 0.6))
    axes.plot(*curve, color=ACCENT, linewidth=1.6, zorder=3)
    axes.set_ylim(min(up.limits[0], curve[1].min()), max(up.limits[1], curve[1].max()))
