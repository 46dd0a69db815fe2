"""The first tab with an analyst's models, on small screens, and with a server that fails."""

import re
import shutil
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

import polars as pl
import pytest
from playwright.sync_api import expect

import votary
from tests.browser.driving import cells, curl_arguments, field, headline, replay, settle
from tests.browser.serving import serving
from tests.processes import wait_until
from tests.samples import customers, houses

pytestmark = pytest.mark.slow

OLD_MODEL = Path(__file__).parents[1] / "compatibility" / "format-1" / "decisions"
LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 320, "height": 640}
# The words of which a browser has put a part on a second line.
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
        for (const { 0: word, index } of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            if (range.getClientRects().length > 1) broken.push(word);
        }
    }
    return broken;
}"""
SMALL_CONTROLS = """() => Array
    .from(document.querySelectorAll("a, button, input, select, summary, .choice"))
    .filter((control) => control.checkVisibility({ opacityProperty: true }))
    .filter((control) => control.getBoundingClientRect().height < 43.5)
    .map((control) => control.outerHTML)"""


def spelled_table():
    """Numbers and dates as people write them: each column lies well below what a test types."""
    return houses().select(
        rent=pl.format("${}", pl.col("age") * 50),
        share=pl.format("{}%", pl.col("age") % 50),
        rate=(pl.col("area") / 20).round(2),
        built=pl.date(2020, 1, 1) + pl.duration(days=pl.col("age")),
        price="price",
    )


@pytest.fixture(scope="module")
def url(browser, models, tmp_path_factory):
    store = shutil.copytree(models, tmp_path_factory.mktemp("model-tab") / "models")
    shutil.copytree(OLD_MODEL, store / "old")
    options = {"members": "tree,linear", "jobs": 1}
    votary.train(customers(), "churn", cost={"yes": 5}, review=0.2, **options).save("costly", store)
    flats = houses().with_columns(
        rooms=pl.col("age") % 4 + 1,
        floor=pl.col("age") % 3,
        share=(pl.col("age") % 7 - 4).clip(0, 2) / 2,  # From 0 to 1, and typically 0.
        commute=pl.col("age") * timedelta(minutes=1),
    )
    votary.train(flats, "price", metric="mae", increasing=["area"], **options).save("flats", store)
    votary.train(spelled_table(), "price", **options).save("spelled", store)
    with serving(store, model="moons") as url:
        yield url


def slide(page, name, fraction):
    slider = page.locator(".field", has=page.get_by_label(name, exact=True)).locator("[type=range]")
    slider.click(position={"x": fraction * slider.bounding_box()["width"], "y": 8})
    return field(page, name).input_value()


def test_the_address_restores_the_model_its_choices_the_row_and_the_tab(page, url):
    page.goto(f"{url}?model=houses&combiner=median#area=99")
    expect(field(page, "area")).to_have_value("99")
    field(page, "Model").select_option("churn")
    field(page, "months").fill("3")
    field(page, "region").select_option(label="(blank)")
    field(page, "Combiner").select_option("majority_vote")
    field(page, "Reasons for").select_option("no")
    page.get_by_role("tab", name="Monitor").click()
    field(page, "Over").select_option("7d")
    choices = "model=churn&combiner=majority_vote&class=no&tab=monitor&since=7d"
    expect(page).to_have_url(f"{url}?{choices}#months=3&region=")
    before = curl_arguments(page)

    page.reload()
    expect(field(page, "Records of")).to_have_value("churn")
    expect(field(page, "Over")).to_have_value("7d")
    page.get_by_role("tab", name="Try a model").click()
    expect(page.locator("#reasons")).to_contain_text("the probability of no")
    assert curl_arguments(page) == before


def test_what_a_link_asks_for_is_never_replaced_unsaid(page, url):
    page.goto(f"{url}?model=churn&combiner=mean#plan=gold&colour=red")
    expect(field(page, "plan")).to_have_accessible_description(re.compile("'gold' was not seen"))
    assert replay(page)[0]["plan"] == "gold"
    notices = page.locator("#passed-over p")
    expect(notices).to_contain_text(["“red” for “colour”", "“mean” for “combiner”"])

    page.goto(f"{url}?model=nosuch")
    expect(page.get_by_role("heading", name="no model named “nosuch”")).to_be_visible()
    expect(page.locator("#model-view")).to_be_hidden()
    page.click("#monitor-tab")
    expect(page.locator("#monitor-no-model")).to_contain_text("no model named “nosuch”")
    page.click("#models-tab")
    page.get_by_role("button", name="spelled").click()
    expect(field(page, "rent")).to_be_visible()


def test_the_servers_reading_of_a_cell_decides_whether_it_is_in_range(page, url):
    inside = {"rent": "$2,000", "share": "20%", "rate": "7,5", "built": "02/02/2020"}
    outside = {"rent": "$7,000", "share": "60%", "rate": "12,5", "built": "01/01/2026"}
    page.goto(f"{url}?model=spelled#{urlencode(inside)}")
    settle(page)
    marks = page.locator(".field .warning:visible")
    expect(marks).to_have_count(0)
    slider = page.locator("[type=range]").first
    assert float(slider.input_value()) == pytest.approx(2000 / 4450)
    for name, cell in outside.items():
        field(page, name).fill(cell)
    expect(marks).to_contain_text(["Outside the training range"] * 4)


def test_costs_and_review_are_spelled_out_as_the_server_applies_them(page, url):
    page.goto(f"{url}?model=costly")
    answer = page.locator("#answer")
    expect(answer).to_contain_text("Missing yes costs 5. Any other mistake costs 1.")
    expect(answer).to_contain_text("yes once its probability reaches the mark, 16.7%")
    for table in ("#members", "#combiners"):
        expect(page.locator(table)).to_contain_text("Chance of yes")
    band = re.search(r"of yes is above ([\d.]+)% and below ([\d.]+)%", answer.inner_text())
    low, high = (float(end) / 100 for end in band.groups())

    rows = customers(300, seed=1).drop("churn").drop_nulls().to_dicts()
    scored = page.request.post(f"{url}predict?model=costly", data={"instances": rows}).json()
    chances = [yes for _, yes in scored["probabilities"]]
    clear = [i for i, yes in enumerate(chances) if min(abs(yes - low), abs(yes - high)) > 0.001]
    assert [scored["review"][i] for i in clear] == [low < chances[i] < high for i in clear]

    close = next(
        row for row, yes in zip(rows, chances, strict=True) if 1 / 6 < yes < min(high, 0.5)
    )
    safe = rows[chances.index(min(chances))]
    for row, label, route in (close, "yes", "goes to a person"), (safe, "no", "does not go to a"):
        page.goto(f"{url}?model=costly#{urlencode(row)}")
        expect(answer).to_contain_text(route)
        assert headline(page) == cells(page, "#answer")[0][0] == label
        expect(page.locator("#reasons")).to_contain_text("the probability of")

    leaderboard = page.request.get(f"{url}models/costly").json()["leaderboard"]
    [vote] = [score for score in leaderboard if score["name"] == "majority_vote"]
    field(page, "Combiner").select_option("majority_vote")
    about = page.locator("#about")
    expect(about).to_contain_text(f"majority_vote caught {vote['recall']:.1%}")
    expect(about).to_contain_text(f"It sent {vote['reviewed']:.1%} of the rows to review.")
    expect(about).to_contain_text(f"Its mistakes cost {vote['cost']:.3g} a row")

    page.goto(f"{url}?model=old&combiner=borda_count")  # Which is newer than the model.
    expect(answer).to_contain_text(re.compile("(goes|does not go) to a person"))
    expect(answer).not_to_contain_text("NaN")
    expect(about).to_contain_text("borda_count is newer than this version, so it has no score.")


def test_a_laptop_shows_seven_fields_which_keep_to_their_columns(page, url):
    page.set_viewport_size(LAPTOP)
    page.goto(f"{url}?model=flats")
    settle(page)
    for shown in [*page.locator(".field").all(), page.locator(".headline")]:
        expect(shown).to_be_in_viewport(ratio=1)
    assert replay(page)[1]["warnings"] == []  # A duration is sent with its unit.
    assert slide(page, "rooms", 0.4) == "2"
    assert 0 < float(slide(page, "share", 0.4)) < 1
    field(page, "age").fill("330")
    expect(field(page, "age")).to_have_accessible_description(re.compile("Outside the training"))
    expect(page.locator("#answer")).to_contain_text("age: Outside the training range, 0 to 89.")

    expect(field(page, "area")).to_have_accessible_description(re.compile("never lowers price"))
    expect(page.locator("#about")).to_contain_text("chosen by MAE")
    importance = page.request.get(f"{url}models/flats").json()["importance"]
    rises = {column["name"]: column["importance"] for column in importance}
    shown = [[name, f"{rise:,.0f}" if rise else "within noise"] for name, rise in rises.items()]
    assert cells(page, "#about") == shown


def test_a_phone_keeps_words_whole_and_drags_the_boundary(page, url):
    page.set_viewport_size(PHONE)
    page.goto(url)
    settle(page)
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate(SMALL_CONTROLS) == []
    for card in ("#members", "#combiners"):
        expect(page.locator(f"{card} .legend .chip")).to_have_text(["0", "1"])
    expect(page.locator("#reasons .legend .chip")).to_have_text(["Raises it", "Lowers it"])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    page.locator("#boundary").scroll_into_view_if_needed()
    box, session = page.locator("#boundary").bounding_box(), page.context.new_cdp_session(page)
    for kind, along in ("touchStart", 0.1), ("touchMove", 0.5), ("touchMove", 0.9):
        finger = {"x": box["x"] + along * box["width"], "y": box["y"] + along * box["height"]}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#marker")).to_have_attribute("style", re.compile(r"left: (89|90)"))


def test_a_server_that_stops_hangs_or_starts_to_want_a_key(page, url):
    page.clock.install()
    page.goto(f"{url}?model=churn")
    settle(page)
    months, error, held = field(page, "months"), page.locator("#answer-error"), []

    page.route("**/predict?*", lambda route: route.abort())
    months.fill("1")
    expect(error).to_contain_text("The server did not answer.")
    expect(error.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute("**/predict?*")
    expect(page.locator(".headline strong")).to_have_text("yes")  # By itself.

    page.route("**/predict?*", lambda route: held.append(route))
    months.fill("70")
    wait_until(lambda: page.title() and held)  # Playwright handles events only during a call.
    page.clock.fast_forward(10_000)
    expect(error).to_contain_text("within 10 seconds")
    page.unroute("**/predict?*")
    expect(page.locator(".headline strong")).to_have_text("no")

    page.route("**/predict?*", lambda route: route.fulfill(status=401, json={}), times=1)
    months.fill("1")
    expect(field(page, "API key")).to_be_visible()
    expect(months).to_be_focused()
    field(page, "API key").fill("sesame")
    page.keyboard.press("Enter")
    expect(months).to_be_focused()
    assert "X-API-Key: from-the-shell" in curl_arguments(page)
    expect(page.get_by_text("KEY=your-key")).to_be_visible()
    expect(page.get_by_role("link", name="Save its report")).to_be_visible()
