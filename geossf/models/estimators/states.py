"""The route of behavioural states: a hidden Markov model, with a set of coefficients for each."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from geossf.availability.angles import VonMises
from geossf.availability.distributions import Kernel
from geossf.availability.lengths import Gamma
from geossf.core.errors import listing
from geossf.models.design.design import MOVEMENT, Design
from geossf.models.design.loadings import loadings, probes
from geossf.models.design.problem import Problem
from geossf.models.estimators import state_checks, state_errors
from geossf.models.estimators.estimates import Estimator
from geossf.models.estimators.pooled import collinear_error
from geossf.models.estimators.state_estimates import Budget, StateEstimates
from geossf.models.estimators.state_homes import own_attraction
from geossf.models.estimators.uncertainty import note_unsupported
from geossf.models.formula.expressions import names_in
from geossf.models.solvers.likelihood import Likelihood
from geossf.models.solvers.markov.ascent import Optimum, Priors, summed
from geossf.models.solvers.markov.chain import Decoded, Layout
from geossf.models.solvers.markov.search import best_fits
from geossf.models.solvers.markov.study import Chains
from geossf.models.solvers.newton import diagonals, invert
from geossf.numerics.compiled import Floats
from geossf.tracks.stepping import ZERO_LENGTH

_QUANTILES = (np.arange(200) + 0.5) / 200
_WIDE = 10.0  # the prior SD of a habitat coefficient, for one SD of its term. It keeps it finite.


class States(Estimator):
    route = "states"

    def estimate(self, problem: Problem, cov: str | None) -> tuple[Design, StateEstimates]:
        design, formula = problem.design, problem.formula
        state_checks.require_enough(problem.data.used, formula.states, len(design.columns))
        chains = Chains.of(problem)
        priors = priors_of(problem)
        fewer, best = best_fits(chains, formula.states, priors, beta_maker(problem))
        gain = state_checks.require_evidence(problem, chains, fewer, best)
        best, decoded = _by_mean_step(chains, best)
        moves = decoded.take(chains.sequence.moved)

        layout = Layout.of(best.parameters)
        model, blank = state_errors.model_based(best)
        errors = np.where(blank, np.inf, np.sqrt(np.diag(model)))[layout.index.beta]
        spread = _WIDE * np.sqrt(priors.beta)
        within_cell = state_checks.within_cell(problem, chains.steps, moves.probability)
        vague = state_checks.vague(errors, spread) & ~within_cell
        state_checks.note_unidentified(problem, within_cell, vague)
        blank[layout.index.beta] = within_cell | vague

        rescale = _unstandardiser(layout, chains.standardiser)
        theta = rescale @ layout.pack(best.parameters)
        # Simulation and held-out checks need a value, and within a cell no selection is the best.
        moving = [bool({*names_in(tree)} & {*MOVEMENT}) for tree in design.trees]
        theta[layout.index.beta[within_cell & ~np.array(moving)]] = 0
        adjustments = np.tile(theta, (len(problem.animals), 1))
        own, own_covariance = own_attraction(problem, theta[layout.index.beta], moves.probability)
        adjustments[:, layout.index.beta] += (own - tentative_beta(problem))[:, None]
        estimates = StateEstimates(
            route=self.route,
            params=np.where(blank, np.nan, theta),
            own=np.zeros(len(theta), bool),
            by_animal=adjustments,
            by_animal_covariance=own_covariance,
            loglik=float(best.loglik - _tentative_loglik(problem, chains)),
            parameters=int(best.free.sum()),
            transitions=formula.transitions.text if formula.transitions else "~ 1",
            fitted=layout.unpack(theta),
            budget=_budget(chains, decoded, best, problem.data.dropped.get(ZERO_LENGTH, 0)),
            gain=gain,
            decoded=moves,
            **state_errors.reported(problem, chains, best, cov, model, rescale, blank),
        )
        for state, columns in enumerate(layout.index.beta, 1):
            names = [f"{name} in state {state}" for name in design.names]
            variances = np.where(blank, 0, np.diag(estimates.covariance))[columns]
            note_unsupported(np.diag(variances), names, estimates.cov, problem.data)
        problem.data.dropped.restore(ZERO_LENGTH, estimates.budget.zeros)
        return design, estimates


def priors_of(problem: Problem) -> Priors:
    return Priors((_habitat_spread(problem) / _WIDE) ** 2)


def beta_maker(problem: Problem) -> Callable[[Floats], Floats]:
    """What turns -rate, shape - 1 and kappa into coefficients, for the model's own families."""
    tentative = _tentative(problem)
    to_beta = _kernel_to_beta(problem.design, tentative)

    def as_beta(movement: Floats) -> Floats:
        lengths = tentative.lengths.fit(Gamma(movement[1] + 1, -1 / movement[0]).ppf(_QUANTILES))
        angles = tentative.angles.fit(VonMises(movement[2]).ppf(_QUANTILES))
        return to_beta @ _natural(Kernel(lengths, angles))

    return as_beta


