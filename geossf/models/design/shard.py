"""Some strata of a study with their variables, and the small answers that they can give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from geossf.availability.choices import EXCLUDED, Choices, Kind
from geossf.core.dropped import Dropped
from geossf.core.errors import InputError
from geossf.landscape.landscape import Landscape
from geossf.models.design.covariates import gather
from geossf.models.design.limits import Extent
from geossf.models.design.matrix import Matrix
from geossf.models.design.program import Variable, evaluate
from geossf.models.formula.expressions import Tree
from geossf.numerics import centring
from geossf.numerics.compiled import Bools, Floats, Ints

MOST_CLASSES = 500
_WIDEST_OFFSET = 80  # past which its exponential overflows in single precision
PLACES = ("sl_", "x_")  # columns whose sums tell one set of rows from another


def require_few_classes(name: str, classes: int) -> None:
    if classes > MOST_CLASSES:
        raise InputError(f"{name} has more than {MOST_CLASSES} classes. Is it a number?")


class Census(NamedTuple):
    """The kept rows, summed up. Arrays have an entry for each animal of the study."""

    dropped: Dropped
    used: Ints
    known: Floats
    """The weight of the kept available rows, and `offered` that of all in their strata."""
    offered: Floats
    fingerprint: Floats
    """The numbers of used rows and of all rows, then other sums."""
    varying: frozenset[str]
    """The variables that differ within some stratum."""
    categories: dict[str, tuple[str, ...] | None]
    total: dict[str, float]
    """Of each variable over the used rows; `least` and `most` are by animal."""
    least: dict[str, Floats]
    most: dict[str, Floats]
    extents: dict[str, Extent]
    """Of each number, over all kept rows."""


class Survey(NamedTuple):
    """What is worth keeping of one pass over a shard."""

    census: Census
    used: dict[str, Variable]
    """In the used rows, and only precise enough to describe them."""

    def sums(self, trees: list[Tree]) -> Floats:
        values = evaluate(trees, self.used, self.census.used.sum())
        return np.sum([values, values**2, (values != 0) & (values != 1)], axis=2)


@dataclass(frozen=True)
class Shard:
    """Rows are not removed, but marked in `keep`."""

    choices: Choices
    animal: Ints
    """Each stratum's index among the animals of the whole study."""
    variables: dict[str, Variable]
    keep: Bools
    dropped: Dropped
    offset: Tree | None = None

    @classmethod
    def of(
        cls,
        choices: Choices,
        animal: Ints,
        names: list[str],
        land: Landscape | None,
        of_animals: dict[str, Floats],
    ) -> "Shard":
        """The rows that are not excluded, and have a value for every variable."""
        choices = choices.drawn()
        variables = gather(names, choices, land)
        variables |= {name: Variable(v[animal], per_stratum=True) for name, v in of_animals.items()}
        shard = cls(choices, animal, variables, np.ones(choices.size, bool), Dropped())
        if choices.exclude is not None and choices.kind is Kind.STEPS:
            shard = shard.without(choices.excluded(), EXCLUDED)
        for name, (values, _, per_stratum) in variables.items():
            if (missing := np.isnan(values)).any():
                why = f"with no value of {name.partition('[')[0]}"
                shard = shard.without(choices.per_row(missing) if per_stratum else missing, why)
        return shard

    def __sizeof__(self) -> int:
        return self.choices.size * 8 * (4 + len(self.variables))  # so that Dask does not move it

    @cached_property
    def case(self) -> Bools:
        return self.choices.case & self.keep

    @cached_property
    def weight(self) -> Any:
        """Each row's weight as something available; merely true or false, where that says all."""
        if "weight_" not in self.choices.rows:
            return self.keep
        return np.multiply(self.choices.weight, self.keep, dtype=np.float32)

    @cached_property
    def used(self) -> tuple[dict[str, Variable], Ints]:
        """The variables in the used rows alone, and the stratum of each of those rows."""
        rows = np.flatnonzero(self.case)
        strata = np.searchsorted(self.choices.offsets, rows, side="right") - 1
        variables = {
            name: Variable(values[strata if per_stratum else rows].astype(float), categories)
            for name, (values, categories, per_stratum) in self.variables.items()
        }
        return variables, strata

    def without(self, rows: Bools, why: str | None = None) -> Self:
        """With no reason, the rows are set aside and not counted as lost."""
        dropped = Dropped(self.dropped)
        keep = self.choices.surviving(self.keep, rows, why or "", dropped)
        return replace(self, keep=keep, dropped=dropped if why else self.dropped)

    def without_nonzero(self, tree: Tree, why: str) -> Self:
        return self.without(self.values(tree) != 0, why)

    def with_offset(self, offset: Tree) -> Self:
        return replace(self, offset=offset)

    def weight_with_offset(self) -> Any:
        """An offset multiplies the weights. Like the columns, it is centred on the used rows."""
        if self.offset is None:
            return self.weight
        offset, strata = self.values(self.offset).astype(float), self.used[1]
        totals = np.bincount(strata, offset[self.case], len(self.animal))
        means = totals / np.bincount(strata, minlength=len(totals)).clip(1)
        centred = np.where(self.weight > 0, offset - self.choices.per_row(means), 0)
        if not abs(centred).max() < _WIDEST_OFFSET:
            raise InputError(
                "The offset is undefined in some rows, or makes one far likelier than any fit "
                "could undo. It is on the scale of logarithms, as in offset(log(p))."
            )
        return self.weight * np.exp(centred)

    def only_used(self, chosen: Bools) -> Self:
        """Part of the data, such as a season or a fold: `chosen` marks its used rows."""
        others = self.case.copy()
        others[self.case] = ~chosen
        return self.without(others)

    def matrix(self, trees: list[Tree]) -> Floats:
        """The trees' values in all rows, kept or not."""
        return evaluate(trees, self.variables, len(self.keep), self.choices.offsets)

    def values(self, tree: Tree) -> Floats:
        plain = tree[0] == "var" and not self.variables[tree[1]].per_stratum
        return self.variables[tree[1]].values if plain else self.matrix([tree])[0]

    def to_learn_from(self, tree: Tree) -> Floats:
        """A tree's values in the kept rows, as in R.

        Points that only stand for areas do not count, or their number would change the scale.
        """
        rows = self.case if self.choices.stand_for_areas else self.keep
        return self.values(tree) if rows.all() else self.values(tree)[rows]

    def survey(self, animals: int) -> Survey:
        used = {n: v._replace(values=v.values.astype(np.float32)) for n, v in self.used[0].items()}
        return Survey(self._census(animals), used)

    def _census(self, animals: int) -> Census:
        choices, (used, strata) = self.choices, self.used
        animal = self.animal[strata]
        firsts = np.flatnonzero(np.diff(animal, prepend=-1))

        def extreme(pick: Any, values: Floats, nothing: float) -> Floats:
            found = np.full(animals, nothing)
            found[animal[firsts]] = pick.reduceat(values, firsts)
            return found

        sizes = centring.count(self.keep, choices.offsets).astype(float)
        sums = [len(strata), sizes.sum(), sizes @ sizes]
        for name in PLACES:
            if name in choices.rows and choices.rows[name].dtype.kind == "f":
                sums.append(centring.signature(np.asarray(choices.rows[name], float), self.keep))
        known: Any
        offered: Any
        known = offered = np.ones(animals)
        if choices.stand_for_areas:
            area = choices.weight * (~choices.case & choices.per_row(sizes > 0))
            whose = choices.per_row(self.animal)
            known, offered = (
                np.bincount(whose, each, animals) for each in (area * self.keep, area)
            )
        return Census(
            self.dropped,
            np.bincount(animal, minlength=animals),
            known,
            offered,
            np.array(sums),
            frozenset(
                name
                for name, (values, _, per_stratum) in self.variables.items()
                if not per_stratum and centring.varies(values, self.keep, choices.offsets)
            ),
            {name: each.categories for name, each in used.items()},
            {name: each.values.sum() for name, each in used.items()},
            {name: extreme(np.minimum, each.values, np.inf) for name, each in used.items()},
            {name: extreme(np.maximum, each.values, -np.inf) for name, each in used.items()},
            self._extents(),
        )

    def _extents(self) -> dict[str, Extent]:
        kept = slice(None) if self.keep.all() else self.keep
        return {
            name: Extent.of(self.used[0][name].values if per_stratum else values[kept])
            for name, (values, categories, per_stratum) in self.variables.items()
            if categories is None
        }

    def class_counts(self, name: str) -> dict[float, Ints]:
        """For each class by its code: its wins, losses, uses and offers."""
        values, labels, per_stratum = self.variables[name]
        if labels is None:
            codes, found = pd.factorize(values)
        else:
            codes, found = np.fmax(values, 0), np.arange(len(labels))
        require_few_classes(name, len(found))
        codes = codes.clip(0).astype(np.int16)
        codes = self.choices.per_row(codes) if per_stratum else codes
        counts = centring.class_counts(
            codes, len(found), self.case, self.weight, self.choices.offsets
        )
        return dict(zip(found.astype(float).tolist(), counts, strict=True))

    def design_matrix(self, animal: Ints, trees: list[Tree], precision: Any) -> Matrix:
        X, times = self.matrix(trees), self.choices.times()
        kept = self.keep[self.choices.case]
        times = None if times is None else times[kept]
        weight = self.weight_with_offset()
        if weight.dtype == bool and precision is np.float64:
            weight = weight.astype(np.float32)  # as others' are, or the loops would compile twice
        matrix = Matrix.of(X, self.case, weight, self.choices.offsets, animal, times)
        return replace(matrix, X=X.astype(precision, copy=False), kept=kept)
