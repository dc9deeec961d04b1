"""Rules that choose the standard deviation of a round Gaussian kernel from the positions."""

from math import factorial, pi

import numpy as np

from geossf.availability.domains.animals import distinct
from geossf.numerics.compiled import Floats
from geossf.numerics.smoothing import BINNING_VARIANCE, smoothed

PILOT_CELLS = 10  # to one pilot bandwidth
PILOT_REACH = 6  # bandwidths


def reference(xy: Floats) -> float:
    """The bandwidth that is best if the positions are one round normal cloud."""
    return _spread(xy) * len(xy) ** (-1 / 6)


def plugin(xy: Floats) -> float:
    """A two-stage direct plug-in bandwidth, after Wand and Jones (1994), for a round kernel.

    A repeated position counts once: to this rule it is a spike that calls for no smoothing.
    """
    xy = distinct(xy)
    roughness = _peak(4, np.sqrt(2) * _spread(xy))  # that of a normal cloud
    for order in (3, 2):
        pilot = (2 * _peak(order, 1) / (len(xy) * roughness)) ** (1 / (2 * order + 4))
        roughness = _roughness(xy, order, pilot)
    return (2 * pi * len(xy) * roughness) ** (-1 / 6)


RULES = {"reference": reference, "plugin": plugin}


def _spread(xy: Floats) -> float:
    return float(np.sqrt(xy.var(axis=0, ddof=1).mean()))


def _peak(order: int, sd: float) -> float:
    """The size, at its centre, of a power of the Laplacian of a Gaussian."""
    return 2**order * factorial(order) / (2 * pi * sd ** (2 * order + 2))


def _roughness(xy: Floats, order: int, pilot: float) -> float:
    """The mean, over all pairs of positions, of that power of the Laplacian."""
    cell = pilot / PILOT_CELLS
    variance = PILOT_CELLS**2 - 2 * BINNING_VARIANCE  # both points of a pair are binned

    def kernel(squares: Floats) -> Floats:
        half = squares / (2 * variance)
        return np.polynomial.Laguerre.basis(order)(half) * np.exp(-half)

    tiles = smoothed((xy - xy.mean(axis=0)) / cell, kernel, PILOT_REACH * PILOT_CELLS)
    total = sum((tile.counts * tile.sums)[:-1, :-1].sum() for tile in tiles)
    return _peak(order, cell * np.sqrt(variance)) * float(total) / len(xy) ** 2
