"""Control steps from shifted quantiles of the observed step."""

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Floats, Ints, inlined, vectorised
from geossf.numerics.elementary import exp, log, sincos

# Quantile functions are tabulated evenly in logit(q), which resolves their tails.
_REACH, _SPACING = 18.0, 0.125
QUANTILES = 1 / (1 + np.exp(-np.arange(-_REACH, _REACH + _SPACING / 2, _SPACING)))


@inlined
def table_position(q: float) -> float:
    """Where `q mod 1` falls among `QUANTILES`."""
    q = min(max(q - np.floor(q), 1e-12), 1 - 1e-12)
    return min(max((log(q / (1 - q)) + _REACH) * (1 / _SPACING), 1.0), len(QUANTILES) - 2.001)


@inlined
def interpolate(tables: Floats, row: int, position: float) -> float:
    """The cubic through the four entries of `tables[row]` around a position."""
    below = uint64(np.int32(position - 1))
    t = position - 1 - np.int32(position - 1)
    a, b = tables[row, below], tables[row, below + uint64(1)]
    c, d = tables[row, below + uint64(2)], tables[row, below + uint64(3)]
    curve = (a * (2 - t) + b * (3 * t - 3) - c * 3 * t + d * (t + 1)) * (1 / 6)
    return b + t * (c - b + (t - 1) * curve)


@vectorised
def draw(
    first: int,
    last: int,
    animal: Ints,
    observed: Floats,
    shifts: Floats,
    tables: Floats,
    out: Floats,
) -> None:
    """Fill `out[:, step]` with the length, turn, x and y of each of a step's controls.

    `observed[step]` is its start x and y, the heading before it, and the quantiles of its length
    and turn. Control `i` adds `shifts[step % len(shifts), :, i]` to those two quantiles. Rows
    `2 a` and `2 a + 1` of `tables` are animal `a`'s log lengths and its turns at `QUANTILES`.
    """
    controls = range(uint64(out.shape[2]))
    work = np.empty((2, out.shape[2]))
    for step in range(first, last):
        x, y, heading = observed[step, 0], observed[step, 1], observed[step, 2]
        shift = step % len(shifts)
        for kind in range(2):
            quantile, row = observed[step, 3 + kind], 2 * animal[step] + kind
            for i in controls:
                work[kind, i] = table_position(quantile + shifts[shift, kind, i])
            for i in controls:
                work[kind, i] = interpolate(tables, row, work[kind, i])
        for i in controls:
            out[0, step, i] = exp(work[0, i])
        for i in controls:
            out[1, step, i] = work[1, i] - 2 * np.pi * np.ceil(work[1, i] / (2 * np.pi) - 0.5)
        for i in controls:
            work[0, i], work[1, i] = sincos(heading + work[1, i])
        for i in controls:
            out[2, step, i] = x + out[0, step, i] * work[1, i]
        for i in controls:
            out[3, step, i] = y + out[0, step, i] * work[0, i]
