"""The Monitor tab."""

import httpx2
import polars as pl
import pytest
from playwright.sync_api import expect

import votary
from tests.browser.serving import serving
from tests.database_fixtures import send
from tests.ledger import day, open_ledger
from tests.samples import customers
from votary.store import Store

pytestmark = pytest.mark.slow


def test_without_a_database_it_says_how_to_get_one(page, models):
    with serving(models, model="churn") as url:
        page.goto(url)
        page.get_by_role("tab", name="Monitor").click()
        expect(page.get_by_text("votary serve --database")).to_be_visible()


def test_the_page_records_nothing_itself_and_shows_what_others_send(page, models, sqlite):
    with (
        serving(models, model="moons", database=sqlite) as url,
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        page.goto(url)
        expect(page.locator("#reasons table")).to_be_visible()
        expect(page.locator("#legend .chip").first).to_be_visible()
        page.get_by_role("tab", name="Monitor").click()
        expect(page.get_by_text("No records in this time")).to_be_visible()

        send(http, customers(150, seed=2).with_columns(plan=pl.lit("<b>gold")), model="churn")
        page.get_by_label("Records of").select_option("churn")
        expect(page.locator("#monitor-summary")).to_contain_text("150 records, 150 outcomes")
        expect(page.locator("#monitor-summary .verdict")).to_contain_text("Alarm")
        expect(page.locator("#monitor-drift")).to_contain_text("<b>gold")
        expect(page.locator("#monitor-loss .point")).to_have_count(1)
        expect(page.locator("#monitor-loss .period .estimate")).to_have_count(1)
        page.get_by_label("Group by").select_option("region")
        expect(page.locator("#monitor-groups")).to_contain_text("Flag rate")
        expect(page.locator("#monitor-groups tbody tr")).to_have_count(3)
        page.locator("#monitor-scores").get_by_role("rowheader", name="knn").click()
        expect(page.locator("#monitor-loss-title")).to_have_text("Log loss of knn, version 1")

        def judge_by_auc(route):
            route.fulfill(json=route.fetch().json() | {"judged_by": "auc"})

        page.route("**/monitor?*", judge_by_auc)
        page.reload()
        expect(page.locator("#monitor-loss-title")).to_have_text("AUC of knn, version 1")
        expect(page.get_by_text("Higher is better")).to_be_visible()


def test_scores_run_on_across_a_version_with_other_columns(page, own_models, sqlite):
    def renamed(table):
        return table.rename({"spend": "bill"})

    second = votary.train(renamed(customers()), "churn", members="linear", jobs=1)
    second.save("churn", own_models, promote=True)
    store = Store(own_models)
    with (
        open_ledger(sqlite) as ledger,
        serving(own_models, model="churn", database=sqlite) as url,
    ):
        table = customers(100, seed=1)
        ledger.serve(store.load("churn", 1), table, range(100), day(1))
        ledger.label(range(100), table["churn"], day(1))
        page.goto(f"{url}?tab=monitor")
        summary, drift = page.locator("#monitor-summary"), page.locator("#monitor-drift")
        expect(summary).to_contain_text("No verdict: version 2 of churn cannot read 100 of 100")
        expect(drift).to_contain_text("drift is unknown")
        expect(page.locator("#monitor-loss .point")).to_have_count(1)
        expect(page.locator("#monitor-served")).to_contain_text("Log loss")

        table = renamed(customers(100, seed=2))
        ledger.serve(store.load("churn", 2), table, range(100, 200), day(2))
        ledger.label([100], table["churn"][:1], day(2))
        page.click("#monitor-refresh")
        expect(summary).to_contain_text("200 records, 101 outcomes")
        expect(page.locator("#monitor-loss .point")).to_have_count(2)
        expect(page.locator("#monitor-loss .period .promotion")).to_have_text(["v2"])
        expect(drift).to_contain_text("No drift: months, plan, bill, region.")
        expect(page.locator("#monitor-scores-title")).to_have_text("Version 2, replayed on 1 row")
        replayed = page.locator("#monitor-scores tbody td:nth-of-type(3)").all_inner_texts()
        assert replayed
        assert not any("±" in score for score in replayed)  # One outcome shows no spread.

        page.get_by_label("Replay through").select_option("1")
        expect(page.locator("#monitor-scores-title")).to_contain_text("Version 1, replayed on 100")
        expect(drift).to_contain_text("No drift: months, plan, spend, region.")
        expect(page.locator("#monitor-scores .legend .chip")).to_have_count(2)


def test_a_canary_races_on_the_monitor_and_leaves_the_form_alone(page, own_models, sqlite):
    challenger = votary.load("churn", own_models).save("churn", own_models, promote=False)
    votary.rollout("churn", challenger, share=1, models=own_models)
    with (
        serving(own_models, model="churn", database=sqlite) as url,
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        send(http, customers(100, seed=2), model="churn")
        page.goto(url)
        expect(page.locator("#reasons table")).to_be_visible()
        page.get_by_role("tab", name="Monitor").click()
        race = page.locator("#monitor-race")
        expect(race.locator(".verdict")).to_contain_text("Undecided. Version 2 of churn")
        expect(race).to_contain_text("It answered 100 as a canary.")
        expect(race.get_by_role("rowheader", name="Gain in log loss")).to_be_visible()
