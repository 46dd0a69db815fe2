"""How often the monitor calls a level off, in seeded simulations whose truth is known.

python -m benchmarks.levels
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from votary.evaluation.outcomes import Outcomes
from votary.monitoring.level import Answered, find_level_off

VALIDATION_ROWS = 2000


@dataclass(frozen=True)
class Case:
    """A model that was right in validation, and live rows whose level is `factor` of the old."""

    kind: str
    rows: int
    factor: float = 1.0

    def alarms(self, runs: int) -> float:
        """Return the share of some runs in which the level is called off."""
        random = np.random.default_rng(0)
        classes = ("no", "yes") if self.kind == "A class of 10 %" else ()

        def is_called_off() -> bool:
            validation = self._draw(VALIDATION_ROWS, 1, random)
            live = self._draw(self.rows, self.factor, random)
            return find_level_off(live, validation, classes) is not None

        return float(np.mean([is_called_off() for _ in range(runs)]))

    def _draw(self, rows: int, factor: float, random: np.random.Generator) -> Answered:
        signal = random.normal(size=rows)
        if self.kind == "A class of 10 %":
            chances = expit(signal - 2.55)
            targets = (random.random(rows) < factor * chances).astype(np.int64)
            return Answered(np.column_stack([1 - chances, chances]), Outcomes(targets))
        medians = np.exp(signal / 2)
        targets = factor * medians * random.lognormal(0, 0.7, rows)
        to_mean = 1 if self.kind == "Medians of skewed amounts" else np.exp(0.7**2 / 2)
        return Answered(to_mean * medians[:, None], Outcomes(targets))


KINDS = ("Means of skewed amounts", "Medians of skewed amounts", "A class of 10 %")


def main() -> None:
    print("| Answers | Rows | Steady | Down a fifth | Down a half | Up a fifth |")
    for kind in KINDS:
        for rows in (200, 2000):
            shares = (Case(kind, rows, factor).alarms(1000) for factor in (1, 0.8, 0.5, 1.2))
            print(f"| {kind} | {rows:,} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |")


if __name__ == "__main__":
    main()
