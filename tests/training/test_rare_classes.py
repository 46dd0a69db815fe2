"""A class that is rare or new never stops a training."""

import polars as pl
import pytest

import votary
from votary.errors import InputError

TABLE = pl.DataFrame({"x": [index % 2 + index / 100 for index in range(40)], "y": ["a", "b"] * 20})
NEW = pl.DataFrame({"x": [0.1, 1.1] * 4, "y": [*"ababab", "c", "d"]})


def described(table, **options):
    return votary.train(table, target="y", members="linear", jobs=1, **options).describe()


def test_a_class_of_one_row_gives_a_model_and_a_warning():
    model = described(pl.concat([TABLE, NEW.tail(1)]))
    assert model["classes"] == ["a", "b", "d"]
    assert any("Only one row is of class 'd'" in warning for warning in model["warnings"])


@pytest.mark.parametrize("options", [{}, {"cost": {"b": 2}, "review": 0.1}])
def test_a_new_class_among_test_rows_counts_as_an_error(options):
    model = described(TABLE, test=NEW, **options)
    [linear] = (line for line in model["leaderboard"] if line["name"] == "linear")
    assert linear["test_error"] == 0.25
    assert any("no class 'c', 'd', found in 2 rows" in warning for warning in model["warnings"])


def test_a_new_class_among_validation_rows_is_left_out():
    assert any("left out" in warning for warning in described(TABLE, validation=NEW)["warnings"])


def test_a_test_table_with_no_known_class_is_a_mistake():
    with pytest.raises(InputError, match="'c' is not one of the model's classes"):
        described(TABLE, test=NEW.tail(2))
