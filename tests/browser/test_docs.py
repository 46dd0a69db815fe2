"""`/docs`, in a browser that has no internet."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.browser.serving import serving
from tests.ledger import day, open_ledger
from tests.samples import customers
from votary.store import Store

pytestmark = pytest.mark.slow

LONG_REPORT = "<!doctype html>" + "<p>a</p>" * 30_000


class Operation:
    """One route's part of the page, opened and ready to be tried."""

    def __init__(self, page, path):
        self.page = page
        self.block = page.locator(f'.opblock:has([data-path="{path}"])')
        self.toggle()
        self.block.locator(".try-out__btn").dispatch_event("click")
        expect(self.block.locator(".execute")).to_be_attached()
        self.example = self.block.locator(".opblock-section-request-body .examples-select select")
        self.media_type = self.block.locator(".body-param-content-type select")
        self.body = self.block.locator("textarea")

    def toggle(self):
        # A real click waits for the page to stop moving, which costs more than all the rest.
        self.block.locator(".opblock-summary-control").dispatch_event("click")

    def parameter(self, name):
        return self.block.locator(f'[data-param-name="{name}"] :is(select, input)')

    def execute(self):
        button = self.block.locator(".execute")
        expect(button).to_be_enabled()
        with self.page.expect_response(lambda sent: sent.request.resource_type == "fetch") as sent:
            button.dispatch_event("click")
        assert sent.value.status == 200, f"{sent.value.url}: {sent.value.text()}"
        return sent.value

    def execute_every_example(self):
        """Return the names of the examples that were chosen, with their media types."""
        tried = []
        for media_type in choices(self.media_type):
            self.media_type.select_option(media_type)
            for name in choices(self.example) or [None]:
                if name:
                    self.example.select_option(name)
                sent = self.execute().request
                assert sent.headers["content-type"] == media_type
                tried.append((media_type, name))
        if not tried:
            self.execute()
        return tried


def choices(select):
    return select.locator("option").evaluate_all("options => options.map(({ value }) => value)")


def without_answers(document):
    """Swagger UI parses the whole document to open each route, and most of it describes answers."""
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"] = {"200": {"description": "OK"}}
    paths = json.dumps(document["paths"])
    schemas = document["components"]["schemas"]
    used = {name: schema for name, schema in schemas.items() if f'/{name}"' in paths}
    return document | {"components": {"schemas": used}}


def takes_input(document, path):
    """A route with neither parameters nor a body has no example."""
    [operation] = document["paths"][path].values()
    return bool(operation.get("parameters") or operation.get("requestBody"))


def stored(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def test_every_example_works_and_stores_nothing(page, own_models, sqlite):
    shutil.rmtree(own_models / "moons")
    with open_ledger(sqlite) as ledger:
        ledger.serve(Store(own_models).load("churn"), customers(1), ["known"], day(0))
    before = stored(sqlite)
    page.route("**/report", lambda route: route.fulfill(body=LONG_REPORT, content_type="text/html"))

    page.set_viewport_size({"width": 800, "height": 200})  # There is less to paint.
    tried = {}
    with serving(own_models, "/behind/a/proxy", database=sqlite) as url:
        document = without_answers(page.request.get(f"{url}openapi.json").json())
        page.route("**/openapi.json", lambda route: route.fulfill(json=document))
        page.goto(f"{url}docs")
        for path in filter(partial(takes_input, document), document["paths"]):
            operation = Operation(page, path)
            if "{id}" in path:  # No example can know the id of a record.
                operation.parameter("id").fill("known")
                operation.parameter("id").blur()  # Swagger UI would otherwise wait for more.
            tried[path] = operation.execute_every_example()
            check = CHECKS.get(path)
            if check:
                check(operation)
            operation.toggle()

    types = ("application/json", "text/csv")
    by_model = [(media_type, name) for media_type in types for name in ("churn", "houses")]
    assert tried["/predict"] == tried["/explain"] == tried["/feedback"] == by_model
    assert [name for _, name in tried["/combine"]] == ["classes", "values"]
    assert stored(sqlite) == before  # A server that stops has written all that was waiting.


def check_predict(operation):
    expect(operation.block).to_contain_text("For regression (houses): mean, median")
    operation.parameter("combiner").select_option("median")
    assert operation.execute().json()["combiner"] == "median"
    operation.parameter("model").select_option("churn")  # Which has no such combiner.
    assert operation.execute().json()["classes"] == ["no", "yes"]


def check_feedback(operation):
    assert operation.execute().json() == {"accepted": 0, "checked": 1}


def check_combine(operation):
    operation.parameter("combiner").select_option("soft_vote")
    assert operation.execute().json()["predictions"] == ["yes"]
    operation.parameter("combiner").select_option("mean")
    assert operation.execute().json()["predictions"] == [13.5]


def check_report(operation):
    with operation.page.expect_download() as saved:
        operation.block.get_by_text("Download file").click()
    assert saved.value.path().read_text() == LONG_REPORT


CHECKS = {
    "/predict": check_predict,
    "/feedback": check_feedback,
    "/combine": check_combine,
    "/models/{name}/report": check_report,
}


def test_trying_out_one_model_with_a_key(page, models, tmp_path):
    shutil.copytree(models / "churn", tmp_path / "churn")
    with serving(tmp_path, api_keys="sesame") as url:
        page.goto(f"{url}docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").first.fill("sesame")
        with page.expect_response("**/openapi.json"):
            page.keyboard.press("Enter")
        page.locator(".close-modal").click()
        predict = Operation(page, "/predict")
        assert predict.execute().json()["model"] == "churn"
        [row] = json.loads(predict.body.input_value())["instances"]
        assert list(row) == ["months", "plan", "spend", "region"]
