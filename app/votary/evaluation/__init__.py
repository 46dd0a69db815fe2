"""Measures of how good predictions are, and how they are written for people."""
