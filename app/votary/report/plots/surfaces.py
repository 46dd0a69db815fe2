"""Painting a plane: the answers as a surface, and rows as dots on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex, to_rgb, to_rgba_array
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, gaussian_filter

from votary.report.plots.style import INK, MARKERS, OTHER_MARKER, Marker, shorten
from votary.schema import Target
from votary.support.arrays import Floats, Integers
from votary.support.text import figure, spelled

Legend = list[tuple[str, Marker]]


@dataclass(frozen=True)
class PredictionGrid:
    """A predictor's answers over a grid, each (len(y), len(x))."""

    x: Floats
    y: Floats
    predictions: Floats  # Values, or class indices.
    probabilities: Floats


class ClassSurface:
    """The commonest classes have a mark each. Any others are grey, and named where they win."""

    explanation = "Shading is the predicted class, deeper where it is more probable"

    def __init__(self, target: Target, targets: Integers) -> None:
        self._names = [
            label if isinstance(label, str) else f"{shorten(target.name, 12)} = {spelled(label)}"
            for label in target.classes
        ]
        self._marks = class_markers(targets, target.outputs)

    def legend(self) -> Legend:
        entries = [(self._names[index], mark) for index, mark in self._marks.items()]
        others = len(self._names) - len(entries)
        return [*entries, (f"{others} more", OTHER_MARKER)] if others else entries

    def surface(self, axes: Axes, surface: PredictionGrid) -> None:
        decided = surface.predictions.astype(int)
        colours = np.array([to_rgb(self._mark(index).colour) for index in range(len(self._names))])
        depth = 0.09 + 0.21 * surface.probabilities[:, :, None] ** 2
        _fill(axes, 1 - depth * (1 - colours[decided]))
        for index in (winners := np.unique(decided)):
            region = decided == index
            if index != winners[-1]:  # The last one's border is all drawn by its neighbours.
                _outline(axes, surface, gaussian_filter(region.astype(float), 0.8), [0.5])
            if index not in self._marks:
                self._name(axes, surface, region, index)

    def dots(self, axes: Axes, x: Floats, y: Floats, targets: Integers) -> None:
        classes, counts = np.unique(targets, return_counts=True)
        for index in classes[np.argsort(-counts, kind="stable")]:  # Rare ones go on top.
            mark, rows = self._mark(index), targets == index
            scatter(axes, x[rows], y[rows], mark.colour, mark.shape, among=len(x))

    def _mark(self, index: int) -> Marker:
        return self._marks.get(index, OTHER_MARKER)

    def _name(self, axes: Axes, surface: PredictionGrid, region: NDArray[Any], index: int) -> None:
        room = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
        if room.max() >= len(region) / 25:
            row, column = np.unravel_index(room.argmax(), room.shape)
            x, y, name = float(surface.x[column]), float(surface.y[row]), self._names[index]
            backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            axes.text(
                x,
                y,
                shorten(name, 14),
                size=7,
                ha="center",
                va="center",
                bbox=backing,
                clip_on=True,
            )


class ValueSurface:
    explanation = "Shading is the predicted value, on the same scale as the dots"

    def __init__(self, targets: Floats) -> None:
        low, high = np.quantile(targets, [0.02, 0.98])
        if low == high:
            low, high = targets.min(), targets.max()
        self._levels = np.asarray(ticker.MaxNLocator(6).tick_values(low, high))
        self._scale = Normalize(self._levels[0], self._levels[-1])

    def legend(self) -> Legend:
        return [
            (figure(level), Marker(to_hex(self._colours(level)), "s")) for level in self._levels
        ]

    def surface(self, axes: Axes, surface: PredictionGrid) -> None:
        _fill(axes, self._colours(surface.predictions))
        _outline(axes, surface, surface.predictions, self._levels, colour="white")

    def dots(self, axes: Axes, x: Floats, y: Floats, targets: Floats) -> None:
        scatter(axes, x, y, self._colours(targets))

    def _colours(self, values: Any) -> Any:
        return colormaps["viridis"](self._scale(values))


def class_markers(targets: Integers, classes: int) -> dict[int, Marker]:
    """By the indices of the commonest classes."""
    counts = np.bincount(targets, minlength=classes)
    commonest = np.sort(np.argsort(-counts, kind="stable")[: len(MARKERS)])
    return dict(zip(commonest.tolist(), MARKERS, strict=False))


def scatter(
    axes: Axes, x: Floats, y: Floats, colour: Any, shape: str = "o", *, among: int = 0
) -> None:
    """Dots, which are the smaller the more there are, or the more they are `among`."""
    size = np.clip(3000 / max(among, len(x), 1), 9, 20)
    faces = to_rgba_array(colour)
    rims = faces * [0.65, 0.65, 0.65, 1]
    axes.scatter(x, y, size, marker=shape, color=faces, edgecolors=rims, linewidths=0.4, zorder=2.5)


def _fill(axes: Axes, colours: Floats) -> None:
    extent = (*axes.get_xlim(), *axes.get_ylim())
    axes.imshow(colours, extent=extent, origin="lower", aspect="auto", interpolation="none")


def _outline(
    axes: Axes, surface: PredictionGrid, heights: Floats, levels: Any, colour: str = INK
) -> None:
    if crossed := [level for level in levels if heights.min() < level < heights.max()]:
        look: dict[str, Any] = {"colors": colour, "linewidths": 0.7, "linestyles": "solid"}
        axes.contour(surface.x, surface.y, heights, crossed, **look)
