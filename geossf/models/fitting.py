"""The path that every model takes, from choices to a `Fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from geossf.availability.choices import Choices
from geossf.availability.distributions import Distribution
from geossf.dropped import quietly
from geossf.errors import InputError, unknown
from geossf.landscape.landscape import Landscape
from geossf.models.estimation import covariance
from geossf.models.estimation.estimates import estimate
from geossf.models.preparation.coding import Parts
from geossf.models.preparation.data import ModelData
from geossf.models.preparation.problem import Problem, prepare
from geossf.models.probability import estimate_probability
from geossf.models.results.fit import Fit, Source, Study
from geossf.models.results.periods import Periods
from geossf.models.results.prediction import PROBABILITIES
from geossf.models.terms.design import Design
from geossf.models.terms.expressions import Tree, factors_of, product
from geossf.models.terms.formula import Formula
from geossf.models.terms.program import Variable, evaluate

_MOST_PERIODS = 100


def fit_choices(
    kind: str,
    formula: Formula,
    choices: Choices,
    land: Landscape | None,
    cov: str | None,
    families: Sequence[type[Distribution]] = (),
    learned: Mapping[Tree, Parts] | None = None,
) -> Fit:
    problem = prepare(formula, choices, land, families, learned)
    for note in formula.notes:
        problem.data.note(note)
    if kind in PROBABILITIES:
        problem, estimates = estimate_probability(problem, cov, sites=kind == "logistic")
    elif problem.random:
        from geossf.models.population.mixed import estimate_mixed  # brings in scipy.optimize

        estimates = estimate_mixed(problem, cov)
    else:
        estimates = estimate(problem, covariance.choose(cov, len(problem.animals), choices))
    return Fit(
        kind,
        formula.text,
        problem.design,
        estimates,
        _study(problem),
        {name: choices.kernels[name] for name in problem.animals if choices.kernels},
        problem.data.dropped,
        problem.data.notes,
        _layers_read(problem, land),
        choices.exclude,
        Source(formula, choices, land, tuple(families), cov, problem.data.keep, problem.learned),
    )


def source_of(fit: Fit) -> Source:
    if fit.source is None:
        raise InputError("A saved model does not hold its data. Fit it again for this.")
    return fit.source


def refit(fit: Fit, choices: Choices) -> Fit:
    """The same model, with the same scaling and knots, on other choices."""
    source = source_of(fit)
    arguments = source.landscape, source.cov, source.families, source.learned
    return fit_choices(fit.kind, source.formula, choices, *arguments)


def problem_of(fit: Fit) -> Problem:
    """The problem that a fit solved, made again. A fit does not keep its design matrix."""
    source = source_of(fit)
    with quietly():
        return prepare(
            source.formula, source.choices, source.landscape, source.families, source.learned
        )


def two_stage(fit: Fit, by: str | None) -> Fit | Periods:
    if fit.kind in PROBABILITIES:
        raise InputError("by_animal is for an RSF or a step model, not an RSPF.")
    problem = problem_of(fit)
    if by is None:
        return _two_stage(fit, problem)
    data = problem.data
    codes, labels = pd.factorize(_periods(data, by), sort=True)
    if len(labels) > _MOST_PERIODS:
        raise InputError(f"by='{by}' has {len(labels):,} values; the limit is {_MOST_PERIODS}.")
    if (codes < 0).any():
        raise InputError(
            f"by='{by}' is empty for some {data.choices.units[0]}. Fill or remove them."
        )
    fits = {}
    for k in np.unique(codes):
        others = data.case
        others[others] = codes != k
        part = data.without(others)
        fits[labels[k]] = _two_stage(replace(fit, source=None), replace(problem, data=part))
    return Periods(by, fits)


def _two_stage(fit: Fit, problem: Problem) -> Fit:
    from geossf.models.population.two_stage import estimate_two_stage

    estimates = estimate_two_stage(problem)
    return replace(fit, estimates=estimates, study=_study(problem), notes=problem.data.notes)


def _periods(data: ModelData, by: str) -> pd.Series:
    """Each used row's value of a column, or the year or month of its time."""
    choices = data.choices

    for name in (by, f"{by}_start"):
        if name in choices.columns:
            return choices.column(name)[data.case]
    if by in ("year", "month") and (times := choices.times()) is not None:
        return getattr(pd.Series(times[data.case[choices.case]]).dt, by)
    raise unknown("column", by, [*choices.columns, "year", "month"])


def _study(problem: Problem) -> Study:
    data = problem.data
    choices, (used, strata) = data.choices, data.used()
    counts = np.bincount(problem.likelihood.animal[strata], minlength=len(problem.animals))
    durations = choices.strata.get("dt_")
    domains = getattr(choices.setting, "domains", None)
    return Study(
        animals=dict(zip(problem.animals, counts.tolist(), strict=True)),
        available=int(np.count_nonzero(data.keep) - len(strata)),
        units=choices.units,
        method=choices.method,
        crs=None if choices.crs is None else choices.crs.srs,
        every=None if durations is None else float(durations.median()),
        domain=domains and domains.name,
        order=domains and domains.order,
        separated=data.separated,
        excluded=choices.exclude is not None,
        per=_round_changes(problem.design, used, len(strata)),
        fingerprint=data.fingerprint(),
    )


def _round_changes(design: Design, used: dict[str, Variable], size: int) -> list[float]:
    # A slope is per the same change in every class, however rare that is.
    amounts = [product(f for f in factors_of(tree) if f[0] != "eq") for tree in design.trees]
    columns = evaluate(amounts, used, size)
    spread = columns.std(axis=1)
    yes_or_no = ((columns == 0) | (columns == 1)).all(axis=1)
    return (10 ** np.trunc(np.log10(np.where(yes_or_no | (spread == 0), 1, spread)))).tolist()


def _layers_read(problem: Problem, land: Landscape | None) -> Landscape | None:
    if land is None:
        return None
    found = [land.resolve(name.partition("[")[0]) for name in problem.design.covariates]
    layers = {each[0]: land[each[0]] for each in found if each}
    return Landscape(layers) if layers else None
