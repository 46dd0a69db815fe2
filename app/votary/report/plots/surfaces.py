"""Painting a plane: the answers as a surface, and rows as dots on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex, to_rgb, to_rgba_array
from scipy.ndimage import distance_transform_edt, gaussian_filter

from votary.report.labels import fold_apart, shorten
from votary.report.plots.style import INK, MARKERS, OTHER_MARKER, Marker
from votary.schema import Label, Target
from votary.support.arrays import Booleans, Floats, Integers
from votary.support.text import figure, spelled

Legend = list[tuple[str, Marker]]


@dataclass(frozen=True)
class PredictionGrid:
    """A predictor's answers over a grid. Both arrays of answers are shaped (len(y), len(x))."""

    x: Floats
    y: Floats
    predictions: Floats  # Values, or class indices.
    probabilities: Floats  # Of the predicted classes.


class ClassSurface:
    """Paints predicted classes as coloured regions.

    The commonest classes have a marker each. Any others are grey, and named where they win.
    """

    explanation = "Shading is the predicted class, deeper where it is more probable"

    def __init__(self, target: Target, targets: Integers) -> None:
        self._names = [_class_name(target, label) for label in target.classes]
        self._markers = class_markers(targets, target.outputs)

    def legend(self) -> Legend:
        """Return an entry for each class that has a marker, and one for all the others."""
        entries = [(self._names[index], marker) for index, marker in self._markers.items()]
        others = len(self._names) - len(entries)
        if others:
            entries.append((f"{others} more", OTHER_MARKER))
        return entries

    def paint(self, axes: Axes, grid: PredictionGrid) -> None:
        """Shade and outline the region in which each class is predicted."""
        decided = grid.predictions.astype(int)
        markers = [self._marker(index) for index in range(len(self._names))]
        colours = np.array([to_rgb(marker.colour) for marker in markers])
        depth = 0.09 + 0.21 * grid.probabilities[:, :, None] ** 2
        _fill(axes, 1 - depth * (1 - colours[decided]))  # Each colour is mixed with white.

        winners = np.unique(decided)
        for index in winners:
            region = decided == index
            if index != winners[-1]:  # The last region's border is all drawn by its neighbours.
                smoothed = gaussian_filter(region.astype(float), 0.8)
                _outline(axes, grid, smoothed, [0.5])
            if index not in self._markers:
                _name_region(axes, grid, region, self._names[index])

    def dots(self, axes: Axes, x: Floats, y: Floats, targets: Integers) -> None:
        """Draw rows with the markers of their actual classes."""
        classes, counts = np.unique(targets, return_counts=True)
        for index in classes[np.argsort(-counts, kind="stable")]:  # Rare classes go on top.
            marker = self._marker(index)
            rows = targets == index
            scatter(axes, x[rows], y[rows], marker.colour, marker.shape, among=len(x))

    def _marker(self, index: int) -> Marker:
        return self._markers.get(index, OTHER_MARKER)


class ValueSurface:
    """Paints predicted values as a scale of colours, with contours."""

    explanation = "Shading is the predicted value, on the same scale as the dots"

    def __init__(self, targets: Floats) -> None:
        low, high = np.quantile(targets, [0.02, 0.98])
        if low == high:
            low = targets.min()
            high = targets.max()
        self._levels = np.asarray(ticker.MaxNLocator(6).tick_values(low, high))
        self._scale = Normalize(self._levels[0], self._levels[-1])

    def legend(self) -> Legend:
        """Return an entry for each contour's level."""
        entries = []
        for level in self._levels:
            colour = to_hex(self._colours(level))
            entries.append((figure(level), Marker(colour, "s")))
        return entries

    def paint(self, axes: Axes, grid: PredictionGrid) -> None:
        """Shade the plane by the predicted value, and draw the contours."""
        _fill(axes, self._colours(grid.predictions))
        _outline(axes, grid, grid.predictions, self._levels, colour="white")

    def dots(self, axes: Axes, x: Floats, y: Floats, targets: Floats) -> None:
        """Draw rows in the colours of their actual values."""
        scatter(axes, x, y, self._colours(targets))

    def _colours(self, values: Any) -> Any:
        return colormaps["viridis"](self._scale(values))


def class_markers(targets: Integers, classes: int) -> dict[int, Marker]:
    """Give a marker to each of the commonest classes, by the class's index."""
    counts = np.bincount(targets, minlength=classes)
    commonest = np.sort(np.argsort(-counts, kind="stable")[: len(MARKERS)])
    return dict(zip(commonest.tolist(), MARKERS, strict=False))


def scatter(
    axes: Axes, x: Floats, y: Floats, colour: Any, shape: str = "o", *, among: int = 0
) -> None:
    """Draw dots, which are smaller the more there are. `among` counts those of all classes."""
    size = np.clip(3000 / max(among, len(x), 1), 9, 20)
    faces = to_rgba_array(colour)
    rims = faces * [0.65, 0.65, 0.65, 1]
    axes.scatter(x, y, size, marker=shape, color=faces, edgecolors=rims, linewidths=0.4, zorder=2.5)


def _class_name(target: Target, label: Label) -> str:
    """Name a class in a legend. A bare number or boolean would say too little."""
    if isinstance(label, str):
        return label
    return f"{shorten(target.name, 20)} = {spelled(label)}"


def _name_region(axes: Axes, grid: PredictionGrid, region: Booleans, name: str) -> None:
    """Write a name at the point that is deepest inside a region, unless the region is thin."""
    distances_to_edge = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    if distances_to_edge.max() < len(region) / 25:
        return
    row, column = np.unravel_index(distances_to_edge.argmax(), distances_to_edge.shape)
    axes.text(
        float(grid.x[column]),
        float(grid.y[row]),
        fold_apart([name], 14, lines=3)[0],
        size=7,
        ha="center",
        va="center",
        bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        clip_on=True,
    )


def _fill(axes: Axes, colours: Floats) -> None:
    """Cover the whole plane with a grid of colours."""
    extent = (*axes.get_xlim(), *axes.get_ylim())
    axes.imshow(colours, extent=extent, origin="lower", aspect="auto", interpolation="none")


def _outline(
    axes: Axes, grid: PredictionGrid, heights: Floats, levels: Any, colour: str = INK
) -> None:
    """Draw a contour at each of the levels that the heights cross."""
    crossed = [level for level in levels if heights.min() < level < heights.max()]
    if crossed:
        look: dict[str, Any] = {"colors": colour, "linewidths": 0.7, "linestyles": "solid"}
        axes.contour(grid.x, grid.y, heights, crossed, **look)
