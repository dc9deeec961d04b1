"""The likelihood of a design matrix, summed by animal on all cores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from geossf.numerics.centring import centre, count
from geossf.numerics.compiled import Bools, Floats, Ints, in_threads
from geossf.numerics.likelihood import accumulate
from geossf.numerics.skew import accumulate_skew

# Work is cut into parts by the data alone, so sums do not depend on the number of threads.
_PART_ROWS = 8_192
_MOST_PARTS = 512


class Sums(NamedTuple):
    """The log-likelihood, its gradient and its negative Hessian, for each of some groups."""

    loglik: Floats
    score: Floats
    information: Floats

    def by(self, group: Ints, groups: int) -> "Sums":
        """Added up within larger groups."""
        return Sums(*(add_by(values, group, groups) for values in self))


def add_by(values: np.ndarray, group: Ints, groups: int) -> np.ndarray:
    """The sum of `values` along their first axis, within each group."""
    totals = np.zeros((groups, *values.shape[1:]), values.dtype)
    np.add.at(totals, group, values)
    return totals


@dataclass(frozen=True)
class Likelihood:
    X: Floats
    """A row for each term, centred on the used rows of each stratum."""
    case: Bools
    weight: Floats
    offsets: Ints
    used: Floats
    """The number of used rows in each stratum."""
    animal: Ints
    """Each stratum's animal, in ascending order."""

    @classmethod
    def of(
        cls, X: Floats, case: Bools, weight: Floats, offsets: Ints, animal: Ints
    ) -> tuple[Self, Ints]:
        """Centres `X` in place. Also gives each animal's `signs`, as `centring.centre` counts."""
        self = cls(X, case, weight, offsets, count(case, offsets).astype(float), animal)
        signs = np.empty((len(self.parts) - 1, len(X), 3), np.int64)
        arrays = X, case, weight, offsets, self.parts, signs
        in_threads(centre, len(signs), *arrays, grain=self.grain)
        return self, add_by(signs, animal[self.parts[:-1]], self.animals)

    @property
    def grain(self) -> int:
        """The fewest parts that are worth a thread."""
        return 1 if self.X.size > 100_000 else _MOST_PARTS

    @property
    def animals(self) -> int:
        return int(self.animal[-1]) + 1

    @cached_property
    def parts(self) -> Ints:
        return self.parts_within(self.animal)

    def parts_within(self, group: Ints) -> Ints:
        """Bounds of runs of strata, each of modest size and within one group."""
        rows = max(_PART_ROWS, self.offsets[-1] // _MOST_PARTS)
        changes = (np.diff(group) != 0) | (np.diff(self.offsets[:-1] // rows) != 0)
        return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(group)]])

    def __call__(self, coefficients: Floats) -> Sums:
        """Each animal's sums, given a row of coefficients for each animal."""
        sums = self.in_parts(coefficients, self.parts)
        return sums.by(self.animal[self.parts[:-1]], self.animals)

    def in_parts(self, coefficients: Floats, parts: Ints) -> Sums:
        size, terms = len(parts) - 1, len(self.X)
        sums = Sums(np.zeros(size), np.zeros((size, terms)), np.zeros((size, terms, terms)))
        self._run(accumulate, coefficients, parts, *sums)
        sums.information[:] += np.tril(sums.information, -1).swapaxes(1, 2)
        return sums

    def skew(self, coefficients: Floats, directions: Floats) -> Floats:
        """For each animal, the gradient of its information summed along its `directions`."""
        animal = self.animal[self.parts[:-1]]
        skew = np.zeros((len(animal), len(self.X)))
        directions = np.ascontiguousarray(directions[animal])
        self._run(accumulate_skew, coefficients, self.parts, directions, skew)
        return add_by(skew, animal, self.animals)

    def _run(self, loop: Any, coefficients: Floats, parts: Ints, *more: Floats) -> None:
        beta = np.ascontiguousarray(coefficients[self.animal[parts[:-1]]])
        arrays = self.X, self.weight, self.offsets, self.used, parts, beta, *more
        in_threads(loop, len(beta), *arrays, grain=self.grain)
