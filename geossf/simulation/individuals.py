"""Who is simulated: each track's animal and its coefficients."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special
from scipy.special import expit

from geossf.core.dropped import log
from geossf.core.errors import InputError, listing
from geossf.models.estimators.estimates import Estimates
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.models.results.fit import Fit
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.simulation.counts import GROUPS
from geossf.simulation.proposals import improper, is_proper, movement_habitats
from geossf.simulation.scenario import Scenario

Animals: TypeAlias = str | int | Sequence[str | int]
NEW = "new"
_MOST_DRAWS = 100


class Individuals(NamedTuple):
    """For each track, the fitted animal that it moves like, and the rest as in `Walkers`."""

    animal: Ints
    coefficients: Floats
    """Of the scenario's trees, in each behavioural state."""
    logits: Floats
    still: Floats

    def take(self, rows: Any) -> "Individuals":
        return Individuals(*(each[rows] for each in self))


class _ByGroup:
    """Random numbers that all tracks of a group share, and that are the same in every run.

    Two runs then differ by their scenarios alone. Each group has its own slice of the distribution,
    so that a few of them span it evenly.
    """

    def __init__(self, group: Ints, attempt: int) -> None:
        self._group, self._rng = group, np.random.default_rng(attempt)

    def random(self, size: tuple[int, int]) -> Floats:
        slices = np.tile((np.arange(GROUPS) + 0.5) / GROUPS, (size[1], 1))
        return self._rng.permuted(slices, axis=1).T[self._group]

    def normal(self, size: tuple[int, int]) -> Floats:
        return special.ndtri(self.random(size))


def is_new(model: Fit, animal: Any) -> bool:
    return isinstance(animal, str) and animal == NEW and NEW not in model.study.animals


def animal_indices(model: Fit, animal: Any) -> Ints:
    """The fitted animals that `animal=` means: all by default, and as models for new ones."""
    if animal is None or is_new(model, animal):
        return np.arange(len(model.study.animals))
    names = np.ravel(np.array(animal, object))
    if not len(names):
        raise InputError(f"animal= is empty. Choose from: {listing(model.study.animals)}.")
    return np.array([model.animal_index(str(name)) for name in names])


def draw_individuals(
    scenario: Scenario,
    animal: Ints,
    rng: Any = None,
    *,
    new: bool = False,
    uncertain: bool = False,
    group: Ints | None = None,
) -> Individuals:
    """These fitted animals, or new ones that move like them.

    `uncertain` adds an error of estimation: each track's own, or else that of its `group`.
    """
    model = scenario.model

    def errors(rows: Ints, attempt: int) -> Any:
        return rng if group is None else _ByGroup(group[rows], attempt)

    names, estimates = list(model.kernels), model.estimates
    if new and estimates.variation is None:
        raise InputError(
            "In this model all animals share their slopes, so it has no population to draw new "
            "ones from. Add a random slope such as (0 + forest_end | id_), or use fit.by_animal()."
        )
    natural = np.array(
        [[k.natural()[t] for t in scenario.kernel_terms] for k in model.kernels.values()]
    )
    if isinstance(estimates, StateEstimates):
        return _in_states(scenario, estimates, animal, natural[0], errors if uncertain else None)
    redrawn = ~model.design.kernel_columns & new
    means = np.hstack([np.where(redrawn, estimates.params, estimates.by_animal), natural])
    coefficients, again = means[animal], 0
    for k in np.unique(animal):
        if np.isnan(means[k]).any():
            lacking = np.array(model.design.names)[np.isnan(means[k, : len(redrawn)])]
            raise InputError(
                f"{names[k]} has no estimate of {listing(lacking)}. Name other animals with "
                "animal=, draw them with animal='new', or simulate a pooled or mixed model."
            )
        if not is_proper(scenario, scenario.fixed(k), means[k]):
            raise improper(names[k])
        rows = np.flatnonzero(animal == k) if new or uncertain else np.empty(0, int)
        habitats = [
            c
            for c in movement_habitats(scenario, k)
            if len(rows) and is_proper(scenario, c, means[k])
        ]
        for attempt in range(_MOST_DRAWS):
            if not len(rows):
                break
            drawn = _differences(estimates, redrawn, len(rows), rng)
            if uncertain:
                drawn += _errors(model, k, redrawn, len(rows), errors(rows, attempt))
            coefficients[rows, : len(redrawn)] = means[k, : len(redrawn)] + drawn
            proper = [is_proper(scenario, habitat, coefficients[rows]) for habitat in habitats]
            rows = rows[~np.all(proper, axis=0)]
            again += len(rows)
        if len(rows):
            raise improper(names[k], " in nearly every draw of its coefficients")
    if again:
        log.warning("%s draws of coefficients gave an improper kernel, and were redrawn.", again)
    tracks = len(animal)
    return Individuals(
        animal, coefficients[:, None], np.zeros((tracks, 1, 1, 0)), np.zeros((tracks, 1))
    )


