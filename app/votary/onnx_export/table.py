"""Every kind of step, with its exporter or the reason why it has none."""

from typing import Any

from votary.ensemble.additive import AdditiveScore
from votary.ensemble.column_map import ColumnMap
from votary.ensemble.combiners import Floor, Scale, poolings
from votary.ensemble.combiners.dynamic_selection import DynamicSelection
from votary.ensemble.combiners.stacking import LinearStack, LogisticStack
from votary.ensemble.combiners.templates import DecisionTemplates
from votary.ensemble.decisions import ClassDecision, QuantileStack, ValueDecision
from votary.ensemble.decisions.calibration import Calibration
from votary.ensemble.decisions.cuts import Threshold, Tilt
from votary.ensemble.encoders.arithmetic import Arithmetic
from votary.ensemble.encoders.lookups import Lookups
from votary.ensemble.encoders.sentences import SentenceView
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.graph import ColumnOrder, Exposure
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.gaussian_process import GaussianProcess
from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.network import Network
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees
from votary.ensemble.preprocessing import Operation, Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.onnx_export import (
    columns,
    combiners,
    dates,
    decisions,
    encoders,
    members,
    names,
    preprocessing,
    trees,
)
from votary.onnx_export.builder import Exporter
from votary.schema import CategoricalColumn, DateColumn, NumericColumn, TextColumn

# An exporter takes its step, and then what the comment above its group says.
EXPORTERS: dict[Any, Exporter] = {
    # A column's cells.
    NumericColumn: columns.numeric,
    CategoricalColumn: columns.categorical,
    DateColumn: dates.date,
    TextColumn: columns.text,
    # The `Rows`.
    ColumnOrder: preprocessing.column_order,
    Arithmetic: encoders.arithmetic,
    Lookups: encoders.lookups,
    AdditiveScore: preprocessing.additive_score,
    TfIdf: names.tf_idf,
    TextProjection: names.text_projection,
    Preprocessor: preprocessing.preprocessor,
    SparsePreprocessor: preprocessing.SparseFeatures,
    ColumnMap: preprocessing.column_map,
    # An operation has no step. It takes its features' inputs, and their records.
    Operation.VALUE: preprocessing.value,
    Operation.IS_CATEGORY: preprocessing.is_category,
    Operation.IS_MISSING: preprocessing.is_missing,
    Operation.MONTH: preprocessing.date_part(dates.month),
    Operation.DAY_OF_MONTH: preprocessing.date_part(dates.day_of_month),
    Operation.WEEKDAY: preprocessing.date_part(dates.weekday),
    Operation.HOUR: preprocessing.date_part(dates.hour),
    # The features, and their number.
    SumOfTrees: trees.sum_of_trees,
    MedianOfTrees: trees.median_of_trees,
    Network: members.network,
    SupportVectorClassifier: members.support_vector_classifier,
    SupportVectorRegressor: members.support_vector_regressor,
    GaussianProcess: members.gaussian_process,
    Neighbours: members.neighbours,
    NaiveBayes: members.naive_bayes,
    Relabelled: members.relabelled,
    Calibrated: members.calibrated,
    # The opinions, and the `Rows`.
    Exposure: combiners.exposure,
    # The opinions, and the numbers of members and outputs.
    poolings.WeightedMean: combiners.weighted_mean,
    poolings.WeightedVote: combiners.weighted_vote,
    poolings.GeometricMean: combiners.geometric_mean,
    poolings.DempsterShafer: combiners.dempster_shafer,
    poolings.MedianValue: combiners.median_value,
    poolings.MedianRule: combiners.median_rule,
    poolings.MinimumRule: combiners.minimum_rule,
    poolings.MaximumRule: combiners.maximum_rule,
    poolings.ProductRule: combiners.product_rule,
    poolings.BordaCount: combiners.borda_count,
    LogisticStack: combiners.logistic_stack,
    LinearStack: combiners.linear_stack,
    DecisionTemplates: combiners.decision_templates,
    DynamicSelection: combiners.dynamic_selection,
    # The outputs.
    Floor: combiners.floor,
    Scale: combiners.scale,
    Calibration: combiners.calibration,
    Threshold: decisions.threshold,
    Tilt: decisions.tilt,
    ClassDecision: decisions.class_decision,
    ValueDecision: decisions.value_decision,
    # The outputs, and the opinions of the quantiles' own members.
    QuantileStack: decisions.quantile_stack,
}

_RUNS_AS_IT_IS = (
    "runs as it is, in its own library, which an ONNX file cannot call. Import only models that "
    "Votary compiles."
)
# Each reason follows the name of the member that has such a step, and ends with a way round it.
REASONS: dict[Any, str] = {
    ExternalModel: _RUNS_AS_IT_IS,
    FrameBuilder: _RUNS_AS_IT_IS,
    SentenceView: (
        "reads texts with a text model, whose tokenizer has no form in ONNX. Train again without "
        "the text model, and without any column of free text."
    ),
}
