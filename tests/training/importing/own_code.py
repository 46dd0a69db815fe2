"""Models and steps of a user's own, in a module that a server can import."""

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
