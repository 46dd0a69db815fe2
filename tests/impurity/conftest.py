import pytest
from fastapi.testclient import TestClient

from votary.api.app import create_app
from votary.service.settings import Settings

DELIVERIES = """\
order_id,carrier,km,weather,late
101,bike,2,dry,no
102,bike,4,rain,no
103,bike,5,dry,no
104,bike,9,dry,yes
105,bike,14,rain,yes
106,van,3,rain,no
107,van,12,dry,no
108,van,16,rain,no
109,van,21,dry,no
110,post,1,rain,yes
111,post,8,dry,yes
112,post,18,rain,yes
"""


@pytest.fixture
def deliveries(tmp_path):
    """The table of the manual's worked example."""
    path = tmp_path / "deliveries.csv"
    path.write_text(DELIVERIES)
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def client(models):
    with TestClient(create_app(Settings(models=models, max_rows=2000))) as client:
        yield client
