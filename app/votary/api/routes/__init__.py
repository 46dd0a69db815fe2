"""Votary's own routes, one module for each subject.

The docstring of a route, or of a class that describes an answer, is its text in the OpenAPI
document. So it speaks to clients, and a class whose fields say enough has none.
"""
