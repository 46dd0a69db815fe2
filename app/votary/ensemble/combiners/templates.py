"""Decision templates (Kuncheva et al., 2001): the class whose usual opinions are most alike."""

import numpy as np

from votary.ensemble.combiners.base import FittedCombiner, Method, Parameters, Validation, shares
from votary.support.arrays import Floats, require_indices, require_shape


def _learn(validation: Validation) -> Parameters:
    classes = np.unique(validation.targets)
    by_class = (validation[validation.targets == label] for label in classes)
    means = [rows.mean(rows.opinions) for rows in by_class]
    return {"classes": classes, "templates": np.array(means)}


def _build(parameters: Parameters, validation: Validation) -> FittedCombiner:
    classes, members, outputs = parameters["classes"], validation.members, validation.outputs
    require_indices(classes, outputs)
    require_shape(parameters["templates"], len(classes), members, outputs)
    cells = members * outputs
    templates = parameters["templates"].reshape(-1, cells)
    lengths = np.vecdot(templates, templates)

    def pool(opinions: Floats) -> Floats:
        flat = opinions.reshape(-1, cells)
        distances = np.vecdot(flat, flat)[:, None] - 2 * flat @ templates.T + lengths
        scores = np.zeros((len(opinions), outputs))  # For a class that has no validation row.
        scores[:, classes] = np.maximum(1 - distances / cells, 0)
        return shares(scores)

    return FittedCombiner(tuple(range(members)), pool, work=templates.size)


DECISION_TEMPLATES = Method(_build, _learn, monotone=False)
