"""Plots of what a model decides and of how it errs."""
