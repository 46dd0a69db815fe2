import json
from dataclasses import asdict
from itertools import count, product

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor
from typer.testing import CliRunner

from tests.impurity.made_up import grown, leaves, table
from votary import impurity
from votary.cli import app
from votary.errors import InputError
from votary.impurity import pruning
from votary.impurity.growing import Grower
from votary.impurity.options import Pruning, SplitOptions, StoppingRules

RPART = {"min_samples_split": 20, "min_samples_leaf": 7, "cp": 0.01}


def pruned(targets, columns, cp=None, prune=None, errors=False, criterion=None, **stopping):
    search, stopping = SplitOptions(criterion=criterion), StoppingRules(**stopping)
    grower = Grower(*table(targets, columns, criterion), search, stopping)
    return pruning.grow_pruned(grower, Pruning(cp=cp, prune=prune, with_errors=errors))


def column(tree, name):
    return [getattr(step, name) for step in tree.pruning]


def splits(tree):
    return sum(bool(node.children) for node, _ in tree.walk())


def wrong(node):
    return node.n - max(node.distribution.values())


def mixed(seed, rows=60):
    """Three classes, a column that splits four ways, and one with gaps."""
    random = np.random.default_rng(seed)
    kinds, sizes = random.integers(0, 4, rows), random.normal(size=rows).round(1)
    targets = np.where(
        random.random(rows) < 0.3, random.integers(0, 3, rows), kinds % 2 + (sizes > 0)
    )
    sizes[random.random(rows) < 0.15] = np.nan
    return targets, {"kind": ["abcd"[kind] for kind in kinds], "size": sizes}


def test_rparts_regression_tree(shared):
    path = shared / "pruning" / "car_mileage.csv"
    tree = impurity.grow_tree(path, "Mileage", task="regression", **RPART)
    assert column(tree, "splits") == [0, 1, 2, 3]
    assert column(tree, "cp") == pytest.approx([0.59534912, 0.13452819, 0.01282843, 0.01], abs=1e-8)
    errors = [1, 0.4046509, 0.2701227, 0.2572943]
    assert column(tree, "relative_error") == pytest.approx(errors, abs=1e-7)
    assert [node.threshold for node, _ in tree.walk() if node.children] == [2567.5, 3087.5, 2747.5]


def test_rparts_classification_tree(shared):
    path = shared / "pruning" / "kyphosis.csv"
    tree = impurity.grow_tree(path, "Kyphosis", criterion="gini", **RPART)
    assert column(tree, "splits") == [0, 1, 4]
    assert column(tree, "cp") == pytest.approx([0.17647059, 0.01960784, 0.01], abs=1e-8)
    assert column(tree, "relative_error") == pytest.approx([1, 0.8235294, 0.7647059], abs=1e-7)
    assert (tree.tree.feature, tree.tree.threshold) == ("Start", 8.5)


def numeric(seed, rows):
    random = np.random.default_rng(seed)
    cells = random.normal(size=(rows, 3)).astype(np.float32).astype(float)
    targets = cells[:, 0] ** 2 + cells[:, 1] + random.normal(size=rows)
    return cells, targets, dict(zip("abc", cells.T, strict=True))


@pytest.mark.parametrize("seed", range(12))
def test_the_path_is_scikit_learns(seed):
    cells, targets, columns = numeric(seed, 80)
    limits = {"max_depth": (None, 3, 5)[seed % 3], "min_samples_split": 2 + 3 * (seed % 4)}
    path = DecisionTreeRegressor(**limits).cost_complexity_pruning_path(cells, targets)
    tree = pruned(targets, columns, cp=0, criterion="variance", **limits)
    assert column(tree, "cp") == pytest.approx(path.ccp_alphas[::-1] / targets.var(), abs=1e-9)
    errors = path.impurities[::-1] / targets.var()
    assert column(tree, "relative_error") == pytest.approx(errors, abs=1e-9)


def test_the_cross_validated_errors_are_scikit_learns_on_the_same_folds():
    cells, targets, columns = numeric(0, 150)
    limits = {"min_samples_split": 30, "max_depth": 3}  # In small nodes, columns tie.
    tree = pruned(targets, columns, cp=0.01, errors=True, criterion="variance", **limits)
    folds, cps = pruning._stratified_folds(targets, 10), np.array(column(tree, "cp"))
    assert len(cps) > 3
    for step, cp in zip(tree.pruning, [2, *np.sqrt(cps[1:] * cps[:-1])], strict=True):
        losses = np.zeros(len(targets))
        for out in (folds == fold for fold in range(10)):
            peer = DecisionTreeRegressor(ccp_alpha=cp * targets[~out].var(), **limits)
            losses[out] = (
                peer.fit(cells[~out], targets[~out]).predict(cells[out]) - targets[out]
            ) ** 2
        assert step.cv_error == pytest.approx(losses.mean() / targets.var())
        assert step.cv_se == pytest.approx(losses.std() / len(losses) ** 0.5 / targets.var())


def every_subtree(node):
    """The errors and leaves of each way to prune a node."""
    below = product(*map(every_subtree, node.children)) if node.children else []
    return {(wrong(node), 1), *(tuple(map(sum, zip(*parts, strict=True))) for parts in below)}


