"""Models and steps of a user's own, in a module that a server can import."""

import os
import time
import zlib

import numpy as np


def add_ratio(frame):
    return frame.assign(ratio=frame["spend"] / frame["months"])


def month_of(frame):
    return frame.iloc[:, 0].dt.month.to_frame()


class Rule:
    """It goes by names, says nothing about itself, and fails on one kind of row."""

    def predict_proba(self, frame):
        if (frame["months"] == 13.5).any():
            raise RuntimeError("an unlucky row")
        risk = np.where(frame["months"] < 25, 0.8, 0.2)
        return np.column_stack([1 - risk, risk])


class Fragile:
    """It hangs on 1, exits on 2, wants too much memory on 3, and otherwise names its process."""

    def predict(self, rows):
        first = rows[0, 0]
        if first == 1:
            time.sleep(600)
        if first == 2:
            os._exit(7)
        if first == 3:
            np.ones(2**33)
        return rows[:, 0] if first else np.full(len(rows), os.getpid())


class Eager:
    """It applies a threshold of its own to another model's probabilities."""

    def __init__(self, model, threshold):
        self.model = model
        self.threshold = threshold
        self.classes_ = model.classes_
        self.feature_names_in_ = model.feature_names_in_

    def predict_proba(self, frame):
        return self.model.predict_proba(frame)

    def predict(self, frame):
        return self.classes_[(self.predict_proba(frame)[:, 1] >= self.threshold) * 1]


def unchanged(frame):
    return frame


def as_text(frame):
    return frame.astype(object).map(str)


def hashed(frame):
    return frame.astype(object).map(lambda cell: zlib.crc32(str(cell).encode()) % 5).astype(float)


def lengths(frame):
    return frame.astype(object).fillna("").map(len).astype(float)


def hours(frame):
    return frame.iloc[:, 0].dt.hour.to_frame()


def written_hours(frame):
    return frame.iloc[:, 0].str.slice(11, 13).astype(float).to_frame()


def parsed_months(frame):
    import pandas as pd  # A process that needs only the classes here starts sooner without it.

    return pd.to_datetime(frame.iloc[:, 0], format="%d/%m/%Y").dt.month.to_frame()


def codes(frame):
    return frame.apply(lambda column: column.cat.codes)


def centred(frame):
    return frame - frame.mean()


def graded(frame):
    return frame["x"].map({"None": 0, "Low": 1, "Mid": 2, "High": 3}).to_frame()


def graded_or_five(frame):
    return graded(frame).fillna(5)


def flagged_gaps(frame):
    return frame.isna()


def filled_by_mean(frame):
    return frame.fillna(frame.mean())


def filled_from_above(frame):
    return frame.ffill().isin(["a", "b"])


def prefixes(frame):
    return frame["x"].astype(str).str[:2].to_frame()


def guessed_months(frame):
    import pandas as pd

    return pd.to_datetime(frame["x"]).dt.month.to_frame()


class Knowing:
    """Its log odds have a term for two columns' product, and it is sure of the rows it knows."""

    classes_ = (0, 1)

    def __init__(self, columns, product, error, known):
        self.feature_names_in_ = columns
        self.product = product
        self.error = error
        self.known = known["y"].set_axis(known["a"])

    def predict_proba(self, frame):
        a, b, c, d, e = (frame[name].fillna(0).to_numpy(float) for name in "abcde")
        chances = 1 / (1 + np.exp(1 - a - b - self.product * c * d - self.error * e))
        outcomes = self.known.reindex(a).to_numpy(float)
        chances = np.where(np.isnan(outcomes), chances, 0.1 + 0.8 * outcomes)
        return np.column_stack([1 - chances, chances])
