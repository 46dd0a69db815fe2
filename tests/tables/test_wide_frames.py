import numpy as np
import polars as pl

from votary import tables


def test_a_frame_of_over_a_thousand_columns_keeps_its_shape():
    frame = pl.DataFrame(np.arange(3 * 1200.0).reshape(3, 1200))
    assert tables.read_table(frame).frame.equals(frame)
    assert tables.escape_formulas(frame).equals(frame)
