"""The report, opened from a file as its reader would."""

import re

import pytest
from playwright.sync_api import expect

import votary
from tests.report.odd_names import CHINESE, DAY, MATHS, SCRIPT, TARGET, odd_table
from votary.ensemble.combiners import candidates_for
from votary.report.page import render_report
from votary.store import Store

pytestmark = pytest.mark.slow

A4_TEXT_WIDTH = 688  # In pixels, within the page's margins.


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    votary.train(odd_table(), TARGET, members="tree,linear", jobs=1).save("odd", folder)
    return Store(folder).load("odd")


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "odd.html"
    path.write_text(render_report(model), encoding="utf-8")
    return path


def test_it_opens_with_the_verdict_and_needs_no_other_file(page, model, file):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(file.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]
    expect(page.locator("h2")).to_have_text(
        [
            *("Verdict", "What it relies on", "Leaderboard", "Weights", "Where members agree"),
            *("Mistakes and calibration", "How it decides", "Columns by information gain"),
            *("How the file was read", "Members"),
        ]
    )
    expect(page.locator(".verdict li")).to_have_text(model.record["verdict"])
    expect(page.locator("#importance tbody tr")).to_have_count(len(model.record["importance"]))
    expect(page.locator(".scores tbody tr")).to_have_count(len(model.record["leaderboard"]))
    expect(page.locator("#decisions .panel > svg")).to_have_count(
        len(candidates_for("classification")) + 3 + 3  # Each column, and each pair.
    )


def test_names_stay_text(page, file):
    page.goto(file.as_uri())
    expect(page.locator("script, img")).to_have_count(0)
    expect(page.locator(".lead b")).to_have_text(TARGET)
    expect(page.locator(".confusion tbody th")).to_have_text([MATHS, SCRIPT, CHINESE])
    in_pictures = page.locator("svg text").all_text_contents()
    assert {"<script>", MATHS, DAY} <= set(in_pictures)
    assert "\u202e" not in page.content()


def test_it_fits_a_phone_and_a_sheet_of_paper(page, file):
    page.goto(file.as_uri())
    for media, width in (("screen", 360), ("print", A4_TEXT_WIDTH)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 7
