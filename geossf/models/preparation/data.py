"""The rows that a model is fitted to, with their variables, as they are screened."""

from dataclasses import dataclass, field, replace

import numpy as np

from geossf.availability.choices import Choices
from geossf.dropped import Dropped, log, quietly
from geossf.errors import InputError
from geossf.models.terms.expressions import Tree, names_in
from geossf.models.terms.program import Variable, evaluate
from geossf.numerics import centring
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.tracks.projection import LONLAT, transformer


@dataclass
class ModelData:
    """Choices and their variables. Rows are not removed, but marked in `keep`."""

    choices: Choices
    variables: dict[str, Variable]
    keep: Bools
    dropped: Dropped
    notes: list[str]
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The classes that each class variable has in the kept rows, the reference first."""
    separated: list[str] = field(default_factory=list)

    @classmethod
    def complete(cls, choices: Choices, variables: dict[str, Variable]) -> "ModelData":
        """The rows that have a value for every variable."""
        keep = np.ones(len(choices.case), bool)
        data = cls(choices, variables, keep, Dropped(choices.dropped), list(choices.notes))
        for name, (values, _, per_stratum) in variables.items():
            if (missing := np.isnan(values)).any():
                why = f"with no value of {name.partition('[')[0]}"
                data.remove(choices.per_row(missing) if per_stratum else missing, why)
                if not data.keep.any():
                    raise _nothing_left(name, choices)
        return data

    @property
    def case(self) -> Bools:
        return self.choices.case & self.keep

    @property
    def weight(self) -> Floats:
        return np.multiply(self.choices.weight, self.keep, dtype=np.float32)

    def remove(self, lost: Bools, why: str) -> None:
        self.keep = self.choices.surviving(self.keep, lost, why, self.dropped)

    def without(self, rows: Bools) -> "ModelData":
        """Part of the data, such as a season or a fold. The rest is not counted as lost."""
        with quietly():
            keep = self.choices.surviving(self.keep, rows, "", Dropped())
        return replace(self, keep=keep, notes=list(self.notes))

    def note(self, text: str) -> None:
        log.warning(text)
        self.notes.append(text)

    def matrix(self, trees: list[Tree]) -> Floats:
        """The trees' values in all rows, kept or not."""
        return evaluate(trees, self.variables, len(self.keep), self.choices.offsets)

    def varies(self, tree: Tree) -> bool:
        """Whether a tree reads a variable that differs among the rows of some stratum."""
        variables = [
            variable
            for name in names_in(tree)
            for column, variable in self.variables.items()
            if name in (column, column.partition("[")[0]) and not variable.per_stratum
        ]
        offsets = self.choices.offsets
        return any(centring.varies(v.values, self.keep, offsets) for v in variables)

    def fingerprint(self) -> list[float]:
        """Sums over the kept rows that tell one set of rows from another, in any order."""
        choices, kept = self.choices, slice(None) if self.keep.all() else self.keep
        sizes = centring.count(self.keep, choices.offsets).astype(float)
        sums = [np.count_nonzero(self.case), sizes.sum(), (sizes**2).sum()]
        for name in ("sl_", "x2_", "x_"):
            if name in choices.rows and choices.rows[name].dtype.kind == "f":
                sums.append(np.asarray(choices.rows[name], float)[kept].sum())
        return np.nan_to_num(sums).tolist()

    def used(self) -> tuple[dict[str, Variable], Ints]:
        """The variables in the used rows alone, and the stratum of each of those rows."""
        rows = np.flatnonzero(self.case)
        strata = np.searchsorted(self.choices.offsets, rows, side="right") - 1
        variables = {
            name: Variable(values[strata if per_stratum else rows].astype(float), categories)
            for name, (values, categories, per_stratum) in self.variables.items()
        }
        return variables, strata


def _nothing_left(name: str, choices: Choices) -> InputError:
    message = f"None of the {choices.units[0]} has a value of {name} and of the other covariates."
    if choices.crs is not None:
        places = choices.destinations()
        middle = np.median(places.x), np.median(places.y)
        lon, lat = transformer(choices.crs, LONLAT).transform(*middle)
        message += (
            f" The track lies near longitude {lon:.3f}, latitude {lat:.3f}: is it off the layer? "
            "Print the landscape to see its extent. Check both CRSs, and that x and y are not "
            "swapped."
        )
    return InputError(message)
