"""Decision templates (Kuncheva et al., 2001): the class whose usual opinions are most alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from votary.ensemble.combiners.base import (
    FittedCombiner,
    Method,
    Parameters,
    Pooling,
    Validation,
    all_members,
    shares,
)
from votary.support.arrays import Floats, Integers, require_indices, require_shape


@dataclass(frozen=True, eq=False)
class DecisionTemplates(Pooling):
    """1 less the mean squared difference from each class's template, rescaled to sum to 1.

    A template is the members' mean opinion on a class's validation rows. A class with no such row
    has no template, and scores 0.
    """

    classes: Integers  # (templates,)
    templates: Floats  # (templates, members * outputs)

    @property
    def work(self) -> int:
        return self.templates.size

    def pool(self, opinions: Floats) -> Floats:
        rows, members, outputs = opinions.shape
        cells = members * outputs
        points = opinions.reshape(rows, cells)
        squared_lengths = np.vecdot(points, points)[:, None]
        distances = squared_lengths - 2 * points @ self.templates.T + self._squared_lengths
        scores = np.zeros((rows, outputs))
        scores[:, self.classes] = np.maximum(1 - distances / cells, 0)
        return shares(scores)

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.templates, self.templates))


def _learn(validation: Validation) -> Parameters:
    classes = np.unique(validation.targets)
    templates = []
    for label in classes:
        class_rows = validation[validation.targets == label]
        templates.append(class_rows.mean(class_rows.opinions))
    return {"classes": classes, "templates": np.array(templates)}


def _build(parameters: Parameters, validation: Validation) -> FittedCombiner:
    classes = parameters["classes"]
    templates = parameters["templates"]
    require_indices(classes, validation.outputs)
    require_shape(templates, len(classes), validation.members, validation.outputs)
    flat_templates = templates.reshape(-1, validation.members * validation.outputs)
    return FittedCombiner(all_members(validation), DecisionTemplates(classes, flat_templates))


DECISION_TEMPLATES = Method(_build, _learn, monotone=False)
