"""The versions of `churn` in the rollouts' store, and requests for them."""

import votary
from tests.samples import customers

CURRENT = 1
BETTER = 2
NEEDS_AGE = 3
SHUFFLED = 4
OTHER_CLASSES = 5


def train_weak():
    return votary.train(customers(120, seed=9), "churn", members="tree", jobs=1)


def rows_of(table):
    return table.drop("churn").to_dicts()


def ask(http, rows, ids=None, **query):
    body = {"instances": rows} | ({} if ids is None else {"ids": ids})
    return http.post("/predict", params=query, json=body).raise_for_status().json()
