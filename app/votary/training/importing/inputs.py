"""Which of a table's columns a model takes, and as what."""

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
    """The lists have an item for each of the model's own columns."""

    model: ImportedModel
    columns: list[str | None]  # As the table names them; None for one that the model drops.
    categories: list[list[Any]]  # Those that the model knows, if it says.
    coded: set[int]  # The columns that a booster takes as pandas categories.
    traces: list[Trace] | str  # The features of its last step, or why they cannot be followed.
    notes: list[str]

    @property
    def is_traced(self) -> bool:
        """Whether every step, the last included, is of a kind that can be compiled."""
        last = steps_of(self.model.estimator)[-1]
        return isinstance(self.traces, list) and (is_booster(last) or not find_obstacle(last))


def find_inputs(source: ImportedModel, table: Table, candidates: Sequence[str]) -> Inputs:
    """`candidates` are the table's columns, less the target and those to ignore."""
    columns, notes = _match_columns(source, candidates), []
    if source.columns is None:
        notes.append(
            f"Member {source.name!r} has no names for its columns, so it takes {listed(columns)}, "
            "in that order."
        )
    traces = [Trace(place) for place in range(len(columns))]
    known = {
        name: cells
        for one in _column_transformers(source.estimator)
        for name, cells in _encoded(one)
    }
    categories = [known.get(name, []) for name in source.columns or [""] * len(columns)]
    try:
        for step in steps_of(source.estimator)[:-1]:
            traces = trace_features(step, traces)
    except ValueError as error:
        return Inputs(source, columns, categories, set(), str(error), notes)
    coded = set()
    for place, cells in _booster_categories(
        source, table, [columns[t.column] for t in traces]
    ).items():
        codes = {category: float(code) for code, category in enumerate(cells)}
        traces[place] = Trace(traces[place].column, table=codes, categories=tuple(cells))
        coded.add(traces[place].column)
    for trace in traces:
        categories[trace.column] = list(trace.categories) or categories[trace.column]
    return Inputs(source, columns, categories, coded, traces, notes)


def _column_transformers(part: Any) -> Iterator[ColumnTransformer]:
    """Those that are fitted, however deep in calibrators, votes and stacks they lie."""
    if isinstance(part, ColumnTransformer):
        yield from [part] * hasattr(part, "feature_names_in_")
    elif isinstance(part, list | tuple) or type(part).__module__.startswith("sklearn"):
        for inner in (
            part if isinstance(part, list | tuple) else getattr(part, "__dict__", {}).values()
        ):
            yield from _column_transformers(inner)


def _encoded(transformer: ColumnTransformer) -> Iterator[tuple[str, list[Any]]]:
    """The categories that its encoders know, though other steps may not be traceable."""
    for part, places in columns_taken(transformer):
        traces = [Trace(place) for place in places]
        with suppress(ValueError):
            for step in steps_of(part):
                traces = trace_features(step, traces)
        for trace in traces:
            if trace.categories:
                yield transformer.feature_names_in_[trace.column], list(trace.categories)


def _booster_categories(
    source: ImportedModel, table: Table, features: list[str | None]
) -> dict[int, list[Any]]:
    """By feature. `features` names the column that each comes from."""

    def cells(place: int) -> set[str]:
        return set(map(as_text, table.frame[features[place] or ""].drop_nulls().unique()))

    found: dict[int, list[Any]] = {}
    for place, known in source.categories.items():
        if not isinstance(known, LostNames):
            found[place] = known
            continue
        # pandas numbers categories in sorted order, which settles them if the table has them all.
        found[place] = names = sorted(cells(place))
        if len(names) != known.size or not "".join(names).encode().startswith(known.start):
            raise InputError(
                f"Member {source.name!r} has not kept the names of the {known.size} categories of "
                f"{quoted(features[place])}. They must have been in sorted order, and the table "
                "must have exactly those."
            )
    for known in source.unplaced_categories:
        words, later = set(map(as_text, known)), range(max(found, default=-1) + 1, len(features))
        shares = {place: len(words & cells(place)) / len(words | cells(place)) for place in later}
        if max(shares.values(), default=0) == 0:
            raise InputError(f"No column holds the categories {listed(known)} of {source.name!r}.")
        found[max(shares, key=shares.__getitem__)] = known
    return found


def _match_columns(source: ImportedModel, candidates: Sequence[str]) -> list[str | None]:
    if source.columns is None:
        if source.width and source.width != len(candidates):
            raise InputError(
                f"Member {source.name!r} takes {source.width} columns and has no names for them, "
                f"but the table has {len(candidates)}: {listed(candidates)}.",
                remedy=Remedy("ignore", advice="Leave the others out with {}."),
            )
        return list(candidates)
    first, used = steps_of(source.estimator)[0], set(range(len(source.columns)))
    if isinstance(first, ColumnTransformer):
        used = {place for _, places in columns_taken(first) for place in places}
    # LightGBM writes a space in a name as an underscore.
    spellings = Vocabulary(candidates), Vocabulary([name.replace(" ", "_") for name in candidates])
    columns: list[str | None] = [None] * len(source.columns)
    for place in sorted(used):
        found = [at for one in spellings if (at := one.find(source.columns[place])) is not None]
        if not found:
            raise InputError(
                f"Member {source.name!r} needs the column {quoted(source.columns[place])}, which "
                f"the table lacks, or which is ignored. It has {listed(candidates)}."
            )
        columns[place] = candidates[found[0]]
    return columns
