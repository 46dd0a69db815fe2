import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.impurity.made_up import grown, leaves
from votary.errors import InputError
from votary.impurity import node as node_module
from votary.impurity import sweep
from votary.impurity.options import MAX_DEPTH


def rows_in_shared_leaves(node, columns, peer, index, rows):
    """Walk two trees together. They may part only where their splits gain the same."""
    left, right = peer.children_left[index], peer.children_right[index]
    assert node.impurity == pytest.approx(peer.impurity[index], abs=1e-9)
    assert bool(node.children) == (left >= 0)
    if not node.children:
        return len(rows)
    costs = peer.impurity * peer.n_node_samples
    assert node.gain == pytest.approx(
        (costs[index] - costs[left] - costs[right]) / len(rows), abs=1e-9
    )
    ours = columns[node.feature][rows] <= node.threshold
    theirs = list(columns.values())[peer.feature[index]][rows] <= peer.threshold[index]
    if (ours != theirs).all():
        left, right = right, left
    elif (ours != theirs).any():
        return 0
    sides = zip(node.children, (left, right), (rows[ours], rows[~ours]), strict=True)
    return sum(rows_in_shared_leaves(child, columns, peer, at, side) for child, at, side in sides)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("criterion", "stopping"),
    [
        ("gini", {"max_depth": 3, "min_samples_leaf": 10}),
        ("entropy", {"max_depth": 4, "min_samples_leaf": 15}),
        ("variance", {"min_samples_leaf": 5}),
        ("variance", {}),
    ],
)
def test_a_numeric_table_gets_scikit_learns_leaves(criterion, stopping, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(400, 4)).astype(np.float32).astype(float)
    targets = values[:, 0] * values[:, 1] + values[:, 2] + random.normal(size=400)
    if criterion == "variance":
        peer = DecisionTreeRegressor(random_state=0, **stopping)
    else:
        peer = DecisionTreeClassifier(criterion=criterion, random_state=0, **stopping)
        targets = np.digitize(targets, [-0.7, 0.7])
    peer.fit(values, targets)

    columns = dict(zip("abcd", values.T, strict=True))
    tree = grown(targets, columns, criterion=criterion, **stopping)
    assert rows_in_shared_leaves(tree.tree, columns, peer.tree_, 0, np.arange(400)) > 350


@given(
    rows=st.lists(
        st.tuples(
            st.integers(0, 2), st.none() | st.integers(0, 5), st.none() | st.sampled_from("abcd")
        ),
        min_size=3,
        max_size=30,
    ),
    criterion=st.sampled_from(
        ["entropy", "gini", "classification_error", "gain_ratio", "variance"]
    ),
    splits=st.sampled_from(["multiway", "binary"]),
    missing=st.sampled_from(["category", "drop"]),
    least=st.integers(1, 3),
)
def test_every_row_reaches_a_leaf_whatever_the_order(rows, criterion, splits, missing, least):
    def tree_of(rows):
        targets, number, word = zip(*rows, strict=True)
        search = {"criterion": criterion, "splits": splits, "missing": missing}
        return grown(targets, {"n": number, "w": word}, min_samples_leaf=least, **search)

    tree = tree_of(rows)
    assert tree.rules == tree_of(rows[::-1]).rules
    assert tree.tree.n == len(rows)
    for node, _ in tree.walk():
        assert node.n >= least
        if node.children:
            assert sum(child.n for child in node.children) == node.n
            assert node.gain >= 0
            assert node.impurity > 0


def test_rules_use_the_columns_names():
    tree = grown(
        ["no", "no", "yes", "yes", "no", "yes", "yes", "no"],
        {
            "sky": ["rain", "rain", "sun", "sun", "sun", None, None, "rain"],
            "wind": [1, 2, 1, 2, 9, 9, 9, 1],
        },
    )
    assert tree.rules.splitlines() == [
        "sky = rain: y = no (3 rows)",
        "sky = sun",
        "|  wind <= 5.5: y = yes (2 rows)",
        "|  wind > 5.5: y = no (1 row)",
        "sky is missing: y = yes (2 rows)",
    ]
    assert tree.tree.distribution == {"no": 4, "yes": 4}
    assert (tree.tree.condition, tree.tree.feature, tree.tree.impurity) == (None, "sky", 1)


@pytest.mark.parametrize(
    ("cells", "search", "conditions"),
    [
        ([1, 1, 2, None], {}, ["x <= 1.5", "x > 1.5", "x is missing"]),
        ([1, 1, 2, None], {"missing": "drop"}, ["x <= 1.5 or missing", "x > 1.5"]),
        ([1, 1, None, None], {}, ["x is not missing", "x is missing"]),
        (["a", "c, d", "b", "b"], {"splits": "binary"}, ['x in {a, "c, d"}', "x = b"]),
    ],
)
def test_conditions(cells, search, conditions):
    root = grown([0, 0, 1, 1], {"x": cells}, **search).tree
    assert [child.condition for child in root.children] == conditions


def test_a_gap_too_rare_for_a_leaf_does_not_disable_its_column():
    root = grown([0, 0, 1, 1, 1, 0], {"x": [1, 2, 3, 4, 5, None]}, min_samples_leaf=2).tree
    assert [(child.condition, child.n) for child in root.children] == [
        ("x <= 2.5", 2),
        ("x > 2.5 or missing", 4),
    ]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 4),
        ({"max_depth": 0}, 1),
        ({"max_depth": 1}, 2),
        ({"max_depth": 10**30}, 4),
        ({"min_gain": 0.01}, 1),
        ({"min_samples_leaf": 2}, 2),
        ({"min_samples_leaf": 10**30}, 1),
        ({"criterion": "classification_error"}, 1),
    ],
)
def test_stopping_rules_on_exclusive_or(options, count):
    tree = grown([0, 1, 1, 0], {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, **options)
    assert len(leaves(tree)) == count
    assert tree.warnings == []


def test_a_lone_root_is_one_rule():
    assert (
        grown([0, 0, 1], {"x": [1, 2, 3]}, max_depth=0).rules == "always: y = 0 (3 rows, 1 wrong)"
    )


@pytest.mark.parametrize("option", ["max_depth", "min_gain", "min_samples_leaf"])
def test_a_negative_stopping_rule_is_refused(option):
    with pytest.raises(InputError, match=f"{option} must be at least"):
        grown([0, 1], {"x": [0, 1]}, **{option: -1})


def test_a_very_deep_tree_is_cut_short_and_says_so():
    tree = grown(np.arange(300) % 2, {"x": np.arange(300)})
    assert max(depth for _, depth in tree.walk()) == MAX_DEPTH
    assert "limit of 90 levels" in tree.warnings[0]
    assert tree.warnings[0] in tree.svg()


def test_a_very_large_tree_keeps_its_upper_levels_and_says_so(monkeypatch):
    monkeypatch.setattr(node_module, "MAX_NODES", 15)
    tree = grown(np.arange(64), {"x": np.arange(64)}, criterion="variance")
    assert [leaf.n for leaf in leaves(tree)] == [8] * 8
    assert tree.warnings == ["The tree was cut short at depth 3 by the limit of 15 nodes."]


@pytest.mark.parametrize("criterion", ["entropy", "variance"])
def test_every_search_shares_one_compiled_form_of_each_kernel(criterion):
    grown([0, 1, 0, 1], {"n": [1, 2, 3, None], "w": "abca"}, criterion=criterion, splits="binary")
    assert len(sweep.best_cut.signatures) == len(sweep.mean_impurity.signatures) == 1
