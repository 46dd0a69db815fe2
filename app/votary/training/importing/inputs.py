"""Which of a table's columns an imported model takes, and as what."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn.compose import ColumnTransformer

from votary.errors import InputError, Remedy, listed, quoted
from votary.schema.spelling import Vocabulary, as_text
from votary.tables import Table
from votary.training.exporters import find_obstacle
from votary.training.importing.models import ImportedModel, LostNames, is_booster, steps_of
from votary.training.importing.tracing import Trace, columns_taken, trace_features


@dataclass(frozen=True)
class Inputs:
    """How a model takes a table. `columns` and `categories` go by the model's own columns."""

    model: ImportedModel
    columns: list[str | None]  # The table's names, with None for a column that the model drops.
    categories: list[list[Any]]  # The categories that the model knows, where it records them.
    coded: set[int]  # The columns that a booster takes as pandas categories.
    traces: list[Trace] | str  # The last step's features, or the reason why they cannot be traced.
    notes: list[str]

    @property
    def is_traced(self) -> bool:
        """Whether every step, the last included, is of a kind that can be compiled."""
        if isinstance(self.traces, str):
            return False
        last_step = steps_of(self.model.estimator)[-1]
        return is_booster(last_step) or find_obstacle(last_step) is None


def find_inputs(model: ImportedModel, table: Table, candidates: Sequence[str]) -> Inputs:
    """Match a model to a table. `candidates` are the columns, less the target and those ignored."""
    columns = _match_columns(model, candidates)
    notes = []
    if model.columns is None:
        notes.append(
            f"Member {model.name!r} has no names for its columns, so it takes {listed(columns)}, "
            "in that order."
        )
    by_name = _encoders_categories(model.estimator)
    model_names = model.columns or [""] * len(columns)
    categories = [by_name.get(name, []) for name in model_names]

    traces = [Trace(place) for place in range(len(columns))]
    try:
        for step in steps_of(model.estimator)[:-1]:
            traces = trace_features(step, traces)
    except ValueError as error:
        return Inputs(model, columns, categories, coded=set(), traces=str(error), notes=notes)

    coded = set()
    feature_columns = [columns[trace.column] for trace in traces]
    for feature, known in _booster_categories(model, table, feature_columns).items():
        column = traces[feature].column
        codes = {category: float(code) for code, category in enumerate(known)}
        traces[feature] = Trace(column, table=codes, categories=tuple(known))
        coded.add(column)
    for trace in traces:
        if trace.categories:
            categories[trace.column] = list(trace.categories)
    return Inputs(model, columns, categories, coded, traces, notes)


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
    # LightGBM writes a space in a name as an underscore.
    with_underscores = Vocabulary([name.replace(" ", "_") for name in candidates])
    columns: list[str | None] = [None] * len(model.columns)
    for place in _used_places(model.estimator, len(model.columns)):
        name = model.columns[place]
        match = as_written.find(name)
        if match is None:
            match = with_underscores.find(name)
        if match is None:
            raise InputError(
                f"Member {model.name!r} needs the column {quoted(name)}, which the table lacks, "
                f"or which is ignored. It has {listed(candidates)}."
            )
        columns[place] = candidates[match]
    return columns


def _used_places(estimator: Any, column_count: int) -> list[int]:
    """Return the places of the model's columns that its first step does not drop."""
    first_step = steps_of(estimator)[0]
    if not isinstance(first_step, ColumnTransformer):
        return list(range(column_count))
    used = set()
    for _, places in columns_taken(first_step):
        used.update(places)
    return sorted(used)


def _encoders_categories(estimator: Any) -> dict[str, list[Any]]:
    """Return the categories that a model's encoders know, even if other steps cannot be traced."""
    by_name = {}
    for transformer in _column_transformers(estimator):
        for part, places in columns_taken(transformer):
            for trace in _trace_as_far_as_possible(part, places):
                if trace.categories:
                    name = transformer.feature_names_in_[trace.column]
                    by_name[name] = list(trace.categories)
    return by_name


def _column_transformers(part: Any) -> Iterator[ColumnTransformer]:
    """Yield those that were fitted on a frame, however deep in calibrators, votes and stacks."""
    if isinstance(part, ColumnTransformer):
        if hasattr(part, "feature_names_in_"):
            yield part
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _column_transformers(item)
    elif type(part).__module__.startswith("sklearn"):
        for attribute in getattr(part, "__dict__", {}).values():
            yield from _column_transformers(attribute)


def _trace_as_far_as_possible(part: Any, places: list[int]) -> list[Trace]:
    traces = [Trace(place) for place in places]
    with suppress(ValueError):
        for step in steps_of(part):
            traces = trace_features(step, traces)
    return traces


def _booster_categories(
    model: ImportedModel, table: Table, feature_columns: list[str | None]
) -> dict[int, list[Any]]:
    """Return a booster's categories by feature. `feature_columns` names each feature's column."""
    by_feature: dict[int, list[Any]] = {}
    for feature, known in model.categories.items():
        if isinstance(known, LostNames):
            by_feature[feature] = _recover_names(model, known, table, feature_columns[feature])
        else:
            by_feature[feature] = known

    # Each unplaced list goes to the later feature whose cells overlap the list most.
    for known in model.unplaced_categories:
        words = {as_text(category) for category in known}
        overlaps = {}
        for feature in range(max(by_feature, default=-1) + 1, len(feature_columns)):
            cells = _distinct_cells(table, feature_columns[feature])
            overlaps[feature] = len(words & cells) / len(words | cells)
        if not any(overlaps.values()):
            raise InputError(f"No column holds the categories {listed(known)} of {model.name!r}.")
        best_feature = max(overlaps, key=lambda feature: overlaps[feature])
        by_feature[best_feature] = known
    return by_feature


def _recover_names(
    model: ImportedModel, lost: LostNames, table: Table, column: str | None
) -> list[str]:
    """Take lost names from the table. pandas numbers categories in sorted order."""
    names = sorted(_distinct_cells(table, column))
    if len(names) != lost.size or not "".join(names).encode().startswith(lost.start):
        raise InputError(
            f"Member {model.name!r} has not kept the names of the {lost.size} categories of "
            f"{quoted(column)}. They must have been in sorted order, and the table must have "
            "exactly those."
        )
    return names


def _distinct_cells(table: Table, column: str | None) -> set[str]:
    cells = table.frame[column or ""].drop_nulls().unique()
    return {as_text(cell) for cell in cells}
