"""What `votary train` prints."""

import textwrap

import pytest

import votary
from tests.samples import customers, houses
from votary.store import Store


@pytest.fixture
def shown(command):
    def shown(table, *options):
        table.write_csv("t.csv")
        flags = "--target", table.columns[-1], "--members", "linear,tree", "--jobs", "1"
        result = command("train", "t.csv", *flags, "--models", "my store", *options)
        assert result.status == 0
        return result.out, votary.load(
            "t", "my store", version=Store("my store").versions("t")[-1]
        ).describe()

    return shown


def test_the_verdict_comes_first_and_all_fits_one_screen(shown):
    text, described = shown(customers(300), "--cost", "yes=5", "--review", "0.1")
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in text.splitlines()) <= 22
    default = described["default_combiner"]
    own = next(score for score in described["leaderboard"] if score["name"] == default)
    order = [
        f"catches {100 * own['recall']:.1f} % of class 'yes'",
        "Its mistakes cost",
        "rows to review",
        "a baseline that ignores every column",
        f"{default} *",
        "Next: votary serve --model t --models 'my store'",
    ]
    assert sorted(order, key=text.index) == order
    assert "The default combiner is" not in text


def test_an_option_shows_every_line_and_every_column(shown):
    text, described = shown(houses(), "--full", "--no-promote")
    assert "misses 'price' by" in text
    assert all(score["name"] in text for score in described["leaderboard"])
    assert all(sentence in text for sentence in described["verdict"])
    assert "3 categories" in text
    assert text.endswith("Next: votary promote t 1 --models 'my store'\n")


def test_versions_are_listed_by_their_own_metrics(shown, command):
    shown(customers(100))
    _, described = shown(customers(100), "--metric", "f1")
    own = next(s for s in described["leaderboard"] if s["name"] == described["default_combiner"])
    listing = command("models", "--models", "my store").out
    assert listing.index("Log loss") < listing.index(f"F1 {own['f1']:.3f}")
