"""Newton's method, with each animal's own coefficients profiled out. It sees only arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geossf.models.design.sharing import Sharing
from geossf.models.solvers.likelihood import Sums
from geossf.numerics.compiled import Bools, Floats

_MOST_STEPS = 100
_CLOSE_ENOUGH = 1e-10  # the next step's squared length, in standard errors
_SINGULAR = 1e-11  # an eigenvalue of a correlation matrix
_RUNAWAY = 1e6  # the growth of a variance that means its coefficient is on its way to infinity


class Profile(NamedTuple):
    """Each block's quadratic model, with its own coefficients at their best given the others."""

    score: Floats
    information: Floats
    own_covariance: Floats
    own_step: Floats
    own_response: Floats
    """How far the own coefficients fall for a rise in each shared one."""
    own_unknown: Bools


class Solution(NamedTuple):
    coefficients: Floats
    """A row for each animal, offsets included."""
    sums: Sums
    profile: Profile
    covariance: Floats
    """Of the shared coefficients."""
    collinear: Bools
    """For each block and column, whether the data cannot tell it from other columns."""
    runaway: Bools
    """Likewise, whether it has no finite best value."""
    converged: bool


def by_block(sums: Sums, sharing: Sharing) -> Sums:
    return sums.by(sharing.block, len(sharing.free))


def invert(matrices: Floats, diagonal: Floats) -> tuple[Floats, Bools]:
    """Pseudo-inverses of information matrices, and the columns that each leaves undetermined.

    They are first scaled by a full information's `diagonal`, so that units do not matter.
    """
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    both = scale[..., :, None] * scale[..., None, :]
    values, vectors = np.linalg.eigh(matrices * both)
    null = (values < _SINGULAR)[..., None, :]
    weighted = vectors / np.where(null, np.inf, values[..., None, :])
    return weighted @ vectors.swapaxes(-1, -2) * both, (vectors**2 * null).sum(axis=-1) > 1e-6


def profile(sums: Sums, own: Bools, free: Bools, diagonal: Floats) -> Profile:
    _, score, information = sums
    # One shuffle puts the own columns first, and the rest is slices: this runs in every iteration.
    order, k = np.argsort(~own, kind="stable"), np.count_nonzero(own)
    score, information = score.take(order, 1), information.take(order, 1).take(order, 2)
    inverse, unknown = invert(information[:, :k, :k], diagonal.take(order[:k], 1))
    inverse *= free[:, None, None]
    response = inverse @ information[:, :k, k:]
    return Profile(
        score[:, k:] - (score[:, None, :k] @ response)[:, 0],
        information[:, k:, k:] - information[:, k:, :k] @ response,
        inverse,
        (inverse @ score[:, :k, None])[:, :, 0],
        response,
        unknown & free[:, None],
    )


def diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def maximise(
    likelihood: Callable[[Floats], Sums],
    sharing: Sharing,
    start: Floats | None = None,
    *,
    stay: bool = False,
) -> Solution:
    """The coefficients of greatest likelihood. The caller judges what could not be estimated.

    With `stay`, the start is taken to be them.
    """
    own = sharing.own
    coefficients = sharing.offset if start is None else start
    sums = likelihood(coefficients)
    diagonal = diagonals(by_block(sums, sharing).information)
    step = np.empty_like(diagonal)
    variance, unknown = np.empty_like(step), np.empty(step.shape, bool)

    for iteration in range(_MOST_STEPS):
        blocks = by_block(sums, sharing)
        best = profile(blocks, own, sharing.free, diagonal)
        covariance, unknown[:, ~own] = invert(best.information.sum(0), diagonal.sum(0)[~own])
        shared_step = covariance @ best.score.sum(0)
        step[:, ~own], step[:, own] = shared_step, best.own_step - best.own_response @ shared_step
        variance[:, ~own], variance[:, own] = diagonals(covariance), diagonals(best.own_covariance)
        unknown[:, own] = best.own_unknown & ~sharing.aliased[own]
        if iteration == 0:
            collinear, first_variance = unknown.copy(), variance.copy()
            step *= not stay
        if converged := bool((blocks.score * step).sum() < _CLOSE_ENOUGH):
            coefficients = coefficients + step[sharing.block]
            break
        coefficients, sums = climb(likelihood, coefficients, step[sharing.block], sums)

    # An own column that is zero throughout a block, as another pack's is, has only rounding error.
    grown = (variance > _RUNAWAY * first_variance) & (~own | (diagonal > 0))
    runaway = (unknown | grown) & ~collinear
    return Solution(coefficients, sums, best, covariance, collinear, runaway, converged)


def climb(
    likelihood: Callable[[Floats], Sums], start: Floats, step: Floats, sums: Sums
) -> tuple[Floats, Sums]:
    """Take the step, halved until the likelihood does not fall by more than rounding."""
    floor = sums.loglik.sum() - 1e-12 * abs(sums.loglik).sum()
    for halvings in range(40):
        trial = start + step / 2**halvings
        if (reached := likelihood(trial)).loglik.sum() >= floor:
            return trial, reached
    return start, sums
