"""Each combiner against its formula, written out plainly."""

import itertools
import math
import statistics

import numpy as np
import pytest

from votary.ensemble.combiners import COMBINERS, Validation

MEMBERS = 4


def classification(classes, seed=0, rows=80):
    random = np.random.default_rng(seed)
    targets = random.integers(classes, size=rows)
    skill = np.linspace(0.5, 2, MEMBERS)[:, None]
    scores = np.exp(
        random.normal(size=(rows, MEMBERS, classes)) + skill * np.eye(classes)[targets, None]
    )
    return Validation(scores / scores.sum(axis=2, keepdims=True), targets)


def regression(seed=0, rows=200):
    random = np.random.default_rng(seed)
    targets = random.normal(50, 10, rows)
    noise = random.normal(size=(rows, MEMBERS)) * np.array([2, 3, 4, 30])
    return Validation((targets[:, None] + noise)[:, :, None], targets)


def vote_of(chances):
    return list(chances).index(max(chances))


def normalised(numbers):
    return [number / sum(numbers) for number in numbers]


def accuracies(validation):
    pairs = list(zip(validation.opinions, validation.targets, strict=True))
    return [statistics.mean(int(vote_of(row[t]) == y) for row, y in pairs) for t in range(MEMBERS)]


def inverse_entropies(validation):
    result = []
    for t in range(MEMBERS):
        votes = [vote_of(row[t]) for row in validation.opinions]
        shares = [votes.count(label) / len(votes) for label in set(votes)]
        result.append(1 / -sum(share * math.log2(share) for share in shares))
    return result


def by_votes(row, weights):
    labels = range(len(row[0]))
    return [sum(w for p, w in zip(row, weights, strict=True) if vote_of(p) == c) for c in labels]


def by_mean(row, weights):
    return [sum(w * p[c] for p, w in zip(row, weights, strict=True)) for c in range(len(row[0]))]


def by_product(row, weights):
    return normalised(
        [
            math.prod(max(p[c], 1e-6) ** w for p, w in zip(row, weights, strict=True))
            for c in range(len(row[0]))
        ]
    )


def by_belief(row, _):
    doubts = [math.prod(max(1 - p[c], 1e-6) for p in row) for c in range(len(row[0]))]
    return normalised([(1 - warning) / warning for warning in doubts])


def by_rule(rule):
    return lambda row, _: normalised([rule([p[c] for p in row]) for c in range(len(row[0]))])


def by_ranks(row, _):
    def rank(p, c):
        return sum(other < p[c] for other in p) + (sum(other == p[c] for other in p) - 1) / 2

    return normalised([sum(rank(p, c) for p in row) for c in range(len(row[0]))])


def by_templates(row, validation):
    scores = []
    for c in range(len(row[0])):
        alike = validation.opinions[validation.targets == c]
        scores.append(1 - np.mean((row - alike.mean(axis=0)) ** 2) if len(alike) else 0)
    return normalised(scores)


def by_neighbours(row, validation):
    def distance(pair):
        return sum((a - b) ** 2 for a, b in zip(row.flat, pair[0].flat, strict=True))

    nearest = sorted(zip(validation.opinions, validation.targets, strict=True), key=distance)[:7]
    right = [sum(vote_of(said[t]) == y for said, y in nearest) for t in range(MEMBERS)]
    return normalised(by_votes(row, right if any(right) else equal(validation)))


def loss(validation, pooling, weights):
    pairs = zip(validation.opinions, validation.targets, strict=True)
    if validation.task == "regression":
        return statistics.mean((pooling(row, weights)[0] - y) ** 2 for row, y in pairs)
    return statistics.mean(-math.log(pooling(row, weights)[y]) for row, y in pairs)


def member_losses(validation):
    return [loss(validation, by_mean, alone) for alone in np.eye(MEMBERS)]


def forward_selection(validation):
    steps = [np.zeros(MEMBERS)]
    for _ in range(50):
        options = [steps[-1] + added for added in np.eye(MEMBERS)]
        steps.append(min(options, key=lambda picks: loss(validation, by_mean, normalised(picks))))
    return min(steps[1:], key=lambda picks: loss(validation, by_mean, normalised(picks)))


