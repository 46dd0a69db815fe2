"""Votary's own routes, one module for each subject."""
