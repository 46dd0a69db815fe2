"""The words of a text that count most, found from the answers to random parts of the text.

Deleting one word at a time would find nothing where two words say the same thing, or where the
answer moves in steps, as a vote's and a tree's do. So each altered text keeps a random third of the
words, and the answers are regressed on which were kept, as in LIME (Ribeiro et al., 2016).

This asks the model only for answers, so it serves any member that reads text. Every word that it
gives comes from the text that it was given, and none from training.
"""

import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from votary.support.arrays import Booleans, Floats

MAX_WORDS = 10
ALTERED_TEXTS = 128  # For one text. A member may take milliseconds to read each.
MAX_CHARACTERS = 20_000  # Only so much of a text's start is examined.

_KEPT_SHARE = 0.35  # With a half, several words that say the same are too seldom all gone.
_FALSE_WORDS = 0.05  # The chance that a word of no effect is added at one step of the selection.
_ROUNDING = 1e-9  # A spread under this share of the outputs is the arithmetic's.

# A Chinese or Japanese character, or an emoji, says as much as a word.
_LONE = r"\u2600-\u27bf\u3040-\u9fff\U0001f000-\U0010ffff"
_PUNCTUATION = r"!-/:-@\[-`{-\xbf\u060c\u061b\u061f\u0964\u0965\u2000-\u206f\u3000-\u303f"
_WIDE_PUNCTUATION = r"\ufe0f\uff01-\uff0f\uff1a-\uff20"
# `\w` would break a word at each of the vowel signs of Indic scripts.
_LETTERS = rf"[^\s{_PUNCTUATION}{_WIDE_PUNCTUATION}{_LONE}]+"
_WORD = re.compile(rf"([{_LONE}]|{_LETTERS}(?:['\u2019]{_LETTERS})*)")

# Gives the output for a row when its text is replaced by each of some others.
TextScorer: TypeAlias = Callable[[Sequence[str]], Floats]


class _SplitText:
    """A text from which any of its distinct words can be removed, wherever they occur."""

    def __init__(self, text: str) -> None:
        pieces = _WORD.split(text)  # What lies between words alternates with the words.
        self._pieces = np.array(pieces, dtype=object)
        self._word_of_piece = np.full(len(pieces), -1)
        self.words: list[str] = []  # As each is first spelled.
        indices: dict[str, int] = {}
        for place in range(1, len(pieces), 2):
            index = indices.setdefault(pieces[place].casefold(), len(indices))
            self._word_of_piece[place] = index
            if index == len(self.words):
                self.words.append(pieces[place])

    def keeping(self, is_kept: Booleans) -> str:
        """Return the text with only some of its words, and all its spaces and punctuation."""
        stays = np.append(is_kept, True)  # The last entry serves the pieces that are no word.
        return "".join(self._pieces[stays[self._word_of_piece]])


def telling_words(text: str, score: TextScorer) -> dict[str, float]:
    """Return the words that stand out, largest first, each with what it adds to the output."""
    split = _SplitText(text[:MAX_CHARACTERS])
    if not split.words:
        return {}
    # The seed is fixed, so that a text gets the same words every time and in any batch.
    is_kept = np.random.default_rng(0).random((ALTERED_TEXTS, len(split.words))) < _KEPT_SHARE
    distinct, repeats = np.unique(is_kept, axis=0, return_inverse=True)
    outputs = score([split.keeping(words) for words in distinct])[repeats]

    chosen = _select_forwards(is_kept, outputs)
    _, *effects = np.linalg.lstsq(_design(is_kept, chosen), outputs)[0].tolist()
    words = [split.words[index] for index in chosen]
    return dict(sorted(zip(words, effects, strict=True), key=lambda pair: -abs(pair[1])))


def _select_forwards(is_kept: Booleans, outputs: Floats) -> list[int]:
    """Add the word that best explains what is left of the outputs, while that is beyond chance."""
    texts, words = is_kept.shape
    least_errors = NormalDist().inv_cdf(1 - _FALSE_WORDS / 2 / words)
    chosen: list[int] = []
    while len(chosen) < min(words, MAX_WORDS):
        basis = np.linalg.qr(_design(is_kept, chosen)).Q
        residuals = outputs - basis @ (basis.T @ outputs)
        if np.linalg.norm(residuals) <= _ROUNDING * np.linalg.norm(outputs):
            break
        others = np.delete(np.arange(words), chosen)
        presences = is_kept[:, others] - basis @ (basis.T @ is_kept[:, others])
        sizes = np.linalg.norm(presences, axis=0) * np.linalg.norm(residuals)
        correlations = np.abs(residuals @ presences) / sizes
        if correlations.max() * np.sqrt(texts - basis.shape[1]) < least_errors:
            break
        chosen.append(int(others[correlations.argmax()]))
    return chosen


def _design(is_kept: Booleans, chosen: list[int]) -> Floats:
    """Return a column of ones, and then whether each text has each chosen word."""
    return np.column_stack([np.ones(len(is_kept)), is_kept[:, chosen]])
