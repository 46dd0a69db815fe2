"""`/docs`, in a browser that has no internet."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.serving import serving

pytestmark = pytest.mark.slow


def try_out(page, path):
    """Open an operation, and execute it unedited."""
    operation = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation, execute(page, operation)


def execute(page, operation):
    with page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
        operation.get_by_role("button", name="Execute").click()
    assert sent.value.status == 200, sent.value.text()
    return sent.value


def check_predict(page):
    operation, answer = try_out(page, "/predict")
    assert answer.json()["model"] == "churn"
    [row] = json.loads(operation.locator("textarea").input_value())["instances"]
    assert list(row) == ["months", "plan", "spend", "region"]
    combiner = operation.locator('[data-param-name="combiner"] select')
    expect(combiner).to_contain_text("dempster_shafer")
    return operation


def test_trying_out_several_models_with_no_default(page, models):
    with serving(models, "/behind/a/proxy") as url:
        page.goto(f"{url}docs")
        predict = check_predict(page)
        expect(predict).to_contain_text("For regression (houses): mean, median")
        predict.locator('[data-param-name="model"] select').select_option("houses")
        assert execute(page, predict).json()["model"] == "houses"  # With that model's example.
        assert try_out(page, "/models/{name}/members/{member}/tree")[1].json()["target"] == "churn"
        assert try_out(page, "/impurity/features")[1].json()["target"] == "late"

        report = "<!doctype html>" + "<p>a</p>" * 200_000
        page.route("**/report", lambda route: route.fulfill(body=report, content_type="text/html"))
        with page.expect_download() as saved:
            try_out(page, "/models/{name}/report")[0].get_by_text("Download file").click()
        assert saved.value.path().read_text() == report


def test_trying_out_one_model_with_a_key(page, models, tmp_path):
    shutil.copytree(models / "churn", tmp_path / "churn")
    with serving(tmp_path, api_keys="sesame") as url:
        page.goto(f"{url}docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").first.fill("sesame")
        with page.expect_response("**/openapi.json"):
            page.keyboard.press("Enter")
        page.locator(".close-modal").click()
        check_predict(page)
