"""Two-stage analysis: fit each animal alone, then combine the animals."""

from dataclasses import replace

import numpy as np

from geossf.core.errors import FitError, InputError, listing
from geossf.models.design.design import Design
from geossf.models.design.movement_terms import kernel_offset
from geossf.models.design.problem import Problem
from geossf.models.design.program import evaluate
from geossf.models.design.sharing import Sharing
from geossf.models.estimators.clusters import FEWEST_ANIMALS, Clusters, Grouper, autocorrelated
from geossf.models.estimators.estimates import Estimates, Estimator, Variation
from geossf.models.estimators.rare_classes import rare_columns, with_rare_classes
from geossf.models.estimators.second_stage import FirstStage, SecondStage
from geossf.models.estimators.uncertainty import note_unsupported
from geossf.models.formula.expressions import product
from geossf.models.solvers.blocks import FEWEST_IN_TIME
from geossf.models.solvers.jackknife import ClusterSums, Jackknife, combined, own_jackknife
from geossf.models.solvers.likelihood import Likelihood
from geossf.models.solvers.newton import Solution, diagonals, maximise
from geossf.numerics.compiled import Bools, Floats


class TwoStage(Estimator):
    route = "two-stage"
    fewest_animals = 2
    each_alone = True
    population = (
        "each animal is fitted alone, and they are combined by random-effects meta-analysis "
        "(Paule-Mandel, with Hartung-Knapp intervals)"
    )

    def estimate(self, problem: Problem, cov: str | None) -> tuple[Design, Estimates]:
        return problem.design, _estimates(problem, cov)


def _estimates(problem: Problem, cov: str | None) -> Estimates:
    """Uses the rows that `problem.data` keeps now, with the problem's scaling and classes."""
    design, data, animals = problem.design, problem.data, len(problem.animals)
    families = _families(design)
    bases = list(families)
    trees = [design.trees[k] for k in bases]
    if not (enough := _enough(problem)).all() and enough.any():
        data = replace(data.only_used(enough.repeat(problem.used)), notes=data.notes)
    problem = replace(problem, data=data, matrices=data.matrices(trees, problem.index))
    likelihood, grouper = Likelihood(problem.matrices), Grouper(problem)
    solution = maximise(likelihood, Sharing.nothing(animals, len(bases)))
    if not solution.converged:
        raise FitError(f"The animals' own fits of {listing(design.names)} do not converge.")
    lost = solution.collinear | solution.runaway | ~enough[:, None]
    own, offset = _movement(problem)
    own_estimates = np.where(lost, np.nan, solution.coefficients)
    own_covariance, own_dof = _own_errors(grouper, cov, solution)
    own_covariance = np.where(lost[:, None] | lost[:, :, None], np.nan, own_covariance)

    # What the second stage takes from each animal. Model-based variances fill in for jackknives.
    variances = diagonals(own_covariance)
    variances = np.where(np.isnan(variances), diagonals(solution.profile.own_covariance), variances)
    first = FirstStage(own_estimates - offset[:, bases], variances, solution.coefficients)
    moderators = [_moderators(design, members, animals) for members in families.values()]
    rare = rare_columns(data, trees, solution, enough) & ~own[bases]
    first, too_rare = with_rare_classes(first, likelihood, solution, rare, enough, moderators)
    for k in too_rare:
        data.note(f"{design.names[bases[k]]} was chosen too seldom for a two-stage mean.")
    _note_losses(problem, bases, solution, enough, first.estimates)
    second = SecondStage(list(families.values()), moderators, first.estimates, first.variances)

    jackknives = _jackknives(second, grouper, first.coefficients, cov)
    if jackknives:
        covariance, dof = combined(jackknives)
    else:
        covariance, dof = (over_animals := second.over_animals()).covariance, over_animals.most_dof
    if animals > 1:
        shown = np.flatnonzero(np.isfinite(second.params) & ~own)
        names = [design.names[k] for k in shown]
        note_unsupported(covariance[np.ix_(shown, shown)], names, "animal", data)

    size = len(design.columns)
    each, covariances = np.zeros((animals, size)), np.zeros((animals, size, size))
    each[:, bases], covariances[np.ix_(range(animals), bases, bases)] = (
        own_estimates,
        own_covariance,
    )
    of_second_stage = np.zeros_like(each)
    of_second_stage[:, bases] = np.where(np.isnan(first.estimates), np.nan, first.variances)
    return Estimates(
        route=TwoStage.route,
        params=second.params,
        covariance=covariance,
        model_covariance=np.full_like(covariance, np.nan),
        dof=dof,
        own=own,
        by_animal=each,
        by_animal_covariance=covariances,
        by_animal_dof=own_dof,
        loglik=float(solution.sums.loglik.sum()),
        parameters=int((~lost).sum()),
        cov=" and ".join(each.over for each in jackknives) or "animal",
        clusters=animals,
        jackknives=tuple(jackknives),
        variation=Variation(
            covariance=np.diag(second.between),
            random=np.zeros(size, bool),
            sd_intervals=np.full((size, 2), np.nan),
            offset=offset * ~own,
            variances=of_second_stage,
        ),
    )


