"""Shapley values: each player's mean effect on a game's worth, over every order of joining."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

from votary.support.arrays import Booleans, Floats


@dataclass(frozen=True)
class Game:
    """Both methods take the two ends as given, so their values always sum to `full - empty`."""

    players: int
    empty: float  # The worth of no one,
    full: float  # of everyone,
    worth: Callable[[Booleans], Floats]  # and of other coalitions, given as (coalitions, players).


def exact(game: Game) -> Floats:
    """From all 2 ** players coalitions."""
    coalitions, weights = _all_coalitions(game.players)
    between = game.worth(coalitions[1:-1]) if game.players > 1 else np.empty(0)
    worths = np.concatenate([[game.empty], between, [game.full]])
    return np.asarray((worths - game.empty) @ weights)


def sampled(game: Game, pairs: int, random: np.random.Generator) -> Floats:
    """From random orders, each also walked backwards (Mitchell et al., 2022).

    One such pair is already exact if players interact only two at a time.
    """
    players = game.players
    forwards = random.random((pairs, players)).argsort(axis=1)
    places = np.concatenate([forwards, players - 1 - forwards])  # When each player joins.
    coalitions = places[:, None, :] < np.arange(1, players)[:, None]
    worths = game.worth(coalitions.reshape(-1, players)).reshape(len(places), players - 1)
    steps = np.diff(worths, axis=1, prepend=game.empty, append=game.full)
    return np.asarray(np.take_along_axis(steps, places, axis=1).mean(axis=0))


@cache
def _all_coalitions(players: int) -> tuple[Booleans, Floats]:
    """Every coalition, empty first and full last, and its weight in each player's value."""
    coalitions = (np.arange(2**players)[:, None] >> np.arange(players)) % 2 == 1
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    chances = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    return coalitions, np.where(coalitions, chances[others], -chances[others])
