"""What a time limit gives up. How closely it is kept is a matter for the benchmarks."""

import math
import time
from functools import partial

import pytest

import votary
from tests.samples import customers
from votary.errors import InputError
from votary.options.parsing import parse_train_options
from votary.support.parallel import open_executor
from votary.training.data import read_training_data
from votary.training.early_stopping import fit_in_step
from votary.training.encoding.folds import FoldEncoder
from votary.training.fits import MemberFit
from votary.training.roster.selection import select_members
from votary.training.roster.specs import TableShape
from votary.training.time_limit import plan_within


@pytest.fixture(scope="module")
def data():
    return read_training_data(customers(20_000), parse_train_options({"target": "churn"}))


def test_a_plan_gives_up_folds_before_rows(data):
    shape = TableShape("classification", 20_000, 200, 2)
    ample, tight, hopeless = (plan_within(time.time() + s, data, shape, 8) for s in (600, 22, 2))
    assert ample.cuts == []
    assert tight.cuts == ["validated on 8,000 rows in 2 folds, not 20,000"]
    assert hopeless.cuts[1].startswith("learned from 2,9")
    [fold] = hopeless.data.job.folds
    assert not set(fold.fitted) & set(fold.held_out)


def test_a_booster_with_no_time_left_stops_and_says_so(data):
    shape = TableShape("classification", 20_000, 10, 2)
    job = plan_within(0, data, shape, 1).data.job
    spec = select_members("lightgbm", shape, seed=0, scale=True)["lightgbm"]
    folds = [FoldEncoder(job, fold).features("columns", "raw") for fold in job.all_folds]
    *_, final = fit_in_step(MemberFit(spec, job.schema.target, job.targets, 0), folds, deadline=0)
    assert (final.hurried, final.estimator.n_estimators) == (True, 1)


def test_a_limit_that_has_passed_still_leaves_a_model():
    model = votary.train(customers(), "churn", members="svc,forest", time_limit=0.001, jobs=1)
    assert model.describe()["members"] == ["linear"]
    assert "training dropped 'svc', 'forest'." in model.describe()["warnings"][0]


@pytest.mark.slow
def test_an_ample_limit_changes_nothing():
    options = {"members": "linear,lightgbm", "jobs": 1}
    free, limited = (
        votary.train(customers(), "churn", time_limit=s, **options) for s in (None, 900)
    )
    assert limited.describe()["leaderboard"] == free.describe()["leaderboard"]
    assert limited.describe()["warnings"] == []


@pytest.mark.slow
def test_a_task_that_never_ends_is_stopped():
    with open_executor(1, deadline=time.time() + 2, preload="math") as executor:
        assert list(executor.run([partial(time.sleep, 3600), partial(abs, -1)])) == []


@pytest.mark.parametrize("limit", [0, -1, math.nan, "soon"])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(InputError, match="time_limit"):
        votary.train(customers(), "churn", time_limit=limit)