@pytest.mark.parametrize("seed", range(15))
def test_each_cp_gives_the_smallest_of_the_cheapest_subtrees(seed):
    data = mixed(seed)
    root = grown(*data, max_depth=4).tree
    subtrees, steps = every_subtree(root), pruned(*data, cp=0, max_depth=4).pruning
    assert len({step.cp for step in steps}) == len(steps)
    for place, step in enumerate(steps):
        charge = step.cp * wrong(root)
        best = min(subtrees, key=lambda one: (round(one[0] + charge * one[1], 8), one[1]))
        tree = pruned(*data, cp=step.cp, max_depth=4)
        assert (sum(map(wrong, leaves(tree))), len(leaves(tree))) == best
        assert step.relative_error == pytest.approx(best[0] / wrong(root))
        assert splits(tree) == step.splits
        assert column(tree, "cp") == pytest.approx([s.cp for s in steps[: place + 1]])


def test_a_split_that_gains_nothing_stays_for_those_below_it():
    a, b = np.array(list(product([0, 1], repeat=2)) * 20).T
    tree = pruned(a ^ b, {"a": a, "b": b}, prune="cv")
    assert (splits(tree), column(tree, "splits")) == (3, [0, 3])


@pytest.mark.parametrize("seed", range(3))
def test_cross_validation_takes_the_smallest_tree_within_one_error(seed):
    tree = pruned(*mixed(seed, 150), prune="cv")
    best = min(tree.pruning, key=lambda step: step.cv_error)
    within = [step.splits for step in tree.pruning if step.cv_error <= best.cv_error + best.cv_se]
    assert 0 < splits(tree) == min(within) < tree.pruning[-1].splits


@pytest.mark.parametrize("criterion", ["entropy", "variance"])
def test_noise_is_pruned_to_the_root(criterion):
    def tree_of(seed):
        random = np.random.default_rng(seed)
        targets = random.normal(size=80) if criterion == "variance" else random.random(80) < 0.5
        columns = dict(zip("abc", random.normal(size=(3, 80)), strict=True))
        return pruned(targets, columns, prune="cv", criterion=criterion)

    assert sum(not tree_of(seed).tree.children for seed in range(10)) >= 9


@pytest.mark.parametrize(("targets", "cells"), [([1], [1]), ([1, 2], [1, 2]), ([1] * 3, [1, 2, 3])])
def test_the_least_of_tables(targets, cells):
    tree = pruned(targets, {"x": cells}, prune="cv", criterion="variance")
    assert (tree.tree.children, tree.warnings) == ([], [])
    json.dumps(asdict(tree), allow_nan=False)


def test_a_limit_on_growth_shortens_the_table_and_changes_no_line(monkeypatch):
    data = mixed(0, 300)
    whole = pruned(*data, prune="cv")
    monkeypatch.setattr(pruning, "MAX_CV_SPLITS", 12)
    short = pruned(*data, prune="cv")
    assert 1 < len(short.pruning) < len(whole.pruning)
    assert short.pruning[:-1] == whole.pruning[: len(short.pruning) - 1]
    assert "limit of 12 splits" in short.warnings[0]


@pytest.mark.parametrize("options", [{"prune": "cv"}, {"cp": 0, "errors": True}])
def test_the_time_limit_covers_the_folds(monkeypatch, options):
    clock = count()
    monkeypatch.setattr(pruning, "monotonic", lambda: next(clock))
    tree = pruned(*mixed(0, 300), max_seconds=250, **options)
    assert next(clock) < 260
    assert tree.pruning[0].cv_error == 1
    assert tree.pruning[-1].cv_error is None
    assert "cross-validated in 250 seconds" in tree.warnings[0]


@pytest.fixture
def file(tmp_path):
    targets, columns = mixed(1, 120)
    pl.DataFrame(columns | {"y": targets}, nan_to_null=True).write_csv(tmp_path / "mixed.csv")
    return tmp_path / "mixed.csv"


def run(file, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    arguments = ["impurity", str(file), "--target=y", "--tree", *flags]
    return lambda *more: CliRunner().invoke(app, [*arguments, *more], catch_exceptions=False).stdout


def post(client, file, **options):
    query, headers = {"target": "y", **options}, {"content-type": "text/csv"}
    return client.post("/impurity/tree", params=query, content=file.read_bytes(), headers=headers)


@pytest.mark.parametrize(
    "options", [{"cp": 0.02}, {"prune": "cv"}, {"prune": "cv", "cp": 0.005, "min_samples_split": 9}]
)
def test_http_the_command_and_python_agree(client, file, options):
    tree = impurity.grow_tree(file, "y", **options)
    # A note advises an option, which each front end spells in its own way.
    served = post(client, file, **options).text.replace("`task=regression`", "`task='regression'`")
    printed = run(file, **options)("--json").replace("--task regression", "`task='regression'`")
    assert json.loads(served) == json.loads(printed) == asdict(tree)
    assert post(client, file, format="svg", **options).text == tree.svg()
    assert post(client, file, format="text", **options).text == f"{tree.rules}\n"
    assert None not in column(tree, "cv_error")


def test_a_printed_cp_gives_the_tree_of_its_line(file):
    lines = run(file, prune="cv")().split("─\x20\n")[1].strip().splitlines()
    assert len(lines) > 3
    for cp, size, *_ in map(str.split, lines):
        assert splits(impurity.grow_tree(file, "y", cp=float(cp))) == int(size)


@pytest.mark.parametrize(
    ("name", "value"),
    [("cp", -0.1), ("cp", 2), ("cp", float("nan")), ("prune", "yes"), ("min_samples_split", 1)],
)
def test_a_bad_option_is_named(client, file, name, value):
    with pytest.raises(InputError, match=name):
        impurity.grow_tree(file, "y", **{name: value})
    answer = post(client, file, **{name: value})
    assert answer.status_code == 422
    assert name in answer.json()["detail"]
