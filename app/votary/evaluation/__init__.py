"""Scores of predictions, their standard errors, and what counts as a difference beyond noise."""
