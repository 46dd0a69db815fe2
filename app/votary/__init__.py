"""Votary turns a table into a prediction service."""
