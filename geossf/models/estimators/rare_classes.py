"""The second stage for a class that some animals chose seldom or never.

Such an animal's own estimate is biased or infinite, and its weight grows with its estimate. So it
enters by a working estimate: one Newton step from where the population and its own data together
put it. That is penalised quasi-likelihood (Breslow and Clayton 1993, Journal of the American
Statistical Association 88:9-25), and it differs little from the own estimate where data are ample.
"""

import numpy as np

from geossf.models.design.data import ModelData
from geossf.models.estimators.second_stage import FirstStage
from geossf.models.formula.expressions import Tree
from geossf.models.solvers.likelihood import Likelihood
from geossf.models.solvers.meta import pool
from geossf.models.solvers.newton import Solution, diagonals, invert
from geossf.numerics.compiled import Bools, Floats

_MOSTLY_0_OR_1 = 0.05  # the share of a column's used values that may be anything else
_RARE_VARIANCE = 0.1  # of a class's coefficient, as when it was chosen fewer than about ten times
_MOST_ROUNDS = 80
_SETTLED = 1e-3  # a step, in the coefficient and in standard errors


def rare_columns(data: ModelData, trees: list[Tree], solution: Solution, enough: Bools) -> Bools:
    """The classes, and counts such as of crossings, that some animal chose seldom or never."""
    is_class = data.used_means(trees)[2] < _MOSTLY_0_OR_1
    vague = diagonals(solution.profile.own_covariance) > _RARE_VARIANCE
    return ((solution.runaway | vague) & ~solution.collinear)[enough].any(axis=0) & is_class


def with_rare_classes(
    first: FirstStage,
    likelihood: Likelihood,
    solution: Solution,
    rare: Bools,
    enough: Bools,
    moderators: list[Floats],
) -> tuple[FirstStage, list[int]]:
    """The first stage with working estimates in the `rare` columns, and those too rare for any.

    While the rounds do not settle, the rarest class is given up.
    """
    first, too_rare = FirstStage(*(each.copy() for each in first)), []
    lost = solution.collinear | solution.runaway | ~enough[:, None]
    estimated = (~lost).any(axis=0)
    # An animal that another term separates has no point to take a step from.
    counted = enough & ~solution.runaway[:, ~rare & estimated].any(axis=1)
    columns = sorted(np.flatnonzero(rare & estimated).tolist(), key=lambda k: lost[:, k].sum())
    while columns and counted.sum() > 1:
        of_rare = {k: moderators[k] for k in columns}
        if working := _working_estimates(likelihood, solution.coefficients, of_rare, counted):
            for array, found in zip(first, working, strict=True):
                array[np.ix_(counted, np.array(columns))] = found[counted]
            break
        if solution.runaway[counted, rarest := columns.pop()].any():
            first.estimates[:, rarest] = np.nan  # the mean of the other animals would be biased
            too_rare.append(rarest)
    return first, too_rare


def _working_estimates(
    likelihood: Likelihood, own: Floats, rare: dict[int, Floats], counted: Bools
) -> FirstStage | None:
    """Of the `rare` columns, given with their moderators. None if the rounds do not settle.

    They go together, since all classes run away where an animal never chose the reference.
    """
    columns, coefficients = list(rare), own.copy()
    coefficients[:, columns] = 0
    doubt = np.zeros((len(own), len(columns), own.shape[1]))
    for done in range(_MOST_ROUNDS):
        sums = likelihood(coefficients)
        covariance, unknown = invert(sums.information, diagonals(sums.information))
        # The score is averaged over what is not known of the animal, or the mean would be too high.
        score = sums.score - likelihood.skew(coefficients, doubt) / 2 if doubt.any() else sums.score
        step = (covariance @ score[..., None])[..., 0]
        missing = unknown[:, columns] | ~counted[:, None]
        estimates = np.where(missing, np.nan, (coefficients + step)[:, columns])
        variances = diagonals(covariance)[:, columns]

        pooled = list(map(pool, estimates.T, variances.T, rare.values()))
        means = np.column_stack([A @ p.params for A, p in zip(rare.values(), pooled, strict=True)])
        between = np.nan_to_num([each.between for each in pooled])
        total = covariance[:, columns][:, :, columns] + np.diag(between)
        total[missing[:, :, None] | missing[:, None]] = 0
        gap = np.nan_to_num(means - estimates)[..., None]
        step += (covariance[:, :, columns] @ invert(total, diagonals(total))[0] @ gap)[..., 0]
        step[~counted] = 0
        posterior = variances * between / (variances + between).clip(1e-300)
        doubt[:, range(len(columns)), columns] = np.sqrt(posterior * ~missing)

        size = np.sqrt((step[:, None] @ sums.information @ step[..., None])[:, 0, 0].clip(0))
        largest = np.maximum(abs(step[:, columns]).max(axis=1), size / 3)
        if largest.max() < _SETTLED:
            return FirstStage(estimates, variances, coefficients[:, columns])
        # Far from the mode a step overshoots, and near it the variance among animals can swing.
        coefficients += step / largest.clip(1)[:, None] / (1 if done < 8 else 2)
    return None
