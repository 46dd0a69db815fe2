"""Keeping from one version to the next what callers rely on, and only chance would change."""

from dataclasses import replace

from votary.evaluation.metrics import is_about_positive
from votary.schema import Schema, Values
from votary.schema.spelling import fold_text
from votary.store import StoredModel


def in_step_with(current: Schema, model: StoredModel) -> StoredModel:
    """Give a new model the current version's order of columns and its positive class, if it can."""
    return _with_positive_of(current, _in_order_of(current, model))


def _in_order_of(current: Schema, model: StoredModel) -> StoredModel:
    """Rows that are sent as lists rely on the order, and a file's order is an accident."""
    own = model.ensemble.schema
    places = {fold_text(column.name): place for place, column in enumerate(own.columns)}
    wanted = [fold_text(column.name) for column in current.columns]
    is_ambiguous = len(places) < len(own.columns)
    if is_ambiguous or sorted(wanted) != sorted(places) or wanted == list(places):
        return model
    order = [places[name] for name in wanted]
    # Only the last columns of a list may be left off, so no column can stay optional.
    columns = [replace(own.columns[place], optional=False) for place in order]
    ensemble = model.ensemble.with_schema(replace(own, columns=tuple(columns)))
    sample = Values(model.sample.numbers.take(order, axis=1), model.sample.texts)
    return replace(model, ensemble=ensemble, sample=sample)


def _with_positive_of(current: Schema, model: StoredModel) -> StoredModel:
    """A threshold is about the positive class, and of two even classes either may be the rarer."""
    own = model.ensemble.schema
    is_chosen = "positive" in model.record["options"]
    is_fitted_for = own.is_constrained or is_about_positive(own.target)
    if is_chosen or is_fitted_for or own.target.classes != current.target.classes:
        return model
    if current.target.positive in (None, own.target.positive):
        return model
    target = replace(own.target, positive=current.target.positive)
    return replace(model, ensemble=model.ensemble.with_schema(replace(own, target=target)))