def _jackknives(
    second: SecondStage, grouper: Grouper, coefficients: Floats, cov: str | None
) -> list[Jackknife]:
    """Over packs, or animals and space. None where the meta-analyses' own errors say it all."""
    animals, likelihood = len(coefficients), Likelihood(grouper.problem.matrices)

    def cells(clusters: Clusters) -> ClusterSums:
        return grouper.cells(likelihood, coefficients, np.arange(animals), [clusters])[0]

    over_units = second.over_animals()
    if packs := grouper.unit is not grouper.animal and grouper.unit.max() + 1 >= FEWEST_ANIMALS:
        of_packs = cells(grouper.by_unit())
        over_packs = second.without_each("animal", of_packs, np.bincount(of_packs.cluster) * 1.0)
        over_units = over_packs.without(np.isnan(diagonals(over_units.covariance)))
    if cov in (None, "space") and animals > 1 and grouper.positions is not None:
        blocks = grouper.in_space()
        sizes = np.bincount(blocks.of_used) * 1.0
        return [over_units, second.without_each("space", cells(blocks), sizes)]
    return [over_units] if packs else []


def _enough(problem: Problem) -> Bools:
    """The animals whose own estimates can have a standard error."""
    fewest = FEWEST_IN_TIME if autocorrelated(problem.data.choices) else 1
    if (few := (problem.used > 0) & (problem.used < fewest)).any():
        problem.data.note(
            f"An animal's own fit needs {fewest} fixes, so these are left out: "
            f"{listing(np.array(problem.animals)[few], 30)}."
        )
    return problem.used >= fewest


def _own_errors(
    grouper: Grouper, cov: str | None, solution: Solution
) -> tuple[Floats, Floats | None]:
    """The covariance and degrees of freedom that each animal would get if fitted by itself."""
    alone = Sharing.nothing(*solution.coefficients.shape)
    if (clusters := grouper.within_animals(cov)) is None:
        return solution.profile.own_covariance, None
    likelihood = Likelihood(grouper.problem.matrices)
    (cells,) = grouper.cells(likelihood, solution.coefficients, alone.block, [clusters])
    covariance, unknown = own_jackknife(cells, alone)
    dof = np.bincount(cells.block, minlength=len(alone.block)) - 1.0
    return np.where(unknown[:, None] | unknown[:, :, None], np.nan, covariance), dof.clip(1)


def _moderators(design: Design, members: list[int], animals: int) -> Floats:
    """For each animal, the properties by which these columns multiply the first."""
    properties = {n: c.variable(c.by_animal) for n, c in design.covariates.items() if c.by_animal}
    trees = [product(design.split(design.trees[k])[1]) for k in members]
    return evaluate(trees, properties, animals).T


def _families(design: Design) -> dict[int, list[int]]:
    """For each column that an animal can estimate, it and its products with animals' properties."""
    splits = [design.split(tree) for tree in design.trees]
    plain = {base: k for k, (base, personal) in enumerate(splits) if not personal}
    families: dict[int, list[int]] = {k: [] for k in plain.values()}
    for k, (base, _) in enumerate(splits):
        if base not in plain:
            raise InputError(
                f"by_animal needs {design.columns[k].term} to be in the formula without the "
                "animal's property too. Write it with * in place of the colon."
            )
        families[plain[base]].append(k)
    return families


def _movement(problem: Problem) -> tuple[Bools, Floats]:
    """The columns that adjust tentative kernels, and offsets that make them comparable."""
    design, sharing = problem.design, problem.sharing
    offset, everything = np.zeros_like(sharing.offset), np.ones_like(sharing.own)
    for family in problem.families:
        offset += kernel_offset(design, family, everything, problem.data, problem.index)
    if len(problem.animals) == 1 and problem.families:
        return design.kernel_columns, offset
    return sharing.own & ~sharing.aliased, offset


def _note_losses(
    problem: Problem, bases: list[int], solution: Solution, enough: Bools, taken: Floats
) -> None:
    counted = np.isfinite(taken)
    reasons = {
        "is left out for each animal that never had a choice in it": solution.collinear,
        "is left out for each animal that is separated by it": solution.runaway & ~counted,
        "has no finite estimate for these animals, who still count in the mean": solution.runaway
        & counted,
    }
    for position, k in enumerate(bases):
        for reason, lost in reasons.items():
            if (whose := np.array(problem.animals)[lost[:, position] & enough]).size:
                problem.data.note(f"{problem.design.names[k]} {reason}: {listing(whose, 30)}.")
