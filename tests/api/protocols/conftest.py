import pytest

from tests.samples import customers


@pytest.fixture(scope="session")
def table():
    """Rows for `churn`, with gaps among both the numbers and the categories."""
    table = customers(60).drop("churn")
    assert table["spend"].has_nulls()
    assert table["region"].has_nulls()
    return table


@pytest.fixture(scope="session")
def native(client, table):
    """What /predict says of those rows."""

    def ask(**query):
        rows = {"instances": table.to_dicts()}
        answer = client.post("/predict", params={"model": "churn"} | query, json=rows).json()
        assert set(answer["predictions"]) == {"no", "yes"}
        return answer

    return ask
