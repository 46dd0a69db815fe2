"""Exporters of the steps from a combiner's outputs to the file's outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.decisions import ClassDecision, QuantileStack, ValueDecision
from votary.ensemble.decisions.cuts import Threshold, Tilt
from votary.onnx_export.arithmetic import interpolate, lowest
from votary.onnx_export.builder import Tensor
from votary.schema.spelling import as_text


def file_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Return labels as the file gives them. Those that share no type of tensor become texts."""
    if labels.dtype in (np.bool_, np.int64, np.float64):
        return labels
    return np.array([as_text(label) for label in labels.tolist()], object)


def class_decision(step: ClassDecision, outputs: Tensor) -> dict[str, Tensor]:
    stakes = outputs if step.policy.costs is None else outputs * step.policy.costs
    choices = stakes.argmax(1) if step.cut is None else outputs.builder.add(step.cut, outputs)
    answer = {"prediction": choices.pick(file_labels(step.labels)), "probabilities": outputs}
    if step.review_threshold is not None:
        answer["review"] = stakes.sum(1) - stakes.max(1) > step.review_threshold
    return answer


def value_decision(step: ValueDecision, outputs: Tensor) -> dict[str, Tensor]:
    return {"prediction": outputs.take(0)}


def threshold(cut: Threshold, outputs: Tensor) -> Tensor:
    return (outputs.take(cut.positive) >= cut.probability).where(cut.positive, 1 - cut.positive)


def tilt(cut: Tilt, outputs: Tensor) -> Tensor:
    return ((outputs - cut.offsets) * cut.scales).argmax(1)


def quantile_stack(step: QuantileStack, outputs: Tensor, opinions: Tensor) -> Tensor:
    levels = len(step.slopes)
    quantiles = outputs * step.slopes
    if len(step.coefficients):
        quantiles += opinions.take(0, axis=2) @ step.coefficients
    curves = [np.column_stack([step.knots, bend]) for bend in step.bends]
    quantiles += interpolate(outputs.take([0] * levels), curves)
    if step.ceilings is not None:
        quantiles = quantiles.at_most(outputs * step.ceilings)
    quantiles, _ = lowest(quantiles, levels)
    if step.zero_below is not None:
        quantiles = (quantiles < step.zero_below).where(0, quantiles)
    if step.step:
        quantiles = (quantiles / step.step + 0.5).floor() * step.step
    return lowest(quantiles, levels)[0]
