"""A model's recipe: how to compute its columns from raw covariates, anywhere."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from geossf.availability.homes import HOME
from geossf.core.errors import InputError, unknown
from geossf.core.names import TIME_TERMS, at_position, decode, source_layer
from geossf.models.design.limits import Extent, held_level
from geossf.models.design.program import Variable, evaluate
from geossf.models.formula.expressions import Tree, class_label, factors_of, names_in
from geossf.numerics.compiled import Bools, Floats

MOVEMENT = ("sl_", "ta_")
_FROM_SHORTHAND = {"log_sl_": ("sl_", np.exp), "cos_ta_": ("ta_", np.arccos)}


class Smooth(NamedTuple):
    """One penalised curve of `x`, which multiplies `by`."""

    name: str
    x: Tree
    by: Tree
    span: tuple[float, float]
    """The first and the last knot."""
    cyclic: bool
    penalty: float | None
    """Stated or, in a fit, chosen. The likelihood loses it times half the integral of f''(x)²."""


class Column(NamedTuple):
    """One coefficient. `classes` says that it is one of a term's classes."""

    name: str
    term: str
    tree: Tree
    classes: bool = False
    smooth: Smooth | None = None
    penalised: bool = False


class Covariate(NamedTuple):
    """What a variable was like in the used rows."""

    typical: float
    """The mean, or the reference class."""
    low: float
    high: float
    varies: bool
    """Whether it differs among the rows of a stratum, as habitat and movement do."""
    levels: tuple[str, ...] | None = None
    labelled: bool = False
    """Whether values are indices into `levels`, as opposed to plain numbers."""
    by_animal: tuple[float, ...] | None = None
    """Each animal's value, if it has only one."""
    extent: Extent | None = None
    """Of a number. A stated model has none, nor one that version 0.1 saved."""
    shares: tuple[float, ...] | None = None
    """Of the used rows, in each of `levels`, for the classes that a step can choose among."""

    def variable(self, values: Any) -> Variable:
        return Variable(np.atleast_1d(values).astype(float), self.levels if self.labelled else None)

    def encode(self, name: str, given: Any) -> Variable:
        """A user's numbers or class labels."""
        given = np.atleast_1d(np.asarray(given, object))
        if self.levels is None:
            numbers = pd.to_numeric(given.ravel(), errors="coerce").astype(float)
            if not np.isfinite(numbers).all():
                raise InputError(f"{name} takes numbers, not {given[~np.isfinite(numbers)][0]!r}.")
            return Variable(numbers)
        labels = [class_label(value) for value in given]
        for label in set(labels) - set(self.levels):
            raise unknown(f"estimate for {name} =", label, self.levels)
        return self.variable([self.levels.index(x) if self.labelled else float(x) for x in labels])


