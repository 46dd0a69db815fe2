"""The report: one HTML page that needs no other file, no network and no script."""

import re
from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from votary.evaluation.metrics import metric_of
from votary.inspection.summary import describe
from votary.report import model_tables, opening, validation
from votary.report.labels import shorten, width
from votary.report.model_tables import MEANINGS
from votary.report.plots import diagnostics
from votary.report.plots.decisions import DecisionPlotter, Panel, Plot
from votary.report.plots.effects import effects
from votary.report.plots.predictors import Predictor
from votary.report.plots.selection import (
    choose_plot,
    informative_columns,
    members_and_default,
    plottable_columns,
)
from votary.report.plots.style import encode, plot_style
from votary.report.reliance import reliance
from votary.report.validation import ValidationResults
from votary.store import StoredModel
from votary.support.text import printable

PANEL_INCHES = (2.7, 2.4)
PAIR_PLOT_COLUMNS = 4
EFFECT_PLOT_COLUMNS = 6

# Each marker as a shape in a 10 by 10 box, for legends.
_SHAPES = {
    "o": "M1 5a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "^": "M5 .5L9.5 9H.5z",
    "v": "M5 9.5L9.5 1H.5z",
    "s": "M1 1h8v8H1z",
    "D": "M5 0l5 5-5 5-5-5z",
    "P": "M3.5 0h3v3.5H10v3H6.5V10h-3V6.5H0v-3h3.5z",
    "X": "M2.5 0L5 2.5 7.5 0 10 2.5 7.5 5 10 7.5 7.5 10 5 7.5 2.5 10 0 7.5 2.5 5 0 2.5z",
    "_": "M0 4h10v2H0z",
}


def render_report(model: StoredModel) -> str:
    """Return a model's report as one HTML page."""
    ensemble = model.ensemble
    results = ValidationResults.of(model)
    if results.classes:
        confusion = validation.confusion(results)
        chart = diagnostics.calibration(results)
    else:
        confusion = None
        chart = diagnostics.residuals(results)

    template = _templates().get_template("report.html")
    with plot_style():
        return template.render(
            model=model,
            record=model.record,
            schema=ensemble.schema,
            target=ensemble.schema.target,
            columns=len(ensemble.schema.columns),
            policy=ensemble.policy,
            classes=results.classes,
            flagging=opening.flagging(model),
            misses=opening.mean_misses(model),
            cards=opening.cards(model),
            warnings=describe(model, versions=[])["warnings"],
            metric=metric_of(ensemble.schema.target),
            meanings=MEANINGS,
            leaderboards=model_tables.leaderboards(model),
            weights=model_tables.weights(model),
            agreement=validation.agreement(results),
            error_by_agreement=validation.error_by_agreement(results),
            provenance=results.provenance(),
            confusion=confusion,
            chart=chart,
            bands=validation.bands(model),
            pictures=list(_decision_pictures(model)),
            importance=reliance(model),
            ranking=model_tables.gain(model),
            shapes=_SHAPES,
        )


def _templates() -> Environment:
    """Set up Jinja with the report's templates and the filters that they use."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_legible,
    )
    templates.filters.update(
        svg=_svg, shorten=shorten, width=width, count="{:,}".format, percent=_percent
    )
    return templates


def _percent(share: float) -> str:
    return f"{model_tables.percent(share)}\N{NO-BREAK SPACE}%"


def _decision_pictures(model: StoredModel) -> Iterator[Plot]:
    """Yield each picture of how the model decides for which it has enough columns."""
    schema = model.ensemble.schema
    plotter = DecisionPlotter(model)
    plottable = plottable_columns(model)
    if not plottable:
        return
    factors = [place for place in plottable if place != schema.exposure_place]
    if factors and len(schema.columns) > 1:
        yield effects(model, factors[:EFFECT_PLOT_COLUMNS])
    yield choose_plot(model)
    if len(plottable) > 1 and not schema.target.classes:
        [column] = informative_columns(model, 1)
        yield plotter.curves(members_and_default(model), column)
    if len(plottable) > 2:
        best_member = Predictor(model_tables.best(model, "member")["name"], "member")
        yield plotter.pairs(best_member, informative_columns(model, PAIR_PLOT_COLUMNS))


def _svg(panel: Panel) -> Markup:
    """Draw a panel as an SVG element of its own, so that the page can set several in a row."""
    figure = Figure(figsize=PANEL_INCHES)
    panel.draw(figure.add_subplot())
    document = encode(figure, "svg").content.decode()
    # Matplotlib escapes "<" in text, so these patterns match only its own markup. They remove
    # the prologue, a rule that would style the whole page, and ids that every panel repeats.
    element = document[document.index("<svg") :]
    element = re.sub(r"<style.*?</style>", "", element)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", element))


def _legible(value: object) -> object:
    """Escape unprintable text, so that no name hides a character or reverses the words nearby."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value
