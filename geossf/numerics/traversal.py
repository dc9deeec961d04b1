"""Walking a segment through the cells of a grid (Amanatides and Woo 1987)."""

import numpy as np

from geossf.numerics.compiled import Floats, compiled

# A cell is crossed when more of the segment than this, in cells, lies in it. Less is a corner
# that was touched, or rounding.
_GRAZE = 1e-8


@compiled
def _within(origin: float, change: float, size: int) -> tuple[float, float]:
    """The fractions of a segment between which one coordinate is from 0 up to `size`."""
    if change == 0:
        return (0.0, 1.0) if 0 <= origin < size else (1.0, 0.0)
    low, high = -origin / change, (size - origin) / change
    return max(min(low, high), 0.0), min(max(low, high), 1.0)


@compiled
def _first_cell(origin: float, change: float, t: float, size: int) -> tuple[int, int, float]:
    """On one axis: the cell at fraction `t`, the way on, and the fraction at its far edge."""
    cell = min(max(int(origin + t * change), 0), size - 1)
    if change == 0:
        return cell, 0, np.inf
    return cell, 1 if change > 0 else -1, (cell + (change > 0) - origin) / change


@compiled
def walk(
    values: Floats, c1: float, r1: float, c2: float, r2: float, shares: Floats, slot: int
) -> tuple[float, float, float]:
    """The length-weighted mean, least and greatest of the cells that a segment crosses.

    All are NaN if one of those cells is. Any part beyond `values` adds nothing, so that the
    results of tiles add up. If `shares` has rows, the values are classes, and the share of each
    is added to `shares[class, slot]`.
    """
    height, width = values.shape
    dc, dr = c2 - c1, r2 - r1
    across, down = _within(c1, dc, width), _within(r1, dr, height)
    t, end = max(across[0], down[0]), min(across[1], down[1])
    mean, least, most = 0.0, np.inf, -np.inf
    if t >= end:
        return mean, least, most
    column, right, next_column = _first_cell(c1, dc, t, width)
    row, below, next_row = _first_cell(r1, dr, t, height)
    per_column, per_row = 1 / abs(dc), 1 / abs(dr)
    graze = _GRAZE / max(abs(dc), abs(dr), 1.0)
    while t < end and 0 <= column < width and 0 <= row < height:
        leave = min(next_column, next_row, end)
        if leave - t > graze:
            value = values[np.uint32(row), np.uint32(column)]
            if np.isnan(value):
                return np.nan, np.nan, np.nan
            mean += (leave - t) * value
            least, most = min(least, value), max(most, value)
            if shares.shape[0]:
                shares[int(value), slot] += leave - t
            t = leave
        sideways = next_column < next_row
        column += right if sideways else 0
        row += 0 if sideways else below
        next_column += per_column if sideways else 0.0
        next_row += 0.0 if sideways else per_row
    return mean, least, most


@compiled
def fill_walks(
    start: int,
    stop: int,
    values: Floats,
    first: Floats,
    last: Floats,
    which: int,
    out: Floats,
    shares: Floats,
) -> None:
    for i in range(start, stop):
        c1, r1, c2, r2 = first[0, i], first[1, i], last[0, i], last[1, i]
        out[i] = np.nan if np.isnan(c1 + c2) else walk(values, c1, r1, c2, r2, shares, i)[which]
