"""Each animal's own attraction to its home, in a model with behavioural states.

The states are fitted with one coefficient for all animals, and ranges differ too much in size to
be simulated with that. So each animal then adds an amount of its own, the same in every state:
the likeliest, with each step counted in each state by its probability.
"""

from dataclasses import replace

import numpy as np

from geossf.availability.controls import FEWEST_STEPS
from geossf.models.design.matrix import Matrix
from geossf.models.design.problem import Problem
from geossf.models.design.sharing import Sharing
from geossf.models.solvers.likelihood import Sums, animal_sums
from geossf.models.solvers.newton import maximise
from geossf.numerics.compiled import Floats


def own_attraction(problem: Problem, beta: Floats, probability: Floats) -> tuple[Floats, Floats]:
    """For each animal, what it adds to `beta`, and the covariance of that among the home's columns.

    `beta` has a row for each state, and `probability` a column, with a row for each used step.
    """
    home, matrices = problem.design.home_columns, problem.matrices
    added = np.zeros((len(problem.animals), len(home)))
    if len(added) == 1 or not home.any():
        return added, np.empty(0)
    sizes = matrices.shards.ask(lambda matrix: len(matrix.rows))
    by_shard = np.split(probability, np.cumsum(sizes)[:-1])

    def likelihood(amounts: Floats) -> Sums:
        added[:, home] = amounts
        dealt = zip(matrices.dealt(added), by_shard, strict=True)
        each = [(beta[:, None] + own, chances) for (own,), chances in dealt]
        answers = matrices.shards.ask(_over_states, each=each)
        loglik, score, information = map(matrices.added, zip(*answers, strict=True))
        return Sums(loglik, score[:, home], information[:, home][:, :, home])

    alone = replace(Sharing.nothing(len(added), home.sum()), free=problem.used >= FEWEST_STEPS)
    found = maximise(likelihood, alone)
    lost = np.array(found.runaway.any(axis=1))[:, None]
    added[:, home] = np.where(lost, 0, found.coefficients)
    return added, np.where(lost[..., None], 0, found.profile.own_covariance)


def _over_states(matrix: Matrix, coefficients: Floats, probability: Floats) -> Sums:
    """Each animal's sums. `coefficients` are by state and animal."""
    sums = []
    for beta, chance in zip(coefficients, probability.T, strict=True):
        used = matrix.used.copy()
        used[used > 0] = chance
        sums.append(animal_sums(replace(matrix, used=used), beta))
    return Sums(*(np.sum(each, axis=0) for each in zip(*sums, strict=True)))
