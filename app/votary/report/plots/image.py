"""A picture as one image: its title, its panels side by side, a legend and a caption."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from votary.report.labels import shorten, shorten_apart, width, wrap
from votary.report.plots.decisions import Panel, Plot
from votary.report.plots.style import FAINT, Image, encode, plot_style
from votary.report.plots.surfaces import Legend

# Lengths are in inches.
PANEL_WIDTH = 3.1
PANEL_HEIGHT = 2.9
MIN_WIDTH = 6
LEGEND_LINE_HEIGHT = 0.19
TEXT_INDENT = 0.05
TITLE_GAP = 0.08
CAPTION_GAP = 0.12

TITLE_LETTERS_PER_INCH = 9.5
LEGEND_LETTERS_PER_INCH = 14
CAPTION_LETTERS_PER_INCH = 15


def render_image(picture: Plot, image_format: str) -> Image:
    """Draw a picture as one "png" or "svg" image."""
    with plot_style():
        return encode(_lay_out(picture), image_format, crop=True)


def _lay_out(picture: Plot) -> Figure:
    count = len(picture.panels)
    columns = _panels_in_a_row(count)
    rows = math.ceil(count / columns)
    figure_width = max(columns * PANEL_WIDTH, MIN_WIDTH)
    figure_height = rows * PANEL_HEIGHT if count > 1 else 0.7 * figure_width
    figure = Figure(figsize=(figure_width, figure_height))
    grid = figure.add_gridspec(rows, columns, wspace=0.04, hspace=0.05)
    for place, panel in enumerate(picture.panels):
        _draw_panel(figure.add_subplot(grid[place]), panel)

    # The title, the legend and the caption lie outside the figure, and cropping takes them in.
    # Their positions are shares of the figure's size.
    left = TEXT_INDENT / figure_width
    title_lines = wrap(picture.title, int(figure_width * TITLE_LETTERS_PER_INCH))
    title_bottom = 1 + TITLE_GAP / figure_height
    figure.text(left, title_bottom, "\n".join(title_lines), size=12, weight="bold", va="bottom")

    legend_height = _add_legend(figure, picture.legend)
    caption_lines = wrap(picture.caption, int(figure_width * CAPTION_LETTERS_PER_INCH))
    caption_top = -(CAPTION_GAP + legend_height) / figure_height
    figure.text(left, caption_top, "\n".join(caption_lines), size=8.5, color=FAINT, va="top")
    return figure


def _panels_in_a_row(count: int) -> int:
    """Return the length of row that leaves the fewest blanks in the last row."""
    if count <= 4:
        return count
    return min((5, 4, 3), key=lambda length: -count % length)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    panel.draw(axes)
    if not panel.title:
        return
    axes.set_title(shorten(panel.title, 30), loc="left", size=10, weight="bold", pad=17)
    axes.annotate(
        panel.subtitle,
        xy=(0, 1),
        xycoords="axes fraction",
        xytext=(0, 5),
        textcoords="offset points",
        size=8,
        color=FAINT,
    )


def _add_legend(figure: Figure, legend: Legend) -> float:
    """Put a legend below a figure, and return the legend's height."""
    handles = [
        Line2D([], [], color=marker.colour, marker=marker.shape, linestyle="none", markersize=7)
        for _, marker in legend
    ]
    names = shorten_apart([name for name, _ in legend], 26)
    entry_letters = max(map(width, names)) + 5  # The marker and the spaces take about five.
    line_letters = figure.get_figwidth() * LEGEND_LETTERS_PER_INCH
    entries_in_a_line = max(int(line_letters / entry_letters), 1)
    figure.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=entries_in_a_line,
        handletextpad=0.2,
        columnspacing=1.2,
        borderaxespad=0,
    )
    return LEGEND_LINE_HEIGHT * math.ceil(len(names) / entries_in_a_line)
