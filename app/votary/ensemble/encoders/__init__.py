"""Encoders: numbers that are made from texts, from many categories, or from two columns.

`votary.training.encoding` fits them. Each is a frozen dataclass of arrays.
"""
