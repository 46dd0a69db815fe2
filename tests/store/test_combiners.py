"""Combiners are stored and replayed, and a model gains those that it predates."""

import json
from pathlib import Path

import numpy as np
import pytest

import votary
from votary.ensemble.combiners import Combiner, candidates_for, combiners_for, poolings
from votary.store import Store

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
NEWER = sorted(set(combiners_for("classification")) - set(candidates_for("classification")))


def test_loading_fits_no_combiner(costed, unseen, tmp_path, monkeypatch):
    costed.save("churn", tmp_path)
    monkeypatch.delattr(Combiner, "fit")
    loaded = votary.load("churn", tmp_path).predict(unseen[:50], detail="combiners").combiners
    for name, opinion in costed.predict(unseen[:50], detail="combiners").combiners.items():
        np.testing.assert_array_equal(loaded[name].probabilities, opinion.probabilities)


def test_a_combiner_whose_answers_have_changed_is_refused(models, monkeypatch):
    monkeypatch.setattr(poolings, "PROBABILITY_FLOOR", 0.3)
    with pytest.raises(votary.VotaryError, match="combiner 'log_opinion_pool' no longer gives"):
        votary.load("churn", models)


def test_an_old_model_fits_newer_combiners_only_when_they_are_used():
    stored = Store(FORMAT_1).load("decisions")
    ensemble = stored.ensemble
    described = votary.Model(stored, {}).describe()["combiners"]
    assert list(described) == combiners_for("classification")
    assert not ensemble.combiners.ready.keys() & NEWER
    assert not ensemble.combines_quickly(1, "min_rule", (), ())
    assert ensemble.predict(stored.sample, "min_rule").review.shape == (len(stored.sample),)
    assert ensemble.combines_quickly(1, "min_rule", (), ())


def test_an_old_model_saved_again_keeps_every_answer(tmp_path):
    rows = json.loads((FORMAT_1 / "decisions.json").read_text())["rows"]
    votary.load("decisions", FORMAT_1).save("again", tmp_path)
    old, new = votary.load("decisions", FORMAT_1), votary.load("again", tmp_path)
    for name in combiners_for("classification"):
        before, after = old.predict(rows, name), new.predict(rows, name)
        np.testing.assert_allclose(after.probabilities, before.probabilities, atol=1e-9)
        assert after.review.tolist() == before.review.tolist()
