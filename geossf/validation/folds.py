"""Cutting a study into folds of whole animals, or of contiguous time."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from geossf.errors import InputError, listing, unknown
from geossf.models.estimation.covariance import FEWEST_ANIMALS
from geossf.models.preparation.problem import Problem
from geossf.numerics.compiled import Ints

FOLDS, MOST_FOLDS = 5, 1_000
_FEWEST_A_FOLD = 10


class Folds(NamedTuple):
    by: str
    labels: list[str]
    """What each fold holds out."""
    of_used: Ints
    """The fold of each used row of the choices; -1 for one that is never held out."""
    how: str
    """A phrase that says what is held out."""


def split(problem: Problem, by: str | None, folds: int | None, fewest_to_fit: int = 1) -> Folds:
    """`fewest_to_fit` is the number of animals that the model cannot do without."""
    choices, animals = problem.data.choices, len(problem.animals)
    if folds is not None and (not isinstance(folds, Integral) or not 2 <= folds <= MOST_FOLDS):
        raise InputError(f"folds is a whole number from 2 to {MOST_FOLDS:,}; got {folds!r}.")
    ordered = choices.times() is not None or choices.units[0] == "steps"
    if by is None:
        enough = animals >= max(FEWEST_ANIMALS, fewest_to_fit + 1, folds or 0)
        by = "animal" if enough or (animals > 1 and not ordered) else "time"
    if by == "animal":
        return _by_animal(problem, folds or min(FOLDS, animals), fewest_to_fit)
    if by != "time":
        raise unknown("way to hold out called", by, ["animal", "time"])
    if not ordered:
        raise InputError(
            "The table has no times, so no stretch of time can be held out. Give it the times of "
            "the fixes in t_, or several animals in id_ and by='animal'."
        )
    return _by_time(problem, folds or FOLDS)


def _by_animal(problem: Problem, folds: int, fewest_to_fit: int) -> Folds:
    choices, names = problem.data.choices, np.array(problem.animals)
    if len(names) < folds:
        raise InputError(f"{folds} folds need {folds} animals, and there are {len(names)}.")
    if len(names) - np.ceil(len(names) / folds) < fewest_to_fit:
        raise InputError(
            f"The model needs {fewest_to_fit} animal(s) besides those held out, and there are "
            f"{len(names)} in all. Use by='time'."
        )
    # Dealt out in order of sex and the like, so that every training part has all kinds.
    properties = [c.by_animal for c in problem.design.covariates.values() if c.by_animal]
    fold = np.argsort(np.lexsort(np.vstack([np.arange(len(names)), *properties]))) % folds
    of_name = dict(zip(names, fold, strict=True))
    of_animal = np.array([of_name.get(name, -1) for name in choices.animals])
    labels = [listing(names[fold == k], 3) for k in range(folds)]
    how = "each animal" if folds == len(names) else f"each of {folds} groups of animals"
    return Folds("animal", labels, of_animal[choices.per_row(choices.animal)[choices.case]], how)


def _by_time(problem: Problem, folds: int) -> Folds:
    choices = problem.data.choices
    kept = np.flatnonzero(problem.data.keep[choices.case])
    if len(kept) < folds * _FEWEST_A_FOLD:
        raise InputError(
            f"{folds} folds need at least {folds * _FEWEST_A_FOLD} {choices.units[0]}, and there "
            f"are {len(kept)}. Use fewer folds."
        )
    times = choices.times()
    moments = kept if times is None else times[kept]
    animal = choices.per_row(choices.animal)[choices.case]
    fold = np.full(len(animal), -1)
    for own in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(animal[kept])) + 1):
        fold[kept[own]] = equal_parts(moments[own], folds)
    how = f"each of {folds} contiguous parts of every track"
    how += ", in the order of the step ids," if times is None else ""
    return Folds("time", [f"part {k + 1} of {folds}" for k in range(folds)], fold, how)


def equal_parts(moments: np.ndarray, parts: int) -> Ints:
    """Which of some equally full, contiguous parts each moment is in. Ties stay together."""
    return np.searchsorted(np.sort(moments), moments) * parts // len(moments)
