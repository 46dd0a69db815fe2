"""The options `increasing` and `decreasing`: answers that move one way as a column rises.

A constrained column reaches members only as itself, scaled. `roster/constrained.py` fits them
under the constraint, and their compiled form is then checked to keep it for every row. The
combiners on offer, and calibration, keep whatever all members do.

A *direction* is 1, -1 or 0 for free. It is that of the last output: the value, or the chance of
the second class.
"""
