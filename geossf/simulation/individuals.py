"""Who is simulated: each track's animal and its coefficients."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from geossf.core.dropped import log
from geossf.core.errors import InputError, listing
from geossf.models.estimators.estimates import Estimates
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.models.results.fit import Fit
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.simulation.draws import (
    Errors,
    OfEachGroup,
    OfEachTrack,
    excess,
    inverse,
    normal,
    require_errors,
)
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

    def errors(rows: Ints, attempt: int) -> Errors:
        return OfEachTrack(len(rows), rng) if group is None else OfEachGroup(group[rows], attempt)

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
    together = group is not None and len(np.unique(animal)) > 1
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
                drawn += _errors(model, k, redrawn, together, errors(rows, attempt))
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
    several = estimates.by_animal_covariance.size > 0  # whose homes have errors of their own
    homing = index.beta[:, scenario.model.design.home_columns & several]
    known = np.setdiff1d(np.flatnonzero(np.isfinite(estimates.params)), homing)
    rows = np.arange(tracks if errors else 0)
    for attempt in range(_MOST_DRAWS):
        if not len(rows):
            still = expit(theta[:, index.still]).sum(axis=2)
            return Individuals(animal, coefficients(), theta[:, index.logits[:-1]], still)
        theta[rows, :-1] = estimates.by_animal[animal[rows]]
        reported = estimates.covariance[np.ix_(known, known)]
        theta[np.ix_(rows, known)] += errors(rows, attempt)(reported, estimates.dof[known])
        for k in np.unique(animal[rows]) if homing.size else ():
            own = rows[animal[rows] == k]
            error = errors(own, attempt)(estimates.by_animal_covariance[k], np.inf, k)
            theta[own[:, None, None], homing] += error[:, None]
        rows = np.flatnonzero(~are_proper().all(axis=1))
    raise improper("a state", " in nearly every draw of its coefficients")


def _differences(estimates: Estimates, redrawn: Bools, size: int, rng: Any) -> Floats:
    """Of new animals from the population's mean."""
    out = np.zeros((size, len(redrawn)))
    if estimates.variation is not None and redrawn.any():
        # A product with an animal's property has no variance of its own.
        between = np.nan_to_num(estimates.variation.covariance[np.ix_(redrawn, redrawn)])
        out[:, redrawn] = normal(between, size, rng)
    return out


def _errors(model: Fit, animal: int, redrawn: Bools, together: bool, errors: Errors) -> Floats:
    """Of estimation, in all of an animal's coefficients.

    Animals that are `together` in a group share the errors of the population's slopes, which
    would otherwise cancel among them. Each adds what its own slopes have beyond those.
    """
    estimates, habitat = model.estimates, ~model.design.kernel_columns
    shared = habitat if estimates.variation is None else redrawn
    if together:
        shared = habitat | ~estimates.own
    own, among = estimates.by_animal_covariance[animal], np.ix_(shared, shared)
    require_errors(own[np.ix_(~shared, ~shared)])
    error = errors(estimates.covariance[among], estimates.dof[shared])

    # Movement coefficients are strongly correlated, which only the animal's own matrix shows.
    own, loadings = np.nan_to_num(own), np.eye(len(shared))
    follows = own[np.ix_(~shared, shared)] @ inverse(own[among])
    loadings[np.ix_(~shared, shared)] = follows
    rest = np.zeros_like(own)
    rest[np.ix_(~shared, ~shared)] = (
        own[np.ix_(~shared, ~shared)] - follows @ own[np.ix_(shared, ~shared)]
    )
    if estimates.variation is not None and not redrawn.any():
        rest[among] = excess(own[among], estimates.covariance[among])
    drawn = errors(rest, estimates.kernel_dof(~shared * 1.0, animal), animal)
    drawn[:, shared] += error
    return drawn @ loadings.T
