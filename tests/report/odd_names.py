"""A table whose names would break a careless page or picture."""

from datetime import date, timedelta

import numpy as np
import polars as pl

SCRIPT, MATHS, CHINESE = "<script>alert(1)</script>", "$a_{$", "流失客户"
TARGET, DAY, LONG = "</title><img src=x>", "日期", "very " * 60 + "long"


def odd_table(rows=120):
    random = np.random.default_rng(0)
    days = random.integers(0, 700, rows)
    kinds = random.choice(["<script>", MATHS, "北京", "a\u202eb"], rows)
    return pl.DataFrame(
        {
            DAY: [date(2022, 1, 1) + timedelta(int(day)) for day in days],
            MATHS: kinds,
            LONG: random.normal(size=rows),
            TARGET: np.where(kinds == MATHS, MATHS, np.where(days > 350, CHINESE, SCRIPT)),
        }
    )
