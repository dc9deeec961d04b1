"""The mean of the cells around each cell."""

import numpy as np

from geossf.numerics.compiled import Floats, Ints, compiled


@compiled
def add_runs(totals: Floats, top: int, left: int, runs: Ints, out: Floats) -> None:
    """Add up each cell's neighbourhood, from running totals along the rows.

    `totals[i, j]` is the sum of the first `j` cells of row `i`, and `out[0, 0]` is the cell at
    `top`, `left`. For a cell in row `i` of `out`, the neighbours `k - reach` rows down are those
    from `runs[i, k, 0]` up to `runs[i, k, 1]` columns to the right. All must be within `totals`.
    """
    reach = runs.shape[1] // 2
    for i in range(out.shape[0]):
        for k in range(runs.shape[1]):
            row = np.uint64(top + i + k - reach)
            since, to = np.uint64(left + runs[i, k, 0]), np.uint64(left + runs[i, k, 1])
            for j in range(np.uint64(out.shape[1])):
                out[i, j] += totals[row, to + j] - totals[row, since + j]
