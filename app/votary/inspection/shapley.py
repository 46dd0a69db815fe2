"""Shapley values: each player's mean effect on a game's worth, over every order of joining."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

from votary.support.arrays import Booleans, Floats


@dataclass(frozen=True)
class Game:
    """A cooperative game: some players, and the worth of any coalition of them.

    `exact` and `sampled` take the two ends as given, so their values always sum to `full - empty`.
    """

    players: int
    empty: float  # The worth of no players.
    full: float  # The worth of all players.
    worth: Callable[[Booleans], Floats]  # Of other coalitions, given as (coalitions, players).


def exact(game: Game) -> Floats:
    """Return each player's Shapley value, from all 2 ** players coalitions."""
    coalitions, weights = _all_coalitions(game.players)
    partial_worths = np.empty(0)
    if game.players > 1:
        partial_worths = game.worth(coalitions[1:-1])
    worths = np.concatenate([[game.empty], partial_worths, [game.full]])
    return np.asarray((worths - game.empty) @ weights)


def sampled(game: Game, pairs: int, random: np.random.Generator) -> Floats:
    """Estimate each player's Shapley value from random orders, each also walked backwards.

    One such pair is already exact if players interact only two at a time (Mitchell et al., 2022).
    """
    players = game.players
    forwards = random.random((pairs, players)).argsort(axis=1)
    backwards = players - 1 - forwards
    turns = np.concatenate([forwards, backwards])  # (orders, players): when each player joins.

    sizes = np.arange(1, players)
    coalitions = turns[:, None, :] < sizes[:, None]  # (orders, sizes, players)
    worths = game.worth(coalitions.reshape(-1, players)).reshape(len(turns), len(sizes))
    gains_by_turn = np.diff(worths, axis=1, prepend=game.empty, append=game.full)
    gains_by_player = np.take_along_axis(gains_by_turn, turns, axis=1)
    return np.asarray(gains_by_player.mean(axis=0))


@cache
def _all_coalitions(players: int) -> tuple[Booleans, Floats]:
    """Return every coalition, empty first and full last, and its weight in each player's value."""
    # A coalition's players are the set bits of its number.
    numbers = np.arange(2**players)[:, None]
    coalitions = (numbers >> np.arange(players)) % 2 == 1
    other_players = coalitions.sum(axis=1, keepdims=True) - coalitions
    # The chance that a random order puts just one given set of each size before a player.
    chances = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    weights = chances[other_players]
    return coalitions, np.where(coalitions, weights, -weights)
