"""The words that count most in a text."""

import numpy as np
import pytest

import votary
from tests.database_fixtures import recording
from tests.samples import tickets
from votary.inspection.words import ALTERED_TEXTS, telling_words


def made_up_model(rule, keys, read):
    """Score texts by a rule of which key words they have, and keep the texts in `read`."""

    def score(texts):
        read.extend(texts)
        has_keys = np.array([np.isin(keys, text.split()) for text in texts])
        return rule(has_keys)

    return score


RULES = {
    "sum": lambda has_keys: has_keys @ [4.0, -2.0, 1.0],
    "any": lambda has_keys: has_keys.any(axis=1) * 1.0,  # Deleting one word changes nothing.
}


@pytest.mark.parametrize(
    ("rule", "length", "least_found", "most_false"),
    [("sum", 3, 60, 0), ("sum", 300, 60, 0), ("any", 12, 57, 3), ("any", 100, 45, 3)],
)
def test_the_words_that_count_are_found_and_few_others(rule, length, least_found, most_false):
    random = np.random.default_rng(0)
    words = [f"w{number}" for number in range(length)]
    found = false = 0
    for _ in range(20):
        keys, read = random.choice(words, 3, replace=False), []
        effects = telling_words(" ".join(words), made_up_model(RULES[rule], keys, read))
        found += len(effects.keys() & set(keys))
        false += len(effects.keys() - set(keys))
        assert len(read) <= min(ALTERED_TEXTS, 2**length)
        if rule == "sum":
            assert [effects[key] for key in keys] == pytest.approx([4, -2, 1])
    assert found >= least_found
    assert false <= most_false


def test_answers_that_are_noise_or_constant_seldom_give_a_word():
    random = np.random.default_rng(0)
    # A few words have so few subsets that random answers to them would be real effects.
    text = " ".join(f"w{number}" for number in range(40))
    assert telling_words(text, lambda texts: np.full(len(texts), 0.3)) == {}
    noisy = [telling_words(text, lambda texts: random.random(len(texts))) for _ in range(300)]
    assert sum(map(bool, noisy)) <= 23  # It is 5 %, and two standard errors.


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Bad, bad: don't buy!", ["Bad", "don't", "buy"]),
        ("很差。ok👍", ["很", "差", "ok", "👍"]),
        ("बहुत खराब।", ["बहुत", "खराब"]),
        ("?!", []),
        ("", []),
    ],
)
def test_a_word_goes_wherever_it_occurs_in_any_script(text, words):
    found = telling_words(text, lambda texts: np.array([len(one) for one in texts]))
    assert found == pytest.approx(
        {word: len(word) * text.lower().count(word.lower()) for word in words}
    )


def test_a_model_gives_the_word_that_it_goes_by(odd_models):
    model = votary.load("tickets", odd_models)
    row = {"hours": 20, "opened": "2023-09-01", "team": "desk", "note": "maila is Broken, paya"}
    why = model.explain([row, row | {"note": None}], for_class="yes")
    words = why.words[0]["note"]
    assert next(iter(words)) == "Broken"
    assert set(words) <= {"maila", "is", "Broken", "paya"}  # None comes from training.
    assert words["Broken"] > 0
    assert why.words[1] == {"note": {}}


def test_the_route_gives_words_for_its_first_texts_and_records_none(
    odd_models, sqlite, monkeypatch
):
    monkeypatch.setattr("votary.api.routes.explain.MAX_TEXTS", 2)
    rows = tickets(3, seed=1).drop("urgent")
    with recording(odd_models, sqlite, model="tickets") as http:
        headers = {"content-type": "text/csv"}
        answer = http.post("/explain", content=rows.write_csv(), headers=headers).json()
        record = http.get(f"/models/tickets/predictions/{answer['ids'][0]}").json()
    expected = votary.load("tickets", odd_models).explain(rows[:2]).words
    assert [one.get("words") for one in answer["explanations"]] == [*expected, None]
    assert "contributions" in record
    assert "words" not in record
