"""Describing a table by the few figures that a roster's settings depend on."""

import numpy as np

from votary.ensemble.preprocessing import Operation
from votary.objectives import objective_of
from votary.training.data import TrainingData
from votary.training.encoding.features import learn_preprocessor
from votary.training.encoding.folds import open_ended_in, texts_in
from votary.training.encoding.text import TOPICS
from votary.training.roster.specs import TableShape

_TINY_SPREAD = 1e-2
_SHAPE_ROWS = 200_000  # Enough to count a table's features.


def shape_of(data: TrainingData) -> TableShape:
    """Return the shape of the training table."""
    job = data.job.of_rates()
    schema = job.schema
    target = schema.target
    texts = len(texts_in(schema))
    open_ended = len(open_ended_in(schema))

    step = len(data.training) // _SHAPE_ROWS + 1
    sample = data.training.values[::step].numbers
    operations = learn_preprocessor(schema, sample, "raw").features["operation"]
    # A text adds its topics, a score and a length. Many categories add a mean and a count.
    features = len(operations) + (TOPICS + 2) * texts + 2 * open_ended
    characters = sum(len(text) for text in job.values.texts.values())
    targets = job.targets[: len(data.training)]
    return TableShape(
        target.task,
        len(data.training),
        features,
        len(target.classes),
        indicators=int(np.sum(operations == Operation.IS_CATEGORY)),
        characters=characters / len(job.values),
        has_text=texts > 0,
        has_many_categories=open_ended > 0,
        skewed=job.is_skewed,
        positive=job.lowest_target > 0,
        tiny_target=not target.classes and targets.std() < _TINY_SPREAD,
        nonzero_share=float(np.mean(targets != 0)),
        weighted=job.weights is not None,
        constrained=schema.is_constrained,
        objective=objective_of(target),
        is_fast=job.is_fast,
    )
