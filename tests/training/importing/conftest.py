import pytest

from tests.samples import customers, houses
from tests.training.importing.light import in_this_process
from votary.training.importing import pipeline


@pytest.fixture(scope="session")
def frames():
    """Customers to fit on, to validate on and to predict, as pandas reads them."""
    return [
        customers(rows, seed)
        .to_pandas()
        .assign(doors=lambda f: f["months"] % 4, vip=lambda f: f["months"] > 50)
        for seed, rows in enumerate((600, 200, 60))
    ]


@pytest.fixture(scope="session")
def house_frames():
    return [houses(rows, seed).to_pandas() for seed, rows in enumerate((400, 25, 60))]


@pytest.fixture
def in_process():
    with in_this_process():
        yield


@pytest.fixture
def no_references(monkeypatch):
    """Fit none of the quick models that show whether a member saw the validation rows."""
    monkeypatch.setattr(pipeline, "check_rows_are_new", lambda job, imported: [])
