"""An empty store of each kind. The bucket is on the S3 server that TEST_S3_ENDPOINT names."""

import os
import secrets

import pytest

ENDPOINT = os.environ.get("TEST_S3_ENDPOINT")

# No test, nor any process that one starts, may use a developer's account or look for credentials.
for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ |= {
    "AWS_ENDPOINT_URL": ENDPOINT or "http://127.0.0.1:1",
    "AWS_ACCESS_KEY_ID": "votary-test",
    "AWS_SECRET_ACCESS_KEY": "votary-test-secret",
}


@pytest.fixture
def bucket():
    """The URL of a prefix of its own. SeaweedFS makes the bucket at the first write."""
    if not ENDPOINT:
        pytest.skip("TEST_S3_ENDPOINT names no S3 server; .ci/run starts one")
    from obstore.store import from_url

    url = f"s3://votary-test/{secrets.token_hex(6)}"
    from_url(url, client_options={"allow_http": True}).put("README", b"A stray file.")
    return url


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "store")


@pytest.fixture(params=["folder", "bucket"])
def location(request):
    return request.getfixturevalue(request.param)
