"""The real client, over a socket."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.processes import running_server

pytestmark = pytest.mark.slow

both_modes = pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])


@pytest.fixture(scope="module")
def triton_client(models):
    with (
        running_server(models, env={"VOTARY_API_KEYS": "secret"}) as server,
        triton.InferenceServerClient(server.url.removeprefix("http://")) as client,
    ):
        yield client


def key(text="secret"):
    return {"Authorization": f"Bearer {text}"}  # A new dict each time: the client adds to it.


def tensor(name, array, binary):
    described = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return described.set_data_from_numpy(array, binary_data=binary)


def test_probes_and_metadata(triton_client):
    assert triton_client.is_server_live()
    assert triton_client.is_server_ready()
    assert triton_client.is_model_ready("churn", "1", headers=key())
    assert not triton_client.is_model_ready("churn", "2", headers=key())
    assert "binary_tensor_data" in triton_client.get_server_metadata(headers=key())["extensions"]
    metadata = triton_client.get_model_metadata("churn", headers=key())
    assert metadata["versions"] == ["1"]
    assert metadata["inputs"][:2] == [
        {"name": "months", "datatype": "FP64", "shape": [-1]},
        {"name": "plan", "datatype": "BYTES", "shape": [-1]},
    ]
    assert metadata["outputs"] == [
        {"name": "predict", "datatype": "BYTES", "shape": [-1]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 2]},
    ]


@both_modes
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_a_tensor_for_each_column(triton_client, table, native, binary, shape):
    filled = table.fill_null("")  # The client cannot send None as text.
    inputs = [
        tensor(column.name, column.to_numpy().reshape(shape), binary)
        for column in reversed(filled.get_columns())
    ]
    result = triton_client.infer(
        "churn", inputs, "1", request_id="r1", parameters={"combiner": "stacking"}, headers=key()
    )
    expected = native(combiner="stacking")
    assert result.as_numpy("predict").tolist() == expected["predictions"]
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"])
    answer = result.get_response()
    assert (answer["id"], answer["model_name"], answer["model_version"]) == ("r1", "churn", "1")
    assert answer["parameters"] == {"combiner": "stacking"}


@both_modes
def test_one_tensor_of_mixed_rows(triton_client, table, native, binary):
    rows = table.fill_null("").fill_null(np.nan).to_numpy().astype(str).astype(object)
    outputs = [triton.InferRequestedOutput("predict_proba", binary_data=binary)]
    result = triton_client.infer(
        "churn", [tensor("x", rows, binary)], outputs=outputs, headers=key()
    )
    np.testing.assert_allclose(result.as_numpy("predict_proba"), native()["probabilities"])
    assert result.as_numpy("predict") is None


@pytest.mark.parametrize(
    ("dtype", "binary", "compression"),
    [
        *((dtype, True, None) for dtype in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u8")),
        ("f4", False, None),
        ("f8", True, "gzip"),
        ("f8", False, "deflate"),
    ],
)
def test_one_tensor_of_numbers(triton_client, client, dtype, binary, compression):
    rows = np.random.default_rng(0).uniform(0, 2, (1500, 2)).astype(dtype)
    inputs = [tensor("x", rows, binary)]
    result = triton_client.infer(
        "moons", inputs, request_compression_algorithm=compression, headers=key()
    )
    expected = client.post("/predict", json={"instances": rows.tolist()}).json()
    assert result.as_numpy("predict").dtype == np.int64
    assert result.as_numpy("predict").tolist() == expected["predictions"]
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"])


@pytest.mark.parametrize(
    ("model", "secret", "status", "reason"),
    [
        ("moons", "wrong", "401", "API key"),
        ("absent", "secret", "404", "Choose from 'churn'"),
        ("churn", "secret", "422", r"shape \[rows, 4\]"),
    ],
)
def test_the_client_can_read_errors(triton_client, model, secret, status, reason):
    with pytest.raises(InferenceServerException, match=reason) as caught:
        triton_client.infer(model, [tensor("x", np.zeros((1, 2)), True)], headers=key(secret))
    assert caught.value.status() == status