def _in_states(
    scenario: Scenario, estimates: StateEstimates, animal: Ints, natural: Floats, errors: Any
) -> Individuals:
    """Animals that switch between states. `errors`, if any, is as in `draw_individuals`."""
    index, tracks = estimates.index, len(animal)
    theta = np.pad(estimates.by_animal[animal], ((0, 0), (0, 1)))
    natural = np.tile(natural, (tracks, estimates.states, 1))

    def coefficients() -> Floats:
        return np.concatenate([theta[:, index.beta], natural], axis=2)

    def are_proper() -> Bools:
        return is_proper(scenario, scenario.fixed(animal[0]), coefficients())

    for state in np.flatnonzero(~are_proper().all(axis=0)):
        raise improper(f"state {state + 1}")
    known = np.flatnonzero(np.isfinite(estimates.params))
    rows = np.arange(tracks if errors else 0)
    for attempt in range(_MOST_DRAWS):
        if not len(rows):
            still = expit(theta[:, index.still]).sum(axis=2)
            return Individuals(animal, coefficients(), theta[:, index.logits[:-1]], still)
        error = _estimation_error(estimates, known, len(rows), errors(rows, attempt))
        theta[np.ix_(rows, known)] = estimates.by_animal[np.ix_(animal[rows], known)] + error
        rows = np.flatnonzero(~are_proper().all(axis=1))
    raise improper("a state", " in nearly every draw of its coefficients")


def _differences(estimates: Estimates, redrawn: Bools, size: int, rng: Any) -> Floats:
    """Of new animals from the population's mean."""
    out = np.zeros((size, len(redrawn)))
    if estimates.variation is not None and redrawn.any():
        # A product with an animal's property has no variance of its own.
        between = np.nan_to_num(estimates.variation.covariance[np.ix_(redrawn, redrawn)])
        out[:, redrawn] = _normal(between, size, rng)
    return out


def _errors(model: Fit, animal: int, redrawn: Bools, size: int, rng: Any) -> Floats:
    """Of estimation, in all of an animal's coefficients."""
    estimates, out = model.estimates, np.zeros((size, len(redrawn)))
    # Movement coefficients are strongly correlated, which only the animal's own matrix shows.
    own = estimates.by_animal_covariance[animal]
    shared = redrawn if estimates.variation else ~model.design.kernel_columns
    _require_errors(own[np.ix_(~shared, ~shared)])
    out[:, shared] = error = _estimation_error(estimates, np.flatnonzero(shared), size, rng)
    own = np.nan_to_num(own)
    follows = own[np.ix_(~shared, shared)] @ _inverse(own[np.ix_(shared, shared)])
    rest = own[np.ix_(~shared, ~shared)] - follows @ own[np.ix_(shared, ~shared)]
    dof = estimates.kernel_dof(~shared * 1.0, animal)
    out[:, ~shared] = error @ follows.T + _as_t(_normal(rest, size, rng), dof, rng)
    return out


def _estimation_error(estimates: Estimates, columns: Ints, size: int, rng: Any) -> Floats:
    """Draws from the t distribution that the reported intervals come from."""
    reported = estimates.covariance[np.ix_(columns, columns)]
    _require_errors(reported)
    return _as_t(_normal(reported, size, rng), estimates.dof[columns], rng)


def _as_t(normal: Floats, dof: Floats | float, rng: Any) -> Floats:
    """One rank of chi-squared serves a whole draw, so each term has its own t and stays in step."""
    dof = np.minimum(dof, 1e9)
    return normal / np.sqrt(special.chdtri(dof, rng.random((len(normal), 1))) / dof)


def _require_errors(covariance: Floats) -> None:
    if np.isnan(covariance).any():
        raise InputError(
            "uncertainty=True needs a standard error for every term, and this model lacks "
            "some. If it was fitted, see its notes, or fit it with cov='model'."
        )


def _as_correlation(covariance: Floats) -> tuple[Floats, Floats]:
    """Terms differ in scale by many powers of ten, which a decomposition would not survive."""
    sd = np.sqrt(np.diag(covariance).clip(0))
    sd[sd == 0] = 1
    return covariance / np.outer(sd, sd), sd


def _inverse(covariance: Floats) -> Floats:
    correlation, sd = _as_correlation(covariance)
    return np.linalg.pinv(correlation, hermitian=True) / np.outer(sd, sd)


def _normal(covariance: Floats, size: int, rng: Any) -> Floats:
    correlation, sd = _as_correlation(covariance)
    variances, axes = np.linalg.eigh(correlation)
    return rng.normal(size=(size, len(sd))) * np.sqrt(variances.clip(0)) @ axes.T * sd
