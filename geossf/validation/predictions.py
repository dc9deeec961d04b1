"""What a model predicts for data that it was not fitted to, fold by fold."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from geossf.availability.choices import Choices
from geossf.availability.controls import FEWEST_STEPS
from geossf.availability.distributions import Kernel
from geossf.core.dropped import Dropped, log, quietly
from geossf.core.errors import FitError, InputError
from geossf.core.shards import Shards
from geossf.models.design.design import MOVEMENT, Design
from geossf.models.design.matrix import Matrix
from geossf.models.design.problem import Problem, build_problem
from geossf.models.design.program import Variable
from geossf.models.design.shard import Shard
from geossf.models.design.sharing import Sharing
from geossf.models.estimators.estimates import Estimates
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.models.results.fit import Fit
from geossf.models.results.model import source_of
from geossf.models.solvers.likelihood import animal_sums
from geossf.models.solvers.newton import maximise
from geossf.numerics.centring import count
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.numerics.probabilities import normalise
from geossf.validation.folds import Folds, split
from geossf.validation.forecasts import as_if_drawn_from, log_mixture, state_forecasts

Progress = Callable[[float], object] | None
_ROW = "row_of_the_fit_"
_STRUCTURE = ("case_", "weight_", "crs_")  # the columns that say what a row is


class Prediction(NamedTuple):
    """A shard's held-out rows, and what the rest of the data make of them."""

    choices: Choices
    design: Design
    """The training part's, with its own scaling and classes."""
    random: list[list[int]]
    """Its columns with random slopes."""
    X: Floats
    eta: Floats
    """The linear predictor, with the training part's coefficients."""
    selection: Floats
    """The part of `eta` that depends on the habitat where a row goes."""
    dropped: Dropped
    unselective: Floats | None = None
    """With behavioural states, `eta` without its selection."""

    @property
    def rows(self) -> Ints:
        """The rows' positions in their shard."""
        return self.choices.rows[_ROW]

    def refitted(self, columns: Bools, eta: Floats) -> Floats:
        """`eta` with these columns fitted anew to each animal, and everything else held fixed.

        The result is normalised: in each stratum, `sum(weight * exp(eta))` is 1.
        """
        choices, weight = self.choices, np.array(self.choices.weight, float)
        shifted, shares = normalise(eta, weight, choices.offsets)
        if not columns.any():
            return shifted
        # As weights, the shares hold the rest fixed.
        arrays = choices.case, shares.astype(np.float32), choices.offsets, choices.animal
        matrix = Matrix.of(self.X[columns], *arrays)
        alone = Sharing.nothing(len(choices.animals), len(matrix.X))
        solution = maximise(partial(animal_sums, matrix), alone)
        change = linear(solution.coefficients, matrix.X, choices)
        return normalise(eta + change, weight, choices.offsets)[0]


@dataclass
class HoldOut:
    """A fit, the folds of its data, and an account of what could not be predicted."""

    fit: Fit
    problem: Problem
    folds: Folds
    dropped: Dropped = field(default_factory=Dropped)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit, by: str | None, folds: int | None, client: Any = None) -> Self:
        if require_fit(fit).estimator.absolute:
            raise InputError(
                "Held-out checks are for an RSF or a step model, not an RSPF. To check how its "
                "terms rank places, fit them with fit_rsf."
            )
        problem = source_of(fit).problem(client=client, whole=True)
        return cls(fit, problem, split(problem, by, folds, fit.estimator.fewest_animals))

    def predictions(self, progress: Progress = None) -> Iterator[tuple[int, Shards]]:
        """Each fold that can be predicted, with a `Prediction` or None for each shard.

        The other folds are noted, and two must be left.
        """
        labels, done = self.folds.labels, 0
        for fold, label in enumerate(labels):
            try:
                with quietly():
                    predictions = self._predict(fold)
            except (FitError, InputError) as error:
                self.notes.append(f"Fold {fold + 1} ({label}) is left out. {error}")
            else:
                done += 1
                yield fold, predictions
            if progress:
                progress((fold + 1) / len(labels))
        if done < 2:
            raise FitError(
                f"Only {done} of the {len(labels)} folds can be predicted from the others. "
                f"{self.notes[0]} Try another `by`, other `folds` or a simpler model."
            )
        self.notes += [f"Left out {n:,} {why}." for why, n in self.dropped.items()]
        for note in self.notes:
            log.warning(note)

    def _predict(self, fold: int) -> Shards:
        data, held = self.problem.data, self.folds.of_used == fold
        if not held.any():
            raise FitError("It is empty, since too many times are equal.")
        training = replace(self.folds.part(data, fold, held=False), levels={}, separated=[])
        trained = build_problem(self.problem.formula, training, source_of(self.fit).families)
        penalties = {smooth.name: smooth.penalty for smooth in self.fit.design.smooths}
        trained = replace(trained, design=trained.design.with_penalties(penalties))
        design, estimates = self.fit.estimator.estimate(trained, "model")
        coefficients = coefficients_by_animal(
            data.choices.animals, trained.animals, design, estimates
        )
        if not np.isfinite(coefficients[self.problem.index]).all():
            raise FitError("The other animals are too few to estimate every term.")
        model = design, trained.random, coefficients
        predictions = self.folds.part(data, fold, held=True).shards.then(
            _predicted, *model, keep=True
        )
        if isinstance(estimates, StateEstimates):
            forecasts = state_forecasts(self.problem, design, estimates)
            size = np.diff(data.choices.offsets).max()
            states = estimates, forecasts, data.choices.sampling.own_kernels(), size
            predictions = predictions.then(_in_states, *states, keep=True)
        sizes, losses = zip(*predictions.ask(_account), strict=True)
        lost = sum(map(Counter, losses), Counter[str]())
        if not any(sizes):
            raise FitError(f"It has only {' and '.join(lost)}.")
        for why, n in lost.items():
            self.dropped.add(why, n)
        return predictions


