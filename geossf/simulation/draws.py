"""Random errors of estimation, and differences among animals, with a given covariance."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from geossf.core.errors import InputError
from geossf.models.solvers.intervals import half_width
from geossf.numerics.compiled import Floats, Ints
from geossf.simulation.counts import GROUPS


class Errors(Protocol):
    def __call__(self, covariance: Floats, dof: Floats | float, whose: int | None = None) -> Floats:
        """A row for each track. `whose` is the animal, if the errors are its own."""


class OfEachTrack(NamedTuple):
    """Draws from the t distribution that the reported intervals come from."""

    size: int
    rng: np.random.Generator

    def __call__(self, covariance: Floats, dof: Floats | float, whose: int | None = None) -> Floats:
        require_errors(covariance)
        values, dof = normal(covariance, self.size, self.rng), np.minimum(dof, 1e9)
        # One rank of chi-squared serves a whole draw, so each term has its own t and stays in step.
        return values / np.sqrt(special.chdtri(dof, self.rng.random((self.size, 1))) / dof)


class OfEachGroup(NamedTuple):
    """Errors that a group's tracks share, and that are the same in every run.

    Two runs then differ by their scenarios alone. The groups' errors have no mean and, for fewer
    terms than groups, just the covariance at which a t interval from their spread is the fit's own.
    """

    group: Ints
    attempt: int

    def __call__(self, covariance: Floats, dof: Floats | float, whose: int | None = None) -> Floats:
        require_errors(covariance)
        rng = np.random.default_rng([self.attempt, 0 if whose is None else whose + 1])
        values = rng.normal(size=(GROUPS, len(covariance)))
        values -= values.mean(axis=0)
        if len(covariance) < GROUPS:
            values = np.linalg.qr(values)[0]
        values /= values.std(axis=0, ddof=1)
        widening = half_width(1.0, dof) / half_width(1.0, GROUPS - 1)
        return (values @ _root(covariance) * widening)[self.group]


def normal(covariance: Floats, size: int, rng: np.random.Generator) -> Floats:
    return rng.normal(size=(size, len(covariance))) @ _root(covariance)


def excess(covariance: Floats, over: Floats) -> Floats:
    """What one covariance has more than another, in the directions in which it has more."""
    sd = _as_correlation(covariance + over)[1]
    variances, axes = np.linalg.eigh((covariance - over) / np.outer(sd, sd))
    return axes * variances.clip(0) @ axes.T * np.outer(sd, sd)


def inverse(covariance: Floats) -> Floats:
    correlation, sd = _as_correlation(covariance)
    return np.linalg.pinv(correlation, hermitian=True) / np.outer(sd, sd)


def require_errors(covariance: Floats) -> None:
    if np.isnan(covariance).any():
        raise InputError(
            "uncertainty=True needs a standard error for every term, and this model lacks "
            "some. If it was fitted, see its notes, or fit it with cov='model'."
        )


def _root(covariance: Floats) -> Floats:
    """The matrix that gives standard normal rows this covariance."""
    correlation, sd = _as_correlation(covariance)
    variances, axes = np.linalg.eigh(correlation)
    return (axes * np.sqrt(variances.clip(0))).T * sd


def _as_correlation(covariance: Floats) -> tuple[Floats, Floats]:
    """Terms differ in scale by many powers of ten, which a decomposition would not survive."""
    sd = np.sqrt(np.diag(covariance).clip(0))
    sd[sd == 0] = 1
    return covariance / np.outer(sd, sd), sd
