"""The playground's tab that explores a table."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.browser.serving import serving
from votary.impurity import grow_tree

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("no_models")) as url:
        yield url


@pytest.fixture
def tab(page, url):
    page.goto(url)
    page.get_by_role("tab", name="Explore a table").click()
    return page


def give(tab, text):
    tab.set_input_files("#file", {"name": "t.csv", "mimeType": "text/csv", "buffer": text.encode()})


def control(tab, name):
    return tab.get_by_role("combobox", name=name, exact=True)


def expect_rules(tab, table, target, **options):
    rules = grow_tree(table, target, max_depth=3, **options).rules
    expect(tab.locator("#rules")).to_have_js_property("textContent", rules)


def expect_no_options_in_words(tab):
    assert not re.search(r"--[a-z]|`", tab.inner_text("#table-panel"))


def stores(rows=600):
    """Half of sixteen towns are busy, and so is a large store anywhere."""
    random = np.random.default_rng(0)
    towns, area = random.integers(0, 16, rows), random.normal(size=rows).round(2)
    busy = ((towns % 2 == 0) | (area > 1)) ^ (random.random(rows) < 0.1)
    return pl.DataFrame(
        {
            "town": [f"town {town}" for town in towns],
            "area": area,
            "deck": random.choice(["a", "b", "c", None], rows).tolist(),
            "busy": np.where(busy, "yes", "no"),
        }
    )


def test_a_pruned_tree_comes_first_and_the_measure_follows_the_task(tab):
    give(tab, (table := stores()).write_csv())
    expect_rules(tab, table, "busy", splits="binary", prune="cv")
    expect(tab.locator("#tree-summary")).to_contain_text("3 leaves, as cross-validation suggests")
    expect(tab.locator("#tree-summary")).to_contain_text("split in two")

    tab.get_by_text("Pruning table").click()
    tab.get_by_role("radio", name="suggested").press("ArrowUp")
    expect(tab.locator("#tree-summary")).to_contain_text("Pruned to 2 leaves;")
    tab.get_by_role("radio", name="Not pruned").check()
    expect_rules(tab, table, "busy", splits="binary")

    control(tab, "Split categories").select_option("multiway")
    expect(tab.locator("#tree-summary")).not_to_contain_text("split in two")
    leaves = tab.text_content("#rules").count(" rows")
    expect(tab.locator("#tree-summary")).to_contain_text(f"Pruned to {leaves} leaves")

    control(tab, "Split categories").select_option("binary")
    deck = tab.locator("#ranking tr", has_text="deck")
    deck.get_by_text("against the rest; a branch for missing").click()
    expect(deck).to_contain_text(f"deck is missing: {table['deck'].null_count()} rows")

    control(tab, "Measure").select_option("gini")
    control(tab, "Target").select_option("area")
    expect(tab.locator("#ranking")).to_contain_text("variance of area")
    expect(control(tab, "Measure").locator("option")).to_have_text(["Variance"])
    expect_no_options_in_words(tab)
    control(tab, "Target").select_option("deck")
    expect(tab.locator("#ranking")).to_contain_text("Gini impurity of deck")
    expect(tab.locator("#tree-summary")).to_contain_text("Pruned to the root: ")


def test_each_choice_of_the_readers_has_a_control(tab):
    give(
        tab,
        "day;sum;order_id;stars\n01/02/2021;3,693;1;1\n03/04/2021;4,100;2;5\n05/06/2021;950;3;5\n",
    )
    choices = tab.locator("#file-choices")
    for _ in "dates", "numbers":
        expect(choices.get_by_role("button")).to_have_count(2)
        expect_no_options_in_words(tab)
        choices.get_by_role("button", name=re.compile("The day|decimal point")).click()
    expect(tab.locator("#ranking")).to_contain_text("at 2021-03-03")
    expect(tab.locator("#ranking")).to_contain_text("at 2321.5")
    expect_no_options_in_words(tab)

    tab.get_by_text("How the file is read").click()
    control(tab, "Dates").select_option("The month comes first")
    expect(tab.locator("#ranking")).to_contain_text("at 2021-02-01")
    control(tab, "day").select_option("Leave out")
    expect(tab.locator("#ranking")).to_contain_text("Left out day")
    control(tab, "Task").select_option("regression")
    expect(tab.locator("#ranking")).to_contain_text("variance of stars")

    give(tab, "a:b\n1:x\n2:x\n3:y\n")
    tab.get_by_role("button", name="Set the separator").click()
    expect(control(tab, "Separator")).to_be_focused()
    expect_no_options_in_words(tab)
