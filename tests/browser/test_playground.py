"""The playground. A browser is costly, so each test is a whole journey."""

import re
import shutil
from datetime import date, timedelta
from urllib.parse import parse_qs, urlsplit

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import votary
from tests.browser.driving import cells, curl_arguments, field, headline, replay, settle
from tests.browser.serving import serving
from tests.processes import wait_until
from tests.samples import customers, houses, reviews

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
SHELL = "it's $HOME `id` \"\\"
LABELS = ["</td>", "一"]
BLUE, ORANGE = [0x00, 0x72, 0xB2], [0xE6, 0x9F, 0x00]


def train(table, target, **options):
    return votary.train(table, target, members="tree,linear", jobs=1, **options)


def awkward(rows=120):
    """A date and a category, with text that HTML, a shell or JavaScript might act on."""
    days = np.random.default_rng(0).integers(0, 400, rows)
    return pl.DataFrame(
        {
            SCRIPT: [date(2024, 1, 1) + timedelta(int(day)) for day in days],
            SHELL: np.resize(["<img src=x onerror=alert(1)>", "$a_{$", "北京"], rows),
            "__proto__": np.where(days < 200, *LABELS),
        }
    )


@pytest.fixture(scope="module")
def store(browser, models, tmp_path_factory):
    store = shutil.copytree(models, tmp_path_factory.mktemp("playground") / "models")
    train(awkward(), "__proto__").save("awkward", store)
    return store


@pytest.fixture(scope="module")
def url(store):
    with serving(store, "/behind/a/proxy", model="moons") as url:
        yield url


def click_boundary(page, right, up):
    """Returns the colour that is painted there."""
    settle(page)
    box = page.locator("#surface").bounding_box()
    position = {"x": right * box["width"], "y": (1 - up) * box["height"]}
    page.click("#boundary", position=position)
    read = (
        "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data]"
    )
    return pytest.approx(page.eval_on_selector("#surface", read, [right, 1 - up])[:3], abs=5)


def drop(page, name, content):
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [name, list(content)])
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def test_trying_points_on_the_boundary(page, url):
    response = page.goto(url)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert (click_boundary(page, 0.3, 0.85), headline(page)) == (BLUE, "0")
    assert (click_boundary(page, 0.7, 0.15), headline(page)) == (ORANGE, "1")

    before, _ = replay(page)
    page.keyboard.press("Shift+ArrowUp")
    page.keyboard.press("ArrowLeft")
    page.locator("#combiners tr", has_text="soft_vote").click()
    expect(field(page, "Combiner")).to_have_value("soft_vote")
    settle(page)
    row, answer = replay(page)
    assert (row["x1"] < before["x1"], row["x2"] > before["x2"]) == (True, True)
    assert answer["combiner"] == "soft_vote"
    positive = page.request.get(f"{url}models/moons").json()["positive_class"]
    for group in ("members", "combiners"):
        shown = cells(page, f"#{group}")
        for (name, label, sure, *_), pair in zip(shown, answer[group].items(), strict=True):
            assert (name, [int(label)]) == (pair[0], pair[1]["predictions"])
            share = pair[1]["probabilities"][0][positive]
            assert float(sure.strip("<>%")) == pytest.approx(100 * share, abs=0.1)

    explained = page.request.post(
        f"{url}explain?combiner=soft_vote&class={positive}", data={"instances": [row]}
    )
    moves = explained.json()["explanations"][0]["contributions"]
    signed = {
        name: f"{100 * m:+.1f} pts".replace("-", "\N{MINUS SIGN}") for name, m in moves.items()
    }
    assert dict(cells(page, "#reasons")) == signed

    report = page.get_by_role("link", name="Read its report")
    expect(report).to_have_attribute("href", f"{url}models/moons/report")


def test_filling_in_forms_with_slips_and_slow_answers(page, url):
    page.goto(f"{url}?model=churn")
    settle(page)
    expect(page.locator("#boundary")).to_be_hidden()
    months = field(page, "months")

    months.fill("a dozen")
    expect(months).to_have_accessible_description(re.compile("'a dozen' is not a number"))
    expect(page.locator("#answer-error")).not_to_contain_text("null")
    expect(months).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".headline, #members table, #reasons table")).to_have_count(0)

    months.fill("9007199254740993")
    field(page, "spend").fill("")
    field(page, "region").select_option(label="(blank)")
    expect(months).to_have_accessible_description(re.compile("far outside the training range"))
    row, _ = replay(page)
    assert (row["months"], row["spend"], row["region"]) == (9007199254740993, None, None)

    page.get_by_role("button", name="Reset").click()
    settle(page)
    held = []
    page.route("**/predict?*", lambda route: held.append(route), times=1)
    months.fill("1")
    wait_until(lambda: page.title() and held)  # Playwright handles events only during a call.
    months.fill("70")
    assert headline(page) == "no"
    overtaken = held[0].fetch()
    assert overtaken.json()["predictions"] == ["yes"]
    held[0].fulfill(response=overtaken)
    assert replay(page)[1]["predictions"] == [headline(page)] == ["no"]

    field(page, "Model").select_option("houses")
    expect(page.locator("#answer")).to_contain_text("90% interval")
    _, answer = replay(page)
    assert headline(page) == f"{answer['predictions'][0]:,.0f}"
    expect(page.locator("#answer")).to_contain_text(
        "{:,.0f} to {:,.0f}".format(*answer["intervals"][0])
    )