def _predicted(
    shard: Shard, design: Design, random: list[list[int]], coefficients: Floats
) -> Prediction | None:
    if not len(rows := np.flatnonzero(shard.keep)):
        return None
    whole, sizes = shard.choices, count(shard.keep, shard.choices.offsets)
    needed = (*_STRUCTURE, *MOVEMENT) if design.transitions else _STRUCTURE
    choices = replace(
        whole,
        strata=whole.strata.filter(["id_", "step_id_", "t1_", "ta_"]),
        rows={name: whole.rows[name] for name in needed if name in whole.rows},
        observed=whole.observed.filter(["t_"]),
    ).take(shard.keep)
    choices = replace(choices, rows={**choices.rows, _ROW: rows})
    X = design.matrix(
        {
            name: Variable(values.repeat(sizes) if per_stratum else values[rows], categories)
            for name, (values, categories, per_stratum) in shard.variables.items()
        }
    )
    own = coefficients[np.unique(shard.animal[sizes > 0])]
    habitat = np.array([design.reads_habitat(t) for t in design.trees]) & ~design.kernel_columns
    eta, selection = (linear(b, X, choices) for b in (own, own * habitat))
    if shard.offset:  # which bears on what is recorded, as the held-out rows were
        offset = shard.values(shard.offset)[rows]
        eta, selection = eta + offset, selection + offset
    keep = _predictable(choices, np.isfinite(eta), design, lost := Dropped())
    if not keep.all():
        choices, X = choices.take(keep), np.ascontiguousarray(X[:, keep])
        eta, selection = eta[keep], selection[keep]
    return Prediction(choices, design, random, X, eta, selection, lost)


def _in_states(
    plain: Prediction | None,
    estimates: StateEstimates,
    forecasts: pd.DataFrame,
    kernels: dict[str, Kernel],
    size: int,
) -> Prediction | None:
    """The prediction of behavioural states, from that of their tentative kernel.

    It is for the steps that a model with one state would have, and its rows are weighted as if they
    were that model's controls. So the scores of the two compare.
    """
    if plain is None:
        return None
    design, choices = plain.design, plain.choices
    usable = next(iter(kernels.values())).usable(choices.strata["ta_"].to_numpy(float))
    if not (keep := choices.per_row(usable)).any():
        return None
    choices, X = choices.take(keep), np.ascontiguousarray(plain.X[:, keep])
    chances = forecasts.loc[choices.strata["step_id_"]].to_numpy()
    habitat = np.array([design.reads_habitat(tree) for tree in design.trees])
    offset, beta = plain.selection[keep], estimates.fitted.beta
    moving, selecting = (beta * ~habitat) @ X, (beta * habitat) @ X + offset
    drawn = as_if_drawn_from(choices, kernels, size)
    return plain._replace(
        choices=replace(choices, rows={**choices.rows, "weight_": choices.weight * np.exp(drawn)}),
        X=X,
        eta=log_mixture(chances, moving + selecting, choices) - drawn,
        selection=(chances.repeat(np.diff(choices.offsets), axis=0).T * selecting).sum(axis=0),
        unselective=log_mixture(chances, moving, choices) - drawn,
    )


def _predictable(choices: Choices, known: Bools, design: Design, lost: Dropped) -> Bools:
    why = "in a class for which the training part has no estimate"
    keep = choices.surviving(np.ones_like(known), ~known, why, lost)
    if design.kernel_columns.any():
        steps = np.bincount(choices.animal, count(choices.case & keep, choices.offsets))
        few = choices.per_row((steps < FEWEST_STEPS)[choices.animal])
        why = f"of an animal with under {FEWEST_STEPS} in the fold, too few for a kernel"
        keep = choices.surviving(keep, few, why, lost)
    return keep


def _account(prediction: Prediction | None) -> tuple[int, Dropped]:
    return (0, Dropped()) if prediction is None else (len(prediction.eta), prediction.dropped)


def require_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(f"The first argument is one fitted model; got a {type(fit).__name__}.")
    return fit


def expected_uses(eta: Floats, choices: Choices, keep: Bools | bool = True) -> Floats:
    """Each stratum's uses, shared among its rows in proportion to `weight * exp(eta)`."""
    weight = np.multiply(choices.weight, keep, dtype=float)
    shares = normalise(eta, weight, choices.offsets)[1]
    return shares * choices.per_row(count(choices.case & keep, choices.offsets))


def coefficients_by_animal(
    animals: list[str], seen: list[str], design: Design, estimates: Estimates
) -> Floats:
    """Each animal's own coefficients if training gave it a full set, or else the population's.

    With behavioural states, they are those of the tentative kernel.
    """
    if isinstance(estimates, StateEstimates):
        return np.tile(estimates.tentative(design), (len(animals), 1))
    pairs = zip(seen, estimates.by_animal, strict=True)
    own = {name: row for name, row in pairs if np.isfinite(row).all()}
    return np.array([own.get(name, estimates.params) for name in animals])


def linear(coefficients: Floats, X: Floats, choices: Choices) -> Floats:
    """The linear predictor, from a row of coefficients for each animal."""
    parts = zip(coefficients, np.split(X, animal_bounds(choices)[1:-1], axis=1), strict=True)
    return np.concatenate([np.einsum("k,ki->i", beta, own) for beta, own in parts])


def animal_bounds(choices: Choices) -> Ints:
    """Animal `k` has the rows `bounds[k]:bounds[k + 1]`."""
    return choices.offsets[np.searchsorted(choices.animal, np.arange(len(choices.animals) + 1))]