def tentative_beta(problem: Problem) -> Floats:
    """The coefficients that amount to the tentative kernel, with no selection."""
    tentative = _tentative(problem)
    return _kernel_to_beta(problem.design, tentative) @ _natural(tentative)


def _tentative(problem: Problem) -> Kernel:
    return problem.data.choices.kernels[problem.animals[0]]


def _habitat_spread(problem: Problem) -> Floats:
    """For each column that reads habitat, the SD of the part that the others do not explain."""
    design = problem.design
    tentative = np.tile(tentative_beta(problem), (len(problem.animals), 1))
    information = Likelihood(problem.matrices)(tentative).information.sum(axis=0)
    inverse, collinear = invert(information, diagonals(information))
    if collinear.any():
        raise collinear_error(listing(np.array(design.names)[collinear]))
    mean, squares, _ = problem.data.used_means(design.trees)
    variance = (squares - mean**2).clip(0) / (diagonals(information) * diagonals(inverse))
    return np.sqrt(variance) * [*map(design.reads_habitat, design.trees)]


def _natural(kernel: Kernel) -> Floats:
    natural = kernel.natural()
    return np.array([natural[term] for part in kernel.parts for term in part.terms])


def _kernel_to_beta(design: Design, kernel: Kernel) -> Floats:
    """The matrix that gives the coefficients which amount to a kernel's natural parameters."""
    blocks = []
    for part in (part for part in kernel.parts if part.terms):
        pure = [k for k, tree in enumerate(design.trees) if names_in(tree) == [part.variable]]
        seen = design.covariates[part.variable]
        values = probes(part.variable, seen.low, seen.high)
        trees = [design.trees[k] for k in pure]
        amounts = loadings(trees, part.terms, part.variable, values, {})[0]
        blocks.append(np.zeros((len(design.columns), len(part.terms))))
        blocks[-1][pure] = np.linalg.pinv(amounts)
    return np.hstack(blocks)


def _tentative_loglik(problem: Problem, chains: Chains) -> float:
    """What turns the log density of the steps into a log-likelihood like that of one state.

    That is the probability of a step among controls from its animal's tentative kernel. A step that
    one state would leave out counts only by what the states gain on it.
    """
    choices, steps = problem.data.choices, chains.steps
    kernels = choices.kernels | choices.sampling.own_kernels()
    length, turn = steps["sl_"].to_numpy(float), steps["ta_"].to_numpy(float)
    spans = zip(problem.animals, pairwise(np.cumsum([0, *problem.used])), strict=True)
    density = sum(kernels[name].log_density(length[a:b], turn[a:b]).sum() for name, (a, b) in spans)
    among_controls = _tentative(problem).usable(turn).sum() * np.log(np.diff(choices.offsets).max())
    return density + among_controls + chains.sequence.loglik_of_zeros()


def _by_mean_step(chains: Chains, found: Optimum) -> tuple[Optimum, Decoded]:
    """The same fit with the slowest state first, and what it makes of each step."""
    decoded = chains.decode(found.parameters)
    order = np.argsort(_lengths(chains) @ decoded.probability / decoded.probability.sum(axis=0))
    if (np.diff(order) == 1).all():
        return found, decoded
    parameters = found.parameters.reordered(order)
    ordered = found._replace(parameters=parameters, sums=summed(chains.shards, parameters))
    return ordered, chains.decode(parameters)


def _lengths(chains: Chains) -> Floats:
    return chains.steps["sl_"].to_numpy(float)[chains.sequence.step] * chains.sequence.moved


def _budget(chains: Chains, decoded: Decoded, best: Optimum, zeros: int) -> Budget:
    """`zeros` is the number of all steps of length zero, of which some came before any move."""
    sequence, switches = chains.sequence, best.sums.switches
    known = int((~sequence.moved).sum())
    weight = np.where(sequence.moved, 1, max(zeros / max(known, 1), 1))
    probability = decoded.probability * weight[:, None]
    cosine = np.cos(chains.steps["ta_"].to_numpy(float))[sequence.step]
    turned = sequence.moved & ~np.isnan(cosine)
    with_turn = probability[turned].sum(axis=0)
    with_turn[with_turn < 1] = np.nan
    return Budget(
        share=probability.sum(axis=0) / probability.sum(),
        mean_step=_lengths(chains) @ probability / probability.sum(axis=0),
        mean_cosine=cosine[turned] @ probability[turned] / with_turn,
        duration=switches.sum(axis=1) / (switches.sum(axis=1) - np.diag(switches)),
        zeros=known,
    )


def _unstandardiser(layout: Layout, standardiser: Floats) -> Floats:
    """The matrix that takes parameters from standardised covariates to the formula's own."""
    matrix = np.eye(layout.index.logits.max() + 1)
    for own in layout.index.logits[:-1].reshape(-1, layout.covariates):
        if own[0] >= 0:
            matrix[np.ix_(own, own)] = standardiser
    return matrix
