"""A version is a graph of typed steps, which hold only data."""

import copy
import pickle
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest

from votary.ensemble.combiners import COMBINERS, POOLINGS, Floor, Pooling, Validation, one_member
from votary.ensemble.combiners.own_weights import parse_weights
from votary.ensemble.decisions import ClassDecision, ValueDecision
from votary.ensemble.decisions.calibration import Calibration
from votary.ensemble.encoders.base import Encoder
from votary.ensemble.members import Member
from votary.store import Store

STORED = Path(__file__).parents[1] / "compatibility"
VERSIONS = ["format-1/decisions", "format-2/regression", "format-2/text"]


def load(version):
    folder, name = version.split("/")
    return Store(STORED / folder).load(name)


@pytest.fixture(scope="module", params=VERSIONS)
def stored(request):
    return load(request.param)


def holds_only_data(part):
    if is_dataclass(part):
        parts = [getattr(part, field.name) for field in fields(part)]
        return part.__dataclass_params__.frozen and holds_only_data(parts)
    if isinstance(part, list | tuple):
        return all(map(holds_only_data, part))
    return part is None or isinstance(part, np.ndarray | np.generic | str | int | float)


def test_the_table_lists_exactly_the_poolings_that_combiners_use():
    targets = np.array([0, 1, 1])
    validations = {
        "classification": Validation(np.full((3, 2, 2), 0.5), targets),
        "regression": Validation(np.arange(6.0).reshape(3, 2, 1), targets),
    }
    used = {
        type(combiner.fit(validations[task]).pooling)
        for combiner in COMBINERS.values()
        for task in combiner.tasks
    }
    assert used == set(POOLINGS) == set(Pooling.__subclasses__())


def test_every_step_is_frozen_data(stored):
    for name in stored.ensemble.combiners:
        for step in stored.ensemble.graph(name).steps():
            assert holds_only_data(step), step


def test_walking_the_steps_by_type_gives_the_served_answer(stored):
    ensemble, rows = stored.ensemble, stored.sample[:20]
    for name in ensemble.combiners:
        graph = ensemble.graph(name)
        preprocessors = {p.member: p.preprocessor for p in graph.members.pipelines}
        cache, features, opinions, outputs = {}, {}, [], None
        for step in graph.steps():
            match step:
                case Encoder():
                    cache[step] = step.encode(rows, cache)
                case Member():
                    opinions.append(step.predict(features[preprocessors[step]]))
                case Floor() if outputs is None:
                    opinions = list(map(step, opinions))
                case Pooling():
                    outputs = step.pool(np.stack(opinions, axis=1))
                case Floor() | Calibration():
                    outputs = step(outputs)
                case ClassDecision() | ValueDecision():
                    walked = step.decide(outputs, name, None)
                case _:
                    features[step] = getattr(step, "rows", step.transform)(rows, cache)
        served = ensemble.predict(rows, name)
        for field in ("predictions", "probabilities", "review"):
            np.testing.assert_array_equal(getattr(walked, field), getattr(served, field))


def test_a_graph_leaves_out_the_members_that_have_no_weight(stored):
    name, pipeline = list(stored.ensemble.pipelines.items())[-1]
    graph = stored.ensemble.with_weights(parse_weights({name: 1}), None).graph()
    assert [step for step in graph.steps() if isinstance(step, Member)] == [pipeline.member]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_keeps_a_callers_weights_and_threshold(duplicate):
    stored = load("format-1/decisions")
    weights = parse_weights({next(iter(stored.ensemble.pipelines)): 1})
    variant = stored.ensemble.with_weights(weights, None)
    copied = duplicate(variant).predict(stored.sample)
    np.testing.assert_array_equal(copied.probabilities, variant.outputs(stored.sample))

    stored = load("format-2/classic")
    always_positive = duplicate(stored.ensemble.with_threshold(0))
    positive = stored.ensemble.labels[stored.ensemble.schema.target.positive]
    assert set(always_positive.predict(stored.sample).predictions) == {positive}


def test_a_lone_members_combiner_repeats_its_opinions(stored):
    validation = stored.ensemble.validation
    outputs = one_member(1)(validation).combine(validation.opinions)
    np.testing.assert_allclose(outputs, validation.opinions[:, 1], rtol=1e-15)
