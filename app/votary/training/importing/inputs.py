"""Which of a table's columns an imported model takes, and what the model records about each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.compose import ColumnTransformer

from votary.errors import InputError, Remedy, listed, quoted
from votary.schema.spelling import Vocabulary
from votary.training.exporters import lightgbm
from votary.training.importing.booster_categories import booster_categories
from votary.training.importing.boosters import BOOSTER_LIBRARIES, lightgbm_text
from votary.training.importing.cells import TableCells
from votary.training.importing.models import ImportedModel
from votary.training.importing.structure import chains_of, library_of, steps_of
from votary.training.importing.tracing import Trace, columns_taken, trace_features


@dataclass
class ColumnFacts:
    """What a model records about one of its columns."""

    name: str | None  # The table's name, or None for a column that the model drops.
    dtype: str | None = None  # The type that a signature or a graph states.
    known: list[Any] = field(default_factory=list)  # Categories of steps that take it unchanged.
    is_coded: bool = False  # Whether a booster takes it as a pandas `category` of those.
    is_number: bool = False  # Whether it reaches an estimator through arithmetic alone.
    knows_nan: bool = False  # Whether some encoder has NaN among its categories.
    is_narrow: bool = False  # Whether its numbers were float32, which no text file can say.
    is_opaque: bool = False  # Whether it also reaches, unchanged, code that cannot be followed.
    # Steps that come after a user's own code go by the column's name, but may get other cells.
    later_known: list[Any] = field(default_factory=list)
    later_coded: list[Any] | None = None
    words: frozenset[str] = frozenset()  # Pandas' words for a gap that trials show to be words.


@dataclass(frozen=True)
class Chain:
    """The steps from a model's columns to one of its estimators."""

    steps: list[Any]
    traces: list[Trace] | str  # The estimator's features, or the reason why they cannot be traced.


@dataclass(frozen=True)
class Inputs:
    """How a model takes a table."""

    model: ImportedModel
    columns: list[ColumnFacts]  # In the model's own order.
    chains: list[Chain]
    notes: list[str]

    @property
    def has_unknown_code(self) -> bool:
        """Whether some column reaches code that cannot be followed."""
        is_untraced = any(isinstance(chain.traces, str) for chain in self.chains)
        return is_untraced or any(facts.is_opaque for facts in self.columns)

    def with_words(self, words: Sequence[frozenset[str]]) -> "Inputs":
        """Return the same, with the words that are no gaps in each column."""
        pairs = zip(self.columns, words, strict=True)
        return replace(self, columns=[replace(facts, words=own) for facts, own in pairs])

    def key(self, index: int) -> str:
        """Return the name under which the model takes one of its columns."""
        if self.model.columns is None:
            return str(self.columns[index].name)
        return self.model.columns[index]


def find_inputs(model: ImportedModel, cells: TableCells, candidates: Sequence[str]) -> Inputs:
    """Match a model to a table. `candidates` are the columns, less the target and those ignored."""
    names = _match_columns(model, candidates)
    columns = [ColumnFacts(name, model.types.get(place)) for place, name in enumerate(names)]
    notes = []
    if model.columns is None:
        notes.append(
            f"Member {model.name!r} has no names for its columns, so it takes {listed(names)}, "
            "in that order."
        )
    chains = [_follow(model, steps, columns, cells) for steps in chains_of(model.estimator)]
    by_name = dict(zip(model.columns or names, columns, strict=True))
    for name, categories in _named_categories(model.estimator):
        if name in by_name:
            by_name[name].later_known += categories
            by_name[name].knows_nan |= any(category != category for category in categories)
    return Inputs(model, columns, chains, notes)


def _match_columns(model: ImportedModel, candidates: Sequence[str]) -> list[str | None]:
    """Return the table's name for each of the model's columns, or None if the model drops it."""
    if model.columns is None:
        if model.width and model.width != len(candidates):
            raise InputError(
                f"Member {model.name!r} takes {model.width} columns and has no names for them, "
                f"but the table has {len(candidates)}: {listed(candidates)}.",
                remedy=Remedy("ignore", advice="Leave the others out with {}."),
            )
        return list(candidates)

    as_written = Vocabulary(candidates)
    # LightGBM and ONNX write spaces and marks in a name as underscores.
    with_underscores = Vocabulary([_plain_name(name) for name in candidates])
    columns: list[str | None] = [None] * len(model.columns)
    for place in _used_places(model.estimator, len(model.columns)):
        name = model.columns[place]
        match = as_written.find(name)
        if match is None:
            match = with_underscores.find(_plain_name(name))
        if match is None:
            raise InputError(
                f"Member {model.name!r} needs the column {quoted(name)}, which the table lacks, "
                f"or which is ignored. It has {listed(candidates)}."
            )
        columns[place] = candidates[match]
    return columns


def _plain_name(name: str) -> str:
    return re.sub(r"\W", "_", name).lstrip("_")


def _used_places(estimator: Any, column_count: int) -> list[int]:
    """Return the places of the model's columns that some first step does not drop."""
    used = set()
    for first_step, *_ in chains_of(estimator):
        if type(first_step) is not ColumnTransformer:
            return list(range(column_count))
        for _, places in columns_taken(first_step):
            used.update(places)
    return sorted(used)