def equal(_):
    return [1] * MEMBERS


def only_the_best(validation):
    return np.eye(MEMBERS)[np.argmin(member_losses(validation))]


CLASS_FORMULAS = {
    "majority_vote": (equal, by_votes),
    "accuracy_weighting": (accuracies, by_votes),
    "entropy_weighting": (inverse_entropies, by_votes),
    "dempster_shafer": (None, by_belief),
    "soft_vote": (equal, by_mean),
    "cawpe": (lambda validation: [a**4 for a in accuracies(validation)], by_mean),
    "greedy": (forward_selection, by_mean),
    "best_member": (only_the_best, by_mean),
    "product_rule": (None, by_rule(math.prod)),
    "min_rule": (None, by_rule(min)),
    "max_rule": (None, by_rule(max)),
    "median": (None, by_rule(statistics.median)),
    "borda_count": (None, by_ranks),
}
LOCAL_FORMULAS = {"decision_templates": by_templates, "dynamic_selection": by_neighbours}
VALUE_FORMULAS = {
    "mean": (equal, by_mean),
    "median": (None, lambda row, _: [statistics.median(p[0] for p in row)]),
    "inverse_error": (lambda validation: [1 / e for e in member_losses(validation)], by_mean),
    "greedy": (forward_selection, by_mean),
    "best_member": (only_the_best, by_mean),
}


def assert_follows(name, formula, validation, fresh):
    weighting, pooling = formula
    fitted = COMBINERS[name].fit(validation)
    weights = weighting and normalised(weighting(validation))
    assert fitted.weights is None if weights is None else fitted.weights == pytest.approx(weights)
    expected = [pooling(row, weights) for row in fresh.opinions]
    np.testing.assert_allclose(fitted.combine(fresh.opinions), expected, atol=1e-11)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASS_FORMULAS)
def test_classes(name, classes):
    assert_follows(name, CLASS_FORMULAS[name], classification(classes), classification(classes, 1))


@pytest.mark.parametrize("name", VALUE_FORMULAS)
def test_values(name):
    assert_follows(name, VALUE_FORMULAS[name], regression(), regression(1))


def coarse(validation):
    """Opinions in quarters, as small trees give them: full of zeros, ties and repeated rows."""
    counts = np.random.default_rng(0).multinomial(4, validation.opinions)
    return Validation(counts / 4, validation.targets)


@pytest.mark.parametrize("name", LOCAL_FORMULAS)
@pytest.mark.parametrize(
    "validation",
    [
        classification(2),
        classification(5),
        classification(5, rows=3),
        coarse(classification(2, rows=150)),
    ],
    ids=["two classes", "five", "absent classes and too few neighbours", "ties"],
)
def test_rules_that_look_at_validation_rows(name, validation):
    fresh = coarse(classification(validation.outputs, 1, rows=30)).opinions
    expected = [LOCAL_FORMULAS[name](row, validation) for row in fresh]
    np.testing.assert_allclose(COMBINERS[name].fit(validation).combine(fresh), expected, atol=1e-12)


def test_neighbours_are_exact_where_single_precision_cannot_tell_them_apart():
    known, fresh = classification(2), classification(2, 1, rows=30)
    known = Validation(0.5 + 1e-6 * (known.opinions - 0.5), known.targets)
    rows = 0.5 + 1e-6 * (fresh.opinions - 0.5)
    found = COMBINERS["dynamic_selection"].fit(known).combine(rows)
    np.testing.assert_allclose(found, [by_neighbours(row, known) for row in rows])


def test_a_validation_row_is_not_its_own_neighbour_when_calibrating():
    validation, rows = classification(3), np.arange(0, 80, 3)
    expected = [by_neighbours(validation.opinions[i], validation[np.arange(80) != i]) for i in rows]
    found = COMBINERS["dynamic_selection"].fit(validation).leave_one_out(validation, rows)
    np.testing.assert_allclose(found, expected)


