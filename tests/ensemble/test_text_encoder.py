"""The compiled terms and their weights, against plain Python and scikit-learn."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.samples import reviews
from votary.ensemble.encoders.terms import terms_of
from votary.ensemble.encoders.text import TfIdf
from votary.training.encoding.text import _learn_vocabulary


def plain_words(text):
    words = re.findall("[a-z0-9é]+", text.lower())
    return [*words, *pairwise(words)]


def plain_runs(text):
    padded = [f" {chunk} " for chunk in text.lower().split()]
    return [one[at : at + n] for one in padded for n in (3, 4) for at in range(len(one) - n + 1)]


@given(st.text("abAé1 ,!", max_size=30).map(lambda text: " ".join(text.split())))
def test_terms_are_words_pairs_and_runs_of_characters(text):
    terms = terms_of(text)
    for hashes, expected in (
        (terms[terms % 2 == 0], plain_words),
        (terms[terms % 2 == 1], plain_runs),
    ):
        assert sorted(Counter(hashes).values()) == sorted(Counter(expected(text)).values())


@pytest.mark.parametrize(
    ("one", "other"), [("Straße", "STRASSE"), ("caf\u00e9", "cafe\u0301"), ("\uff21\uff22", "ab")]
)
def test_spellings_of_one_word_have_the_same_terms(one, other):
    assert terms_of(one).tolist() == terms_of(other).tolist()


def test_a_chinese_character_is_a_word():
    assert set(terms_of("好")[terms_of("好") % 2 == 0]) < set(terms_of("很好用"))


def test_weights_are_scikit_learns():
    texts = reviews(40)["review"].to_list()
    tf_idf = TfIdf(0, [], *_learn_vocabulary([terms_of(text) for text in texts], 10_000))
    expected = [
        TfidfVectorizer(analyzer=analyzer, min_df=2, sublinear_tf=True).fit_transform(texts)
        for analyzer in (lambda text: list(map(str, plain_words(text))), plain_runs)
    ]
    for row, text in enumerate(texts):
        theirs = np.concatenate([matrix[row].data for matrix in expected])
        ours = tf_idf.weigh_texts([text]).weights.weights
        np.testing.assert_allclose(np.sort(ours), np.sort(theirs))


def plain_weights(tf_idf, text):
    terms, counts = np.unique_counts(terms_of(text))
    known = np.isin(terms, tf_idf.vocabulary)
    terms, places = terms[known], tf_idf.vocabulary.searchsorted(terms[known])
    weights, row = (1 + np.log(counts[known])) * tf_idf.idf[places], np.zeros(len(tf_idf))
    row[places] = weights / np.sqrt(np.bincount(terms & 1, weights**2))[terms & 1]
    return row


@given(st.lists(st.text("ab é好,", max_size=400) | st.just("ab ab"), min_size=1, max_size=9))
def test_a_batch_is_weighed_as_each_text_alone_would_be(texts):
    tf_idf = TfIdf(0, [], *_learn_vocabulary([terms_of(text) for text in texts[1:] * 2], 900))
    rows = tf_idf.weigh_texts(texts).weights
    expected = np.array([plain_weights(tf_idf, text) for text in texts])
    np.testing.assert_allclose(rows.to_scipy().toarray(), expected, rtol=1e-12)
    matrix = np.random.default_rng(0).normal(size=(2 * len(tf_idf), 3))
    twice = np.hstack([expected, expected])
    np.testing.assert_allclose(rows.beside(rows).dot(matrix), twice @ matrix, atol=1e-12)
