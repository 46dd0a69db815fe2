"""The qualities fast and best, and the honesty of a score after members were chosen from many."""

import signal

import numpy as np
import pytest

import votary
from tests.samples import customers, houses
from votary.ensemble.combiners import COMBINERS, Validation
from votary.errors import InputError
from votary.objectives import MEDIAN, POISSON
from votary.options.parsing import parse_train_options
from votary.support.stopping import StopRequest, interrupting
from votary.training.data import read_training_data
from votary.training.pipeline import fit_model
from votary.training.roster import portfolio
from votary.training.roster.selection import select_further_members
from votary.training.roster.specs import TableShape
from votary.training.scoring.cross_fitting import ValidationDesign, cross_fit
from votary.training.scoring.shortlist import MAX_MEMBERS, Shortlist

BEST = {"members": "linear,lightgbm", "quality": "best", "jobs": 1}


@pytest.fixture(autouse=True)
def small_portfolio(monkeypatch):
    monkeypatch.setattr(portfolio, "USUAL_SIZE", 3)


def test_fast_fits_fewer_members_on_fewer_folds():
    options = parse_train_options({"target": "churn", "quality": "fast"})
    assert len(read_training_data(customers(), options).job.folds) == 3
    model = votary.train(customers(), "churn", quality="fast")
    assert model.describe()["members"] == ["linear", "stopped_mlp", "lightgbm"]
    unseen = customers(seed=1)
    assert np.mean(model.predict(unseen).predictions == unseen["churn"].to_numpy()) > 0.8


def test_best_keeps_only_members_that_earn_a_weight_and_is_repeatable(tmp_path):
    unseen = houses(seed=1)
    first, second = (votary.train(houses(), "price", test=unseen, **BEST) for _ in range(2))
    description = first.describe()
    kept = len(description["members"])
    assert kept < 5
    assert f"Kept the {kept} of 5 members that earned a weight." in description["notes"]
    assert description["leaderboard"] == second.describe()["leaderboard"]
    first.save("houses", tmp_path)
    loaded = votary.load("houses", tmp_path)
    np.testing.assert_array_equal(*(m.predict(unseen).predictions for m in (first, loaded)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("reports", "members"), [(2, 2), (11, 3)])
def test_a_signal_ends_the_search_but_never_the_roster(number, reports, members, caplog):
    options = parse_train_options(BEST | {"target": "churn"})
    handler = signal.getsignal(number)
    calls = []

    def progress(done, total):
        calls.append(done)
        if len(calls) == reports:
            signal.raise_signal(number)

    data = read_training_data(customers(), options)
    with interrupting():
        notes = fit_model("churn", data, options, progress).stored.record["notes"]
    assert "The search for better members was stopped on request." in notes
    assert any(f"of {members} members" in note for note in notes)
    assert signal.getsignal(number) is handler
    assert "Stopping as soon as the model is whole" in caplog.text


def test_a_host_program_keeps_its_sigterm():
    handler = signal.getsignal(signal.SIGTERM)
    with StopRequest().listening():
        assert signal.getsignal(signal.SIGTERM) is handler


def test_a_second_ctrl_c_ends_everything():
    options = parse_train_options(BEST | {"target": "churn"})
    data = read_training_data(customers(), options)
    with interrupting(), pytest.raises(KeyboardInterrupt):
        fit_model("churn", data, options, lambda done, total: signal.raise_signal(signal.SIGINT))


@pytest.mark.parametrize("members", ["linear,svc", {"lightgbm": {"num_leaves": 3}}])
def test_best_refuses_members_that_it_cannot_vary(members):
    with pytest.raises(InputError, match="tries other settings of Votary's own members"):
        votary.train(customers(), "churn", members=members, quality="best")


@pytest.mark.parametrize(
    "shape",
    [
        TableShape("classification", 5, 1, 2),
        TableShape("classification", 10**7, 20_000, 100),
        TableShape("regression", 6000, 20, 0, skewed=True, positive=True),
        TableShape("regression", 6000, 20, 0, skewed=True, objective=POISSON),
        TableShape("regression", 6000, 20, 0, objective=MEDIAN, constrained=True),
    ],
)
def test_a_longer_portfolio_starts_with_a_shorter_one(shape):
    short, long = (select_further_members("default", shape, n, seed=0, scale=True) for n in (5, 30))
    assert len(long) == 30
    assert repr(short) == repr(dict(list(long.items())[:5]))


def test_choosing_among_many_neither_flatters_the_score_nor_loses_the_good_member():
    stacking = COMBINERS["stacking"].fit
    design = ValidationDesign(np.arange(150) % 5)
    stated, naive, true = [], [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        opinions = random.normal(size=(2150, 80, 1))
        targets = opinions[:, 7, 0] + random.normal(size=2150)
        rows = Validation(opinions, targets)
        validation, unseen = rows[np.arange(150)], rows[np.arange(150, 2150)]
        shortlist = Shortlist.choose(validation, design)
        assert 7 in shortlist.kept
        assert len(shortlist.kept) <= MAX_MEMBERS

        kept = validation.of_members(shortlist.kept)
        answers = stacking(kept).combine(unseen.of_members(shortlist.kept).opinions)
        true.append(np.mean((answers[:, 0] - unseen.targets) ** 2))
        stated.append(np.mean((shortlist.cross_fit(stacking, None).outputs.T - kept.targets) ** 2))
        flattered = cross_fit(stacking, None, kept, design)
        naive.append(np.mean((flattered.outputs.T - kept.targets) ** 2))
    assert 0.98 < np.mean(stated) / np.mean(true) < 1.12
    assert np.mean(naive) / np.mean(true) < 0.85
