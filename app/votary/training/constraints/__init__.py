"""Constraints, which make answers move only one way as a column rises.

A constrained column reaches members only as itself, scaled. `roster/constrained.py` fits members
under the constraint, and `proof.py` checks that each compiled member keeps to it for every row. The
combiners on offer, and calibration, keep any constraint that all members keep.

A *direction* is 1 for rising, -1 for falling, or 0 for free. It applies to the last output, which
is the value, or the probability of the second class.
"""
