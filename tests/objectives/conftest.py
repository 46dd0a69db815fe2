import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient

import votary
from tests.ledger import day, open_ledger
from tests.samples import policies
from votary.api.app import create_app
from votary.service.settings import Settings

QUICK = {"learning_rate": 0.3, "num_leaves": 4}
LEVELS = [0.1, 0.5, 0.9]


def demand(rows, seed=0):
    """Sales that rise with `visits`, and that vary five times as much in a promotion."""
    random = np.random.default_rng(seed)
    visits = random.uniform(10, 100, rows)
    promotion = random.choice(["no", "yes"], rows)
    noise = random.normal(0, np.where(promotion == "yes", 0.5, 0.1))
    return pl.DataFrame({"visits": visits, "promotion": promotion, "sales": visits * np.exp(noise)})


def monitored(model, table, folder):
    """Record a model's answers to a table and their outcomes, and return the monitor's report."""
    stored = model._stored
    ids = range(len(table))
    with open_ledger(str(folder / "records.db"), stored.name) as ledger:
        ledger.serve(stored, table, ids, day(0))
        outcomes = table[stored.ensemble.schema.target.name].cast(pl.Float64)
        ledger.label(ids, outcomes, day(1))
        return ledger.report(stored)


@pytest.fixture(scope="session")
def objective_models(tmp_path_factory):
    """A store with `claims`, which has an exposure, and `sales`, which has quantiles."""
    folder = tmp_path_factory.mktemp("objectives")
    members = {"glm": {}, "lightgbm": QUICK, "tree": {}}
    options = {"exposure": "years", "test": policies(300, seed=2), "jobs": 1}
    votary.train(policies(1500), "claims", members=members, **options).save("claims", folder)
    options = {"quantile": LEVELS[::-1], "test": demand(300, seed=2), "jobs": 1}
    members = {"linear": {}, "lightgbm": QUICK}
    votary.train(demand(2000), "sales", members=members, **options).save("sales", folder)
    return folder


@pytest.fixture(scope="session")
def objective_client(objective_models):
    with TestClient(create_app(Settings(models=objective_models))) as client:
        yield client
