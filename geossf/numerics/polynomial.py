"""A smooth map of the plane, as a polynomial of degree 5 in each coordinate."""

import numpy as np

from geossf.numerics.compiled import Floats, compiled, vectorised

TERMS = 6


@vectorised
def _quintic(c: tuple[float, ...], u: float) -> float:
    return c[0] + u * (c[1] + u * (c[2] + u * (c[3] + u * (c[4] + u * c[5]))))


@vectorised
def surface(c: tuple[tuple[float, ...], ...], u: float, v: float) -> float:
    """The sum of `c[i][j] * u**i * v**j`."""
    low = _quintic(c[0], v), _quintic(c[1], v), _quintic(c[2], v)
    high = _quintic(c[3], v), _quintic(c[4], v), _quintic(c[5], v)
    return _quintic(low + high, u)


@compiled
def fill_surface(
    start: int,
    stop: int,
    c: tuple[tuple[float, ...], ...],
    centre: tuple[float, float],
    x: Floats,
    y: Floats,
    out: Floats,
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = surface(c, x[i] - centre[0], y[i] - centre[1])