def test_awkward_names_on_a_dark_phone(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{url}?model=awkward")
    assert (click_boundary(page, 0.9, 0.9), headline(page)) == (ORANGE, LABELS[1])
    assert (click_boundary(page, 0.1, 0.9), headline(page)) == (BLUE, LABELS[0])
    row, answer = replay(page)
    assert row == {SCRIPT: field(page, SCRIPT).input_value(), SHELL: "北京"}
    assert row[SCRIPT].startswith("2024-02-")
    assert answer["warnings"] == []
    assert [name for name, _ in cells(page, "#reasons")] == [SCRIPT, SHELL]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 21)")

    page.route("**/labels", lambda route: route.fulfill(json=[2**53 + 1, 1e300, 7]))
    labels = page.evaluate("import('./static/api.js').then((api) => api.request('labels'))")
    assert labels == ["9007199254740993", pytest.approx(1e300), 7]


def test_exploring_a_table(page, url, tmp_path):
    page.goto(url)
    settle(page)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("tab", name="Explore a table")).to_be_focused()
    (tmp_path / "empty.csv").touch()
    page.set_input_files("#file", tmp_path / "empty.csv")
    expect(page.locator("#file-error")).to_contain_text("empty")

    table = customers().rename({"months": SCRIPT, "plan": "Größe; 北京"})
    drop(page, "customers.csv", table.write_csv(separator=";").encode("utf-16"))
    expect(field(page, "Target").locator("option")).to_have_text(table.columns)
    for target in ("churn", "spend"):
        field(page, "Target").select_option(target)
        expect(page.locator("#ranking")).to_contain_text(f"of {target} is")
        features = votary.impurity.rank_features(table, target).features
        shown = [(name, float(gain)) for name, gain, _ in cells(page, "#ranking")]
        assert shown == [(f.name, pytest.approx(f.gain, abs=0.001, rel=0.001)) for f in features]
        rules = votary.impurity.grow_tree(table, target, prune="cv").rules
        expect(page.locator("#rules")).to_have_text(rules)
        assert page.eval_on_selector("#tree", "i => i.decode().then(() => i.naturalWidth)") > 0


def test_a_guarded_server_whose_store_changes(page, models, tmp_path):
    key = "sésame-芝麻"
    with serving(tmp_path, api_keys=key, max_rows=200) as url:
        assert page.request.post(f"{url}playground/columns", data="a,b").status == 401
        page.goto(url)
        for attempt, complaint in (("wrong", ""), (key, "The server did not accept that key.")):
            expect(field(page, "API key")).to_be_focused()
            expect(page.locator("#key-error")).to_have_text(complaint)
            page.keyboard.type(f"{attempt}\n")
        expect(page.get_by_text("votary train FILE --target COLUMN")).to_be_visible()

        drop(page, "houses.csv", houses(200).write_csv().encode())
        expect(page.locator("#ranking")).to_contain_text("the variance of price")
        page.get_by_role("tab", name="Try a model").click()

        table = customers().select("months", "spend", "churn")
        train(table, "churn").save("churn", tmp_path)
        assert (click_boundary(page, 0.1, 0.9), headline(page)) == (ORANGE, "yes")
        address, *options = curl_arguments(page)
        assert "X-API-Key: from-the-shell" in options
        assert parse_qs(urlsplit(address).query)["model"] == ["churn"]
        assert key not in page.content()
        # Drawing a report is slow, so the metrics, which need the key too, stand in for it.
        page.route("**/churn/report", lambda route: route.continue_(url=f"{url}metrics"))
        with page.expect_download() as report:
            page.get_by_role("link", name="Save its report").click()
        assert "votary_" in report.value.path().read_text(encoding="utf-8")

        train(customers(), "churn", cost={"yes": 50}, review=0.9).save("churn", tmp_path)

        def has_noticed():
            field(page, "months").fill("40")
            settle(page)
            return "now version 2" in page.inner_text("#model-changed")

        wait_until(has_noticed)
        expect(field(page, "plan")).to_be_visible()
        expect(field(page, "months")).to_have_value("40")
        expect(page.locator("#answer")).to_contain_text("goes to a person for review")
        expect(page.locator("#boundary")).to_be_hidden()


def test_an_ambiguous_file_is_settled_with_a_button(page, models):
    with serving(models) as url:
        page.goto(url)
        drop(page, "days.csv", b"day,late\n01/02/2021,yes\n03/04/2021,no\n05/06/2021,no\n")
        expect(page.locator("#file-error")).to_contain_text("the day or the month first")
        page.get_by_role("button", name="The day comes first").click()
        expect(page.locator("#rules")).to_contain_text("day <= 2021-03-03")


def test_typing_a_text_changes_the_answer(page, tmp_path):
    # A tree would lean on words that say nothing, and the page would rightly show them.
    model = votary.train(reviews().drop("shop"), "happy", members="linear", jobs=1)
    model.save("reviews", tmp_path)
    with serving(tmp_path) as url:
        page.goto(url)
        expect(field(page, "review")).to_have_value("")
        praise, blame = "a lovely kettle,\nit works well", "the lamp came broken and it was awful"
        for text, answer in (praise, "yes"), (blame, "no"):
            field(page, "review").fill(text)
            settle(page)
            assert headline(page) == answer
        words = cells(page, "[aria-label='Words in review']")
        assert {word for word, _ in words[:2]} == {"broken", "awful"}
        expect(page.locator("#boundary")).to_be_hidden()
