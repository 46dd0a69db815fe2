"""How often `--promote-if-better` is wrong about an import that may know some of the test rows.

    python -m benchmarks.imported_leads [--runs N]

The current version is linear, and misses a product of two columns. The better import has that
product. The worse one lacks it too, has an error of its own, and knows a share of the test rows.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import votary
from tests.training.importing.light import in_this_process
from tests.training.importing.own_code import Knowing
from votary.options import ReadOptions
from votary.store import StoredModel
from votary.workflows.own_validation import with_validation_lead
from votary.workflows.trial import TableTrial

TEST_ROWS = 2000
KNOWN_ROWS = 300
_SIZE = 0.6  # Of the product and of the error, in log odds. Each is worth about 5 % of the loss.
_NUMBERS = tuple("abcde")
_WORDS = ("late", "kind", "slow", "fair", "cheap", "rude", "quick", "lost", "fine", "wrong")


def draw(rows: int, random: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame(random.normal(size=(rows, 6)), columns=[*_NUMBERS, "f"])
    odds = table["a"] + table["b"] - 1 + _SIZE * table["c"] * table["d"]
    notes = [" ".join(words) for words in random.choice(_WORDS, (rows, 6))]
    return table.assign(note=notes, y=(random.random(rows) < expit(odds)) * 1)


@cache
def training_table() -> pd.DataFrame:
    return draw(2000, np.random.default_rng(1000))


@cache
def current_version(columns: tuple[str, ...]) -> StoredModel:
    table = training_table()[[*columns, "y"]]
    return replace(votary.train(table, "y", members="linear", jobs=1)._stored, version=1)


@dataclass(frozen=True)
class Case:
    """The columns of the two versions, and where the import's validation rows come from."""

    current_columns: tuple[str, ...] = _NUMBERS
    imported_columns: tuple[str, ...] = _NUMBERS
    validation_rows: int = 1000
    validates_on_rivals_rows: bool = False

    def wins(self, seed: int, *, is_better: bool) -> bool:
        """Say whether an import wins the trial. The gate's other conditions are not asked."""
        random = np.random.default_rng(seed)
        test = draw(TEST_ROWS, random)
        validation = draw(self.validation_rows, random)
        if self.validates_on_rivals_rows:
            validation = training_table().sample(self.validation_rows, random_state=seed)
        columns = list(self.imported_columns)
        model = Knowing(columns, _SIZE, 0, test[:0])
        if not is_better:
            model = Knowing(columns, 0, _SIZE, test[:KNOWN_ROWS])
        current = current_version(self.current_columns)
        with in_this_process():
            imported = votary.from_fitted({"own": model}, validation, "y")._stored
            imported = with_validation_lead(imported, current, validation)
            evidence = TableTrial(test, ReadOptions())(current, imported)
        return evidence.is_better and not evidence.objections


CASES = {
    "The same columns": Case(),
    "A column of text in both": Case((*_NUMBERS, "note"), (*_NUMBERS, "note")),
    "A new column": Case(imported_columns=(*_NUMBERS, "f")),
    "A column fewer": Case(current_columns=(*_NUMBERS, "f")),
    "200 validation rows": Case(validation_rows=200),
    "Validation rows that the current version knows": Case(validates_on_rivals_rows=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    print(f"| Of {runs} runs | The worse import wins | The better import wins |")
    for place, (name, case) in enumerate(CASES.items()):
        seeds = range(place * runs, (place + 1) * runs)
        worse = sum(case.wins(seed, is_better=False) for seed in seeds)
        better = sum(case.wins(seed, is_better=True) for seed in seeds)
        print(f"| {name} | {worse} | {better} |", flush=True)


if __name__ == "__main__":
    main()
