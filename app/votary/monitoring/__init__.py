"""How the rows that a model scores differ from those that it learned from, and how it fares."""
