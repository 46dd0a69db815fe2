"""What holds for every combiner, whatever the members say."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from votary.ensemble.combiners import COMBINERS, Validation, combiners_for

seeds = st.integers(0, 2**32 - 1)


def opinions_on_classes(seed, members, classes, sharpness, rows=30):
    random = np.random.default_rng(seed)
    scores = sharpness * random.normal(size=(rows, members, classes))
    chances = np.exp(scores - scores.max(axis=2, keepdims=True))
    return Validation(
        chances / chances.sum(axis=2, keepdims=True), random.integers(classes, size=rows)
    )


def opinions_on_values(seed, members, noise, rows=30):
    random = np.random.default_rng(seed)
    targets = random.normal(size=rows)
    opinions = targets[:, None, None] + noise * random.normal(size=(rows, members, 1))
    return Validation(opinions, targets)


@pytest.mark.parametrize("name", combiners_for("classification"))
@given(seeds, st.integers(1, 70), st.integers(2, 6), st.sampled_from([0, 1, 30, 1e4]))
@settings(max_examples=25)
def test_rows_are_probabilities_and_weights_sum_to_one(name, seed, members, classes, sharpness):
    validation = opinions_on_classes(seed, members, classes, sharpness)
    fitted = COMBINERS[name].fit(validation)
    probabilities = fitted.combine(validation.opinions)
    assert np.all((probabilities >= 0) & (probabilities <= 1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-9)
    if fitted.weights is not None:
        assert fitted.weights.min() >= 0
        assert fitted.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", combiners_for("regression"))
@given(seeds, st.integers(1, 8), st.sampled_from([0, 1e-9, 1, 1e30]))
@settings(max_examples=25)
def test_values_are_finite(name, seed, members, noise):
    validation = opinions_on_values(seed, members, noise)
    assert np.isfinite(COMBINERS[name].fit(validation).combine(validation.opinions)).all()


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for name, one in COMBINERS.items() for task in one.tasks]
)
@given(seeds, st.permutations(range(5)))
@settings(max_examples=15)
def test_the_order_of_members_is_irrelevant(task, name, seed, order):
    if task == "regression":
        validation = opinions_on_values(seed, 5, noise=1)
    else:
        validation = opinions_on_classes(seed, 5, 3, sharpness=2)
    shuffled = Validation(validation.opinions[:, order], validation.targets)
    one, other = (COMBINERS[name].fit(v).combine(v.opinions) for v in (validation, shuffled))
    np.testing.assert_allclose(one, other, atol=1e-5)
