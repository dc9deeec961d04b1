"""Reading a grid at a position.

A position is a column and a row in fractions of a cell: cell (0, 0) spans 0 to 1 on both. The
functions on one position can be called from any other compiled loop.
"""

import numpy as np

from geossf.numerics.compiled import Floats, Ints, compiled

_JUST_INSIDE = 1 - 2.0**-53


@compiled
def position(frame: tuple[float, ...], x: float, y: float) -> tuple[float, float]:
    """The column and row of a point, or NaN off the grid, whose outer border is on it.

    `frame` holds the six terms of the affine transform, the width and the height, the western
    edge, and a full turn of longitude (0 on a projected grid).
    """
    a, b, x0, d, e, y0, width, height, west, turn = frame
    if turn:
        x -= turn * np.floor((x - west) / turn)
    # Dividing last keeps round coordinates exactly on their cell edges.
    column = ((x - x0) * e - (y - y0) * b) / (a * e - b * d)
    row = ((y - y0) * a - (x - x0) * d) / (a * e - b * d)
    if (column >= 0) & (column <= width) & (row >= 0) & (row <= height):
        return min(column, width * _JUST_INSIDE), min(row, height * _JUST_INSIDE)
    return np.nan, np.nan


@compiled
def nearest(values: Floats, column: float, row: float) -> float:
    """The value of the cell that holds a position, which is on the grid or NaN."""
    return values[np.uint32(row), np.uint32(column)] if column >= 0 else np.nan


@compiled
def bilinear(values: Floats, column: float, row: float) -> float:
    """The value between the four nearest centres, of those known. NaN in a missing cell."""
    if np.isnan(nearest(values, column, row)):
        return np.nan
    left, top = int(np.floor(column - 0.5)), int(np.floor(row - 0.5))
    total = weights = 0.0
    for i in range(max(top, 0), min(top + 2, values.shape[0])):
        for j in range(max(left, 0), min(left + 2, values.shape[1])):
            if not np.isnan(values[i, j]):
                weight = (1 - abs(row - 0.5 - i)) * (1 - abs(column - 0.5 - j))
                total += weight * values[i, j]
                weights += weight
    return total / weights


@compiled
def fill_positions(
    start: int, stop: int, frame: tuple[float, ...], x: Floats, y: Floats, out: Floats
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):  # unsigned, so that the loop uses SIMD
        out[0, i], out[1, i] = position(frame, x[i], y[i])


@compiled
def fill_nearest(start: int, stop: int, values: Floats, at: Floats, out: Floats) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = nearest(values, at[0, i], at[1, i])


@compiled
def fill_bilinear(start: int, stop: int, values: Floats, at: Floats, out: Floats) -> None:
    for i in range(start, stop):
        out[i] = bilinear(values, at[0, i], at[1, i])


@compiled
def sort_into_tiles(
    first: Floats, last: Floats, height: int, width: int, across: int, cursor: Ints, out: Ints
) -> None:
    """List each segment under the tiles that it may touch, moving on each tile's `cursor`.

    With an empty `out` it only counts. A point is a segment whose ends are the same.
    """
    for i in range(first.shape[1]):
        c1, r1, c2, r2 = first[0, i], first[1, i], last[0, i], last[1, i]
        if np.isnan(c1 + c2):
            continue
        for row in range(int(min(r1, r2) / height), int(max(r1, r2) / height) + 1):
            for column in range(int(min(c1, c2) / width), int(max(c1, c2) / width) + 1):
                to_centre = (column + 0.5) * width - c1, (row + 0.5) * height - r1
                aside = abs((c2 - c1) * to_centre[1] - (r2 - r1) * to_centre[0])
                if aside <= 0.501 * (abs(c2 - c1) * height + abs(r2 - r1) * width):
                    if out.size:
                        out[cursor[row * across + column]] = i
                    cursor[row * across + column] += 1
