"""Impurity measures, and the rankings and trees that are built on them."""