def _follow(
    model: ImportedModel, steps: list[Any], columns: list[ColumnFacts], cells: TableCells
) -> Chain:
    """Trace one chain of steps, and add what its steps know to the facts of the columns."""
    *transformers, estimator = steps
    untouched = [Trace(place) for place in range(len(columns))]
    traces = untouched
    try:
        for step in transformers:
            traces = trace_features(step, traces)
    except ValueError as error:
        followed = _trace_as_far_as_possible(transformers, untouched)
        _note_facts(followed, columns)
        for trace in followed:
            columns[trace.column].is_opaque |= trace.table is None and not trace.steps
        _note_later_booster(model, estimator, columns, cells)
        return Chain(steps, str(error))

    is_raw = [trace.table is None and not trace.steps for trace in traces]
    names = [
        columns[trace.column].name if raw else None
        for trace, raw in zip(traces, is_raw, strict=True)
    ]
    traces = list(traces)
    for feature, known in booster_categories(model.name, estimator, names, cells).items():
        column = traces[feature].column
        codes = {category: float(code) for code, category in enumerate(known)}
        traces[feature] = Trace(column, table=codes, categories=tuple(known))
        columns[column].is_coded = True
    _note_facts(traces, columns)
    numeric_features = set(_numeric_features(estimator, len(traces)))
    for feature, trace in enumerate(traces):
        if trace.table is None and (trace.steps or feature in numeric_features):
            columns[trace.column].is_number = True
        elif trace.table is None:
            columns[trace.column].is_opaque = True
    return Chain(steps, traces)


def _numeric_features(estimator: Any, count: int) -> list[int]:
    """Return the features that an estimator is sure to take as numbers."""
    library = library_of(estimator)
    others = []
    if library == "catboost":
        others = [*estimator.get_cat_feature_indices(), *estimator.get_text_feature_indices()]
    elif library not in ("sklearn", *BOOSTER_LIBRARIES):
        return []
    elif getattr(estimator, "is_categorical_", None) is not None:
        others = estimator.is_categorical_.nonzero()[0].tolist()
    elif hasattr(getattr(estimator, "estimator", None), "steps"):  # A wrapper around a Pipeline.
        return []
    return [feature for feature in range(count) if feature not in others]


def _note_facts(traces: Sequence[Trace], columns: list[ColumnFacts]) -> None:
    for trace in traces:
        columns[trace.column].is_narrow |= trace.is_narrow
    by_column = {trace.column: trace for trace in traces if trace.categories}
    for place, trace in by_column.items():
        facts = columns[place]
        facts.known = list(dict.fromkeys([*facts.known, *trace.categories]))
        facts.knows_nan |= trace.knows_nan


def _trace_as_far_as_possible(steps: list[Any], traces: list[Trace]) -> list[Trace]:
    """Return the last traces before the first step, in each branch, that cannot be followed."""
    with suppress(ValueError):
        for step in steps:
            if type(step) is ColumnTransformer and _has_obstacle(step, traces):
                return [
                    trace
                    for part, places in columns_taken(step)
                    for trace in _trace_as_far_as_possible(
                        steps_of(part), [traces[place] for place in places]
                    )
                ]
            traces = trace_features(step, traces)
    return traces


def _has_obstacle(step: Any, traces: list[Trace]) -> bool:
    try:
        trace_features(step, traces)
    except ValueError:
        return True
    return False


def _note_later_booster(
    model: ImportedModel, booster: Any, columns: list[ColumnFacts], cells: TableCells
) -> None:
    """Note the categories of a booster that follows a user's own step, by its features' names."""
    if library_of(booster) == "lightgbm":
        features = lightgbm.header_of(lightgbm_text(booster))["feature_names"].split(" ")
    elif library_of(booster) == "xgboost":
        features = booster.get_booster().feature_names or []
    else:
        return
    by_name = {_plain_name(column.name): column for column in columns if column.name}
    # A ColumnTransformer puts the name of its part and two underscores before a column's.
    facts = [by_name.get(_plain_name(feature.rpartition("__")[2])) for feature in features]
    names = [column.name if column else None for column in facts]
    try:
        by_feature = booster_categories(model.name, booster, names, cells)
    except InputError:
        if library_of(booster) == "xgboost":
            raise
        return  # LightGBM refuses a frame with too few categories, so a wrong reading shows.
    for feature, known in by_feature.items():
        column = facts[feature]
        assert column is not None
        column.later_coded = known
        column.later_known += known


def _named_categories(part: Any) -> Iterator[tuple[str, list[Any]]]:
    """Yield a column's name and its categories, for each encoder at any depth of a model."""
    if isinstance(part, list | tuple):
        for item in part:
            yield from _named_categories(item)
    elif library_of(part) == "sklearn":
        attributes = getattr(part, "__dict__", {})
        if "categories_" in attributes and "feature_names_in_" in attributes:
            lists = [categories.tolist() for categories in part.categories_]
            yield from zip(part.feature_names_in_, lists, strict=True)
        yield from _named_categories(list(attributes.values()))
