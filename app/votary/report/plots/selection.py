"""Choosing a picture from what a user asks to see, which may be nothing in particular."""

from collections.abc import Sequence

import numpy as np

from votary.ensemble.combiners import candidates_for
from votary.errors import InputError, Remedy, listed, quoted
from votary.report.plots.decisions import DecisionPlotter, Plot
from votary.report.plots.predictors import Predictor
from votary.report.plots.scales import DiscreteScale, scale_for
from votary.schema import TextColumn
from votary.store import StoredModel
from votary.support.arrays import Floats

PAIRED_COLUMNS = 6  # Unless the user names them. Six make 15 panels.
MAX_PAIRED_COLUMNS = 10
EXTRA_CANDIDATES = 6  # Further down the ranking, a good axis would show nothing.
MAX_CORRELATION = 0.98  # Of two columns that make a useful pair of axes.


def choose_plot(
    model: StoredModel,
    columns: Sequence[str] = (),
    combiners: Sequence[str] = (),
    members: Sequence[str] = (),
    *,
    pairs: bool = False,
) -> Plot:
    """Make the picture of the named columns, combiners and members, choosing any not named."""
    places = _named_columns(model, columns)
    predictors = _named_predictors(model, combiners, members)
    if pairs:
        return _pairs_plot(model, places, predictors)

    places = places or informative_columns(model, 2)
    if len(places) > 2:
        raise InputError(
            f"A picture has one or two columns, not {len(places)}.",
            remedy=Remedy("pairs", (True,), "{} draws each pair."),
        )
    plotter = DecisionPlotter(model)
    if len(places) == 2:
        return plotter.boundaries(predictors or _candidate_combiners(model), *places)
    if model.ensemble.schema.target.classes:
        return plotter.curves(predictors or _candidate_combiners(model), *places)
    return plotter.curves(predictors or members_and_default(model), *places)


def _named_columns(model: StoredModel, names: Sequence[str]) -> list[int]:
    """Return the places of the columns that a user named, or refuse them as axes."""
    places = [model.ensemble.schema.index(name) for name in names]
    if len(set(places)) < len(places):
        raise InputError(f"A column is named twice: {listed(names)}.")
    plottable = plottable_columns(model)
    if not plottable or not set(places) <= set(plottable):
        raise InputError("Free text has no order, so it cannot be an axis of a picture.")
    return places


def _named_predictors(
    model: StoredModel, combiners: Sequence[str], members: Sequence[str]
) -> list[Predictor]:
    """Return the members and then the combiners that a user named, each once."""
    ensemble = model.ensemble
    for name in combiners:
        ensemble.combiner(name)  # Refuses an unknown name.
    for name in members:
        if name not in ensemble.pipelines:
            raise InputError(
                f"There is no member {quoted(name)}. Choose from {listed(ensemble.pipelines)}."
            )
    predictors = [Predictor(name, "member") for name in dict.fromkeys(members)]
    predictors += [Predictor(name, "combiner") for name in dict.fromkeys(combiners)]
    return predictors


def _pairs_plot(model: StoredModel, places: list[int], predictors: list[Predictor]) -> Plot:
    """Make the picture of one predictor over every pair of some columns."""
    places = places or informative_columns(model, PAIRED_COLUMNS)
    if not 2 <= len(places) <= MAX_PAIRED_COLUMNS:
        raise InputError(
            f"A picture of pairs needs 2 to {MAX_PAIRED_COLUMNS} columns, and has {len(places)}.",
            remedy=Remedy("pairs", (True,), "Name other columns, or leave out {}."),
        )
    if len(predictors) > 1:
        raise InputError(
            "A picture of pairs shows one member or one combiner.",
            remedy=Remedy("pairs", (True,), "Name only one, or leave out {}."),
        )
    default = Predictor(model.ensemble.default_combiner, "combiner")
    predictor = predictors[0] if predictors else default
    return DecisionPlotter(model).pairs(predictor, places)


def _candidate_combiners(model: StoredModel) -> list[Predictor]:
    """Return the model's combiners that training could choose as a default."""
    ensemble = model.ensemble
    candidates = candidates_for(ensemble.schema.target.task)
    return [Predictor(name, "combiner") for name in candidates if name in ensemble.combiners]


def members_and_default(model: StoredModel) -> list[Predictor]:
    """Return every member, and then the default combiner."""
    members = [Predictor(name, "member") for name in model.ensemble.pipelines]
    return [*members, Predictor(model.ensemble.default_combiner, "combiner")]


def plottable_columns(model: StoredModel) -> list[int]:
    """Return the places of the columns that can be axes, the most important first.

    A version that stored no importance has its columns ordered by gain. An exposure comes last,
    since every answer is simply in proportion to it.
    """
    places = {}
    for place, column in enumerate(model.ensemble.schema.columns):
        if not isinstance(column, TextColumn):
            places[column.name] = place
    ranked = model.record.get("importance") or model.record["ranking"]
    ordered = [places[entry["name"]] for entry in ranked if entry["name"] in places]
    return sorted(ordered, key=lambda place: place == model.ensemble.schema.exposure_place)


def informative_columns(model: StoredModel, count: int) -> list[int]:
    """Return the places of the most important columns that make good axes.

    The columns keep the table's order, but those with bands come last, since the names of
    bands fit best up the side.
    """
    columns = model.ensemble.schema.columns
    sample = model.sample.numbers
    candidates = plottable_columns(model)[: count + EXTRA_CANDIDATES]
    scales = {place: scale_for(columns[place], sample[:, place]) for place in candidates}
    banded = {place: scale for place, scale in scales.items() if isinstance(scale, DiscreteScale)}
    chosen: list[int] = []

    def drawbacks(place: int) -> tuple[bool, bool]:
        """Return whether a column has a serious drawback, and whether it has a slight one."""
        is_crowded = place in banded and banded[place].omitted > 0
        repeats_another = any(_alike(sample[:, place], sample[:, other]) for other in chosen)
        # Two axes of bands make a chequerboard, which has no boundary to see.
        is_chequered = len(chosen) == 1 and chosen[0] in banded and place in banded
        return is_crowded or repeats_another, is_chequered

    while candidates and len(chosen) < count:
        best = min(candidates, key=drawbacks)
        chosen.append(best)
        candidates.remove(best)
    return sorted(chosen, key=lambda place: (place in banded, place))


def _alike(first: Floats, second: Floats) -> bool:
    """Return whether rows would fall along a line, and leave the rest of the plane to guesswork."""
    has_both = ~np.isnan(first + second)
    first = first[has_both]
    second = second[has_both]
    if not has_both.any() or np.ptp(first) == 0 or np.ptp(second) == 0:
        return False
    correlation = np.corrcoef(first, second)[0, 1]
    return bool(abs(correlation) > MAX_CORRELATION)
