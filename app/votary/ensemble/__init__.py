"""Everything that scores a row: preprocessing, members, combiners and decisions.

Nothing is imported here, so that a module that needs only `prediction` does not load Numba.
"""
