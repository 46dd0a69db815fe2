"""Finding how an imported classifier turns its probabilities into a class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC, NuSVC

from votary.ensemble.decisions import Threshold
from votary.ensemble.frames import FrameBuilder
from votary.schema import Target, Values
from votary.schema.spelling import as_text
from votary.support.arrays import Floats, Integers
from votary.training.importing.boosters import BOOSTER_LIBRARIES
from votary.training.importing.models import ImportedModel
from votary.training.importing.structure import THRESHOLD_WRAPPERS, library_of, steps_of

_TIE = 1e-6
_SEARCH_ROWS = 64
_SEARCH_ROUNDS = 8


@dataclass(frozen=True)
class OwnDecision:
    """How a model chooses its class. By default, it chooses the most probable."""

    threshold: Threshold | None = None
    is_followed: bool = True  # False if its choice does not follow from its probabilities.

    def relabelled(self, places: Integers, probabilities: Floats) -> "OwnDecision":
        """Return the same rule for classes that have moved to these places."""
        threshold = self.threshold
        if threshold is None and places.tolist() == [1, 0] and np.any(probabilities == 0.5):
            threshold = Threshold(0, 0.5)  # A tie goes to the model's own first class.
        if threshold is None:
            return self
        return replace(self, threshold=replace(threshold, positive=int(places[threshold.positive])))


@dataclass(frozen=True)
class _Choices:
    """A model's probabilities for some rows, and the place of the class that it chose for each."""

    probabilities: Floats
    chosen: Integers

    def keep_to(self, threshold: Threshold | None) -> bool:
        """Return whether a threshold, or else the most probable class, gives the same choices."""
        if threshold is None:
            own = np.take_along_axis(self.probabilities, self.chosen[:, None], axis=1)
            return bool(np.all(own >= self.probabilities.max(axis=1, keepdims=True) - _TIE))
        is_above = self.probabilities[:, threshold.positive] >= threshold.probability
        return bool(np.all(is_above == (self.chosen == threshold.positive)))


def find_decision(
    model: ImportedModel, frames: FrameBuilder, values: Values, target: Target
) -> OwnDecision:
    """Return the rule that gives the model's own `predict`, by the model's own order of classes."""
    if model.method != "predict_proba" or not hasattr(model.estimator, "predict"):
        return OwnDecision()
    choices = _ask(model, frames, values, target)
    if choices is None:
        return OwnDecision()
    stated = _stated_threshold(model.estimator)
    if stated is not None and choices.keep_to(stated):
        return OwnDecision(stated)
    takes_likeliest = choices.keep_to(None)
    if choices.probabilities.shape[1] == 2 and (_may_hide_one(model) or not takes_likeliest):
        found = _search(model, frames, values, target, choices)
        if found is not None:
            return OwnDecision(None if found.probability == 0.5 else found)
    return OwnDecision(is_followed=takes_likeliest)


def _may_hide_one(model: ImportedModel) -> bool:
    """Return whether a model may have a threshold that none of the table's rows shows."""
    last = steps_of(model.estimator, keep_thresholds=True)[-1]
    is_own_code = library_of(last) not in ("sklearn", *BOOSTER_LIBRARIES)
    return is_own_code or isinstance(last, (*THRESHOLD_WRAPPERS, SVC, NuSVC))


def _ask(
    model: ImportedModel, frames: FrameBuilder, values: Values, target: Target
) -> _Choices | None:
    """Return the model's choices, or None if its `predict` does not give its classes."""
    parts = frames.parts(values)
    try:
        probabilities = parts.gather(model.call)
        labels = parts.gather(lambda rows: np.ravel(model.estimator.predict(rows))).tolist()
    except Exception:  # The user's code can fail in any way.
        return None
    codes = list(range(probabilities.shape[1]))
    for classes in (model.classes or (), codes, target.classes):
        places = {as_text(label): place for place, label in enumerate(classes)}
        places |= {"true": 1, "false": 0} if classes is codes else {}
        if len(classes) == len(codes) and all(as_text(label) in places for label in set(labels)):
            return _Choices(probabilities, np.array([places[as_text(label)] for label in labels]))
    return None


def _stated_threshold(estimator: Any) -> Threshold | None:
    """Return the threshold of probability that a wrapper or CatBoost holds."""
    last = steps_of(estimator, keep_thresholds=True)[-1]
    if library_of(last) == "catboost" and len(last.classes_) == 2:
        probability = float(last.get_probability_threshold())
        return None if probability == 0.5 else Threshold(1, float(np.nextafter(probability, 1)))
    if type(last) not in THRESHOLD_WRAPPERS:
        return None
    if type(last) is FixedThresholdClassifier:
        label = last.pos_label
        cut = last.threshold
    else:
        label = last._curve_scorer._get_pos_label()
        cut = last.best_threshold_
    classes = last.classes_.tolist()
    positive = classes.index(label) if label in classes else 1
    if cut == "auto":
        return Threshold(positive, 0.5)
    if last.response_method == "decision_function":  # That is mostly the log of the odds.
        return Threshold(positive, float(0.5 + 0.5 * np.tanh(cut / 2)))
    return Threshold(positive, float(cut))


def _search(
    model: ImportedModel, frames: FrameBuilder, values: Values, target: Target, choices: _Choices
) -> Threshold | None:
    """Find the threshold that a model's own code applies, on rows ever closer to either side."""
    is_number = np.array(
        [_is_plain_number(frames, place) for place in range(values.numbers.shape[1])]
    )
    random = np.random.default_rng(0)
    for _ in range(_SEARCH_ROUNDS):
        nearest = _nearest_pair(choices)
        if nearest is None:
            return None
        below, above = values.numbers[list(nearest)]
        shares = np.linspace(0, 1, _SEARCH_ROWS)[:, None]
        mixed = np.where(random.random((_SEARCH_ROWS, len(below))) < shares, above, below)
        between = below + shares * (above - below)
        mixed = np.where(is_number & ~np.isnan(between), between, mixed)
        mixed[[0, -1]] = below, above
        closer_values = Values(mixed, values.texts)
        closer = _ask(model, frames, closer_values, target)
        if closer is None or _nearest_pair(closer) is None:
            break  # Within its own rounding, a model may keep to no threshold.
        values = closer_values
        choices = closer
    nearest = _nearest_pair(choices)
    assert nearest is not None
    low, high = choices.probabilities[list(nearest), 1].tolist()
    if low - _TIE <= 0.5 <= high + _TIE:
        return Threshold(1, 0.5)
    # People choose round numbers, so the roundest that fits is the likeliest.
    fitting = (round((low + high) / 2, digits) for digits in range(1, 17))
    roundest = next((cut for cut in fitting if low <= cut <= high), high)
    return Threshold(1, max(roundest, float(np.nextafter(low, 1))))


def _nearest_pair(choices: _Choices) -> tuple[int, int] | None:
    """Return the rows just below and above the threshold, or None if no threshold parts them."""
    second = choices.probabilities[:, 1]
    is_second = choices.chosen == 1
    if is_second.all() or not is_second.any():
        return None
    below = int(np.where(is_second, -1, second).argmax())
    above = int(np.where(is_second, second, 2).argmin())
    return (below, above) if second[below] < second[above] else None


def _is_plain_number(frames: FrameBuilder, place: int) -> bool:
    """Return whether the model takes any number between two of a column's values."""
    return any(column.place == place and column.dtype == "float64" for column in frames.columns)