def test_dynamic_selection_keeps_5000_rows_from_all_over_the_table():
    kept = COMBINERS["dynamic_selection"].fit(classification(2, rows=12_000)).parameters["rows"]
    assert (len(set(kept)), kept[0], kept[-1]) == (5000, 0, 11_999)


def test_tied_classes_share_their_ranks():
    validation = coarse(classification(5))
    assert_follows("borda_count", CLASS_FORMULAS["borda_count"], validation, validation)


@pytest.mark.parametrize("name", ["product_rule", "min_rule", "median"])
def test_all_zeros_give_equal_shares(name):
    opinions = np.eye(3)[None]
    fitted = COMBINERS[name].fit(Validation(opinions, np.array([0])))
    assert fitted.combine(opinions)[0] == pytest.approx([1 / 3] * 3)


def test_a_product_that_would_underflow_keeps_its_odds():
    opinions = np.array([[[1e-200, 1], [1, 1e-200]] * 3 + [[0.2, 0.8]]])
    fitted = COMBINERS["product_rule"].fit(Validation(opinions, np.array([0])))
    assert fitted.combine(opinions)[0] == pytest.approx([0.2, 0.8])


def test_no_weights_on_a_grid_beat_the_log_pools():
    validation = classification(3)
    fitted = COMBINERS["log_opinion_pool"].fit(validation)
    expected = [by_product(row, fitted.weights) for row in validation.opinions]
    np.testing.assert_allclose(fitted.combine(validation.opinions), expected, atol=1e-12)
    grid = [w for w in itertools.product(range(9), repeat=MEMBERS) if sum(w) == 8]
    best = min(loss(validation, by_product, normalised(weights)) for weights in grid)
    assert loss(validation, by_product, fitted.weights) <= best + 1e-9


def test_stacking_sharpens_timid_members_and_drops_a_misleading_one():
    validation = classification(2, rows=3000)
    opinions = 0.5 + 0.4 * (validation.opinions - 0.5)
    opinions[:, 0] = 1 - opinions[:, 0]
    timid = Validation(opinions, validation.targets)
    fitted = COMBINERS["stacking"].fit(timid)
    chances = fitted.combine(opinions)[np.arange(3000), timid.targets]
    assert fitted.needs == (1, 2, 3)
    assert -np.log(chances).mean() < 0.6 * min(member_losses(timid))


def test_stacking_of_values_removes_a_bias_and_never_weighs_negatively():
    validation = regression(rows=2000)
    opinions = validation.opinions + 100
    opinions[:, 3, 0] = -validation.targets
    fitted = COMBINERS["stacking"].fit(Validation(opinions, validation.targets))
    assert fitted.needs == (0, 1, 2)
    assert np.mean((fitted.combine(opinions)[:, 0] - validation.targets) ** 2) < 2**2


def voting(*votes):
    """Certain members; each argument is one member's votes."""
    return np.eye(2)[np.transpose(votes)]


def test_a_member_that_always_votes_one_class_gets_no_entropy_weight():
    fit, targets = COMBINERS["entropy_weighting"].fit, np.array([0, 1])
    assert fit(Validation(voting([0, 0], [0, 1]), targets)).weights.tolist() == [0, 1]
    assert fit(Validation(voting([0, 0], [1, 1]), targets)).weights.tolist() == [0.5, 0.5]


def test_two_opposed_certainties_leave_the_other_evidence_standing():
    opinions = np.array([[[1.0, 0.0], [0.0, 1.0], [0.2, 0.8]]])
    fitted = COMBINERS["dempster_shafer"].fit(Validation(opinions, np.array([1])))
    assert fitted.combine(opinions)[0] == pytest.approx([0.2, 0.8], abs=1e-5)


def test_a_tied_weighted_vote_goes_to_the_first_class_despite_rounding():
    right = [[0] * count + [1] * (10 - count) for count in (3, 1, 2, 7, 7)]
    fitted = COMBINERS["accuracy_weighting"].fit(Validation(voting(*right), np.zeros(10, int)))
    first, second = fitted.combine(voting([0], [1], [1], [0], [1]))[0]
    assert first == second
