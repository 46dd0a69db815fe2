"""Compiling an imported model's estimator, or each of those in its calibration."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils import get_tags

from votary.ensemble.contracts import ColumnContract
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.errors import quoted
from votary.schema import Values
from votary.support.arrays import require
from votary.training.exporters import (
    calibrators,
    catboost,
    export,
    find_obstacle,
    lightgbm,
    xgboost,
)
from votary.training.exporters.tree_builder import without_routes
from votary.training.importing.boosters import catboost_document, lightgbm_text, xgboost_learner
from votary.training.importing.inputs import Chain, Inputs
from votary.training.importing.structure import library_of, steps_of
from votary.training.importing.tracing import Trace

_MAX_FLOAT32_SLOPE = 1000  # A steeper curve would magnify float32's rounding past the tolerance.


@dataclass(frozen=True)
class CompiledEstimator:
    """A compiled estimator, with its features and how it treats them."""

    member: Member
    traces: list[Trace]
    takes_gaps: bool = True
    zeros_are_gaps: bool = False
    is_float32: bool = False  # Whether the original adds in float32.


def compile_estimator(inputs: Inputs, frames: FrameBuilder, values: Values) -> CompiledEstimator:
    """Compile a model's last step. Raises ValueError, saying what cannot be compiled."""
    for chain in inputs.chains:
        if isinstance(chain.traces, str):
            raise ValueError(chain.traces)
    *transformers, last = steps_of(inputs.model.estimator)
    if type(last) is CalibratedClassifierCV and find_obstacle(last) is not None:
        return _compile_calibration(last, inputs, frames, values)
    chain, *others = inputs.chains
    is_whole = not others and len(chain.steps) == len(transformers) + 1
    require(is_whole, f"its {type(last).__name__} cannot be compiled")
    return _compile_chain(replace(chain, steps=[*transformers, last]), frames, values)


def _compile_calibration(
    wrapper: Any, inputs: Inputs, frames: FrameBuilder, values: Values
) -> CompiledEstimator:
    folds = []
    estimators = [steps_of(fold.estimator)[-1] for fold in wrapper.calibrated_classifiers_]
    on_scores = hasattr(estimators[0], "decision_function")  # scikit-learn prefers these.
    for chain, estimator in zip(inputs.chains, estimators, strict=False):
        require(chain.steps[-1] is estimator, f"its {type(estimator).__name__} cannot be compiled")
        if calibrators.has_direct_scores(estimator):
            member = calibrators.direct_scores(estimator)
            fold = CompiledEstimator(member, list(_traces(chain)), takes_gaps=False)
        else:
            fold = _compile_chain(chain, frames, values)
            if on_scores:
                fold = replace(fold, member=calibrators.scores_of_trees(fold.member, estimator))
        folds.append(fold)

    is_alike = len({fold.zeros_are_gaps for fold in folds}) == 1
    require(is_alike, "only some folds of its calibration take a sparse matrix")
    members = [fold.member for fold in folds]
    widths = [len(fold.traces) for fold in folds]
    calibrated = calibrators.calibrated_member(wrapper, members, widths, on_scores=on_scores)
    is_steep = calibrators.steepest_slope(calibrated) > _MAX_FLOAT32_SLOPE
    require(
        not (is_steep and folds[0].is_float32), "its isotonic curve magnifies float32's rounding"
    )
    traces = [trace for fold in folds for trace in fold.traces]
    return replace(folds[0], member=calibrated, traces=traces)


def _traces(chain: Chain) -> list[Trace]:
    assert not isinstance(chain.traces, str)
    return chain.traces


def _compile_chain(chain: Chain, frames: FrameBuilder, values: Values) -> CompiledEstimator:
    *transformers, estimator = chain.steps
    traces = _traces(chain)
    library = library_of(estimator)
    if library == "lightgbm":
        stops_early = getattr(estimator, "pred_early_stop", False)
        require(not stops_early, "its pred_early_stop=True cannot be compiled")
        return CompiledEstimator(lightgbm.read_model(lightgbm_text(estimator)), traces)
    if library == "xgboost":
        require(np.isnan(estimator.missing), f"its missing={estimator.missing} cannot be compiled")
        member = xgboost.read_model(xgboost_learner(estimator))
        # XGBoost reads the zeros of a sparse matrix as gaps.
        is_sparse = sparse.issparse(_transformed(transformers, frames.transform(values[:1])))
        return CompiledEstimator(member, traces, zeros_are_gaps=is_sparse, is_float32=True)
    if library == "catboost":
        return _compile_catboost(estimator, traces, frames, values)

    obstacle = find_obstacle(estimator)
    require(obstacle is None, f"its {obstacle} cannot be compiled")
    if get_tags(estimator).input_tags.allow_nan:
        return CompiledEstimator(export(estimator), traces)
    return CompiledEstimator(without_routes(export(estimator)), traces, takes_gaps=False)


def _transformed(transformers: list[Any], rows: Any) -> Any:
    for transformer in transformers:
        if hasattr(transformer, "transform"):  # A step may also be None or "passthrough".
            rows = transformer.transform(rows)
    return rows


def _compile_catboost(
    estimator: Any, traces: list[Trace], frames: FrameBuilder, values: Values
) -> CompiledEstimator:
    """Compile CatBoost, which keeps only hashes of categories, if each hash can be named."""
    has_others = estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices()
    require(not has_others, "its features of text or embeddings cannot be compiled")
    cells = {}
    for feature in estimator.get_cat_feature_indices():
        trace = traces[feature]
        is_raw = trace.table is None and not trace.steps and trace.gap != trace.gap
        require(is_raw, "its categories come from another step")
        contract = frames.columns[trace.column]
        assert isinstance(contract, ColumnContract)
        cells[feature] = _catboost_cells(contract, values)

    rows = None
    if cells:
        rows = np.zeros((max(map(len, cells.values())), len(traces)), object)
        for feature, known in cells.items():
            rows[:, feature] = np.resize(np.array(known, object), len(rows))
    document = catboost_document(estimator, rows)
    member = catboost.read_model(document)
    named = document["features_info"].get("cat_features_hash", [])
    hashes = {entry["value"]: entry["hash"] for entry in named}

    traces = list(traces)
    for feature, tested in catboost.one_hot_hashes(document).items():
        places = {signed % 2**32: float(place) for place, signed in enumerate(tested)}
        found = {cell: places.get(hashes[str(cell)], -1.0) for cell in cells[feature]}
        name = frames.columns[traces[feature].column].name
        is_whole = set(places.values()) <= set(found.values())
        require(is_whole, f"it tests categories of {quoted(name)} that the table lacks")
        traces[feature] = Trace(traces[feature].column, gap=-1.0, table=found, other=-1.0)
    return CompiledEstimator(member, traces)


def _catboost_cells(contract: ColumnContract, values: Values) -> list[Any]:
    """Return the categories of a column as CatBoost takes them, which is as text or integers."""
    if contract.source == "labels":
        return [*contract.cells, ""]
    require(contract.source == "numbers", f"its dates in {quoted(contract.name)} are categories")
    numbers = np.unique(values.numbers[:, contract.place])
    return [int(number) for number in numbers if number % 1 == 0]