@dataclass(frozen=True)
class Design:
    columns: tuple[Column, ...]
    covariates: dict[str, Covariate]
    guards: tuple[Tree, ...]
    """Trees that are zero wherever the model has an estimate: not so in a separated class."""
    transitions: tuple[Column, ...] = ()
    """With behavioural states, the columns of the log odds of a change."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def trees(self) -> list[Tree]:
        return [column.tree for column in self.columns]

    @property
    def smooths(self) -> dict[Smooth, list[int]]:
        """Each smooth, with its columns."""
        found: dict[Smooth, list[int]] = {}
        for k, column in enumerate(self.columns):
            if column.smooth:
                found.setdefault(column.smooth, []).append(k)
        return found

    @property
    def smooth_columns(self) -> Bools:
        return np.array([column.smooth is not None for column in self.columns], bool)

    def with_penalties(self, penalties: Mapping[str, float | None]) -> Self:
        """The same, with these penalties for the smooths of these names."""
        columns = list(self.columns)
        for smooth, own in self.smooths.items():
            stated = smooth._replace(penalty=penalties.get(smooth.name, smooth.penalty))
            for k in own:
                columns[k] = columns[k]._replace(smooth=stated)
        return replace(self, columns=tuple(columns))

    @property
    def transition_trees(self) -> list[Tree]:
        return held_level([column.tree for column in self.transitions], self.extents)

    @property
    def in_terms(self) -> list[str]:
        """The covariates that terms read. Others are of an offset, or of a term left out."""
        read = names_in(*(each.tree for each in (*self.columns, *self.transitions)))
        return [name for name in self.covariates if name in read]

    @property
    def extents(self) -> dict[str, Extent]:
        return {name: each.extent for name, each in self.covariates.items() if each.extent}

    def reads_habitat(self, tree: Tree) -> bool:
        """Whether a tree depends on where a step goes, beyond its length and turn."""
        return any(self.covariates[n].varies and n not in MOVEMENT for n in names_in(tree))

    @property
    def kernel_columns(self) -> Bools:
        """The columns that only shape an animal's own kernel, as `sl_:sex` and `home_` do."""
        changing, own = (self.split(tree)[0] for tree in self.trees), {*MOVEMENT, HOME}
        return np.array([{*names_in(*factors)} <= own for factors in changing], bool)

    @property
    def home_columns(self) -> Bools:
        """Those of `home_` alone. The size of its range is as much an animal's own as its steps."""
        return np.array([names_in(c.tree) == [HOME] and not c.smooth for c in self.columns], bool)

    def split(self, tree: Tree) -> tuple[tuple[Tree, ...], list[Tree]]:
        """A column's factors that can change within an animal, and those that cannot."""
        changing, personal = list[Tree](), list[Tree]()
        for factor in factors_of(tree):
            fixed = [self.covariates[name].by_animal for name in names_in(factor)]
            (personal if fixed and all(fixed) else changing).append(factor)
        return tuple(sorted(changing, key=repr)), personal

    def matrix(
        self, variables: Mapping[str, Variable], animal: int | None = None, *, guarded: bool = True
    ) -> Floats:
        """The columns, a row each, at these values and typical ones of the other covariates.

        The result is NaN wherever a value is missing or, if `guarded`, the model has no estimate.
        """
        complete = self.typical(animal) | dict(variables)
        for name, covariate in self.covariates.items():
            if complete[name].categories is not None and not covariate.labelled:
                raise InputError(f"{name} holds classes here, but the model has it as a number.")
        sizes = {len(variable.values) for variable in complete.values()} - {1}
        if len(sizes) > 1:
            raise InputError(f"Give one value or equally many of each; got {sorted(sizes)}.")
        trees = held_level(self.trees, self.extents)
        values = evaluate([*trees, *self.guards], complete, max(sizes, default=1))
        columns, guards = np.split(values, [len(self.columns)])
        columns[:, (guards != 0).any(axis=0) & guarded] = np.nan
        return columns

    def typical(self, animal: int | None = None) -> dict[str, Variable]:
        """Each covariate at its mean or reference class, or at one animal's own value."""
        return {
            name: c.variable(
                c.by_animal[animal] if c.by_animal and animal is not None else c.typical
            )
            for name, c in self.covariates.items()
        }

    def read(self, values: Any, suffixes: Iterable[str] = ("_end",)) -> dict[str, Variable]:
        """Variables from a user's dict or frame. A bare layer name takes one of `suffixes`."""
        if not isinstance(values, Mapping | pd.DataFrame | pd.Series):
            raise InputError(f"Give covariates as a dict or DataFrame, not {values!r}.")
        variables = {}
        for key, given in values.items():
            if key in _FROM_SHORTHAND:
                key, inverse = _FROM_SHORTHAND[key]
                if key in values:
                    continue
                given = inverse(np.asarray(given, float))
            times = self._times_called(str(key))
            for name in times or [self.covariate_name(str(key), suffixes)]:
                if name == key or not (times and name in values):
                    variables[name] = self.covariates[name].encode(name, given)
        return variables

    def covariate_name(self, name: str, suffixes: Iterable[str] = ("_end",)) -> str:
        """A covariate's whole name. A layer's name serves for its one focal mean, too."""
        candidates = name, *(name + suffix for suffix in suffixes), *self._times_called(name)
        in_terms = self.in_terms
        for candidate in candidates:
            alike = [each for each in in_terms if _without_focal(each) == candidate]
            if candidate in in_terms or len(alike) == 1:
                return candidate if candidate in in_terms else alike[0]
        for candidate in (each for each in candidates if each in self.covariates):
            if self.reads_habitat(("var", candidate)) and candidate not in names_in(*self.guards):
                raise InputError(
                    f"No term of the model has {candidate}, so it changes no selection. An offset "
                    "describes the collar, and is left out of log_rss, maps and simulations."
                )
            return candidate
        raise unknown("covariate in the model called", name, in_terms)

    def _times_called(self, name: str) -> list[str]:
        """The covariates that a bare `tod_` or `season` stands for: those at both ends."""
        ends = [at_position(name, position) for position in ("end", "start")]
        found = [each for each in (name, *ends) if each in self.covariates]
        bare = re.compile(rf"\b{re.escape(name)}\b")
        known = (
            name in TIME_TERMS or ends[0] in found or any(bare.search(c.term) for c in self.columns)
        )
        return found if known and not any(self.covariates[n].varies for n in found) else []


def _without_focal(name: str) -> str:
    layer = decode(name).layer
    return name.replace(layer, source_layer(layer))
