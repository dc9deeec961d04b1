"""The covariates that a calibration looks at, each cut into bins."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geossf.errors import InputError
from geossf.landscape.landscape import Landscape
from geossf.models.fitting import source_of
from geossf.models.preparation.covariates import full_name, gather, layer_of
from geossf.models.preparation.data import ModelData
from geossf.models.results.fit import Fit
from geossf.models.terms.expressions import class_label
from geossf.models.terms.program import Variable
from geossf.numerics.centring import varies
from geossf.numerics.compiled import Ints

_FEWEST_BINS, _MOST_BINS, _USED_A_BIN = 4, 15, 50


class Binned(NamedTuple):
    bins: pd.DataFrame
    """`label`, and for a number, `low` and `high`: the part of the bin that use spans."""
    index: Ints
    """Each row's bin. A missing value is in one more, after the last."""


def covariates_of(fit: Fit, data: ModelData, others: Any, landscape: Any) -> dict[str, Variable]:
    """The model's covariates that differ within strata, and the `others`."""
    choices = data.choices
    found = {name: data.variables[name] for name, c in fit.design.covariates.items() if c.varies}
    land = source_of(fit).landscape if landscape is None else Landscape(landscape)
    many = isinstance(others, Iterable) and not isinstance(others, str)
    others = list(others) if many else [others]
    if not all(isinstance(name, str) for name in others):
        raise InputError("covariates is a list of names of layers or columns, such as ['slope'].")
    if landscape is not None and land is not None and not others:
        others = [name for name in land if full_name(name, choices, land) not in found]
    for name in (full_name(name, choices, land) for name in others):
        if name not in choices.rows and land is not None and land.resolve(name):
            _require_places(name, data, land)
        for column, variable in gather([name], choices, land).items():
            known = data.keep if variable.per_stratum else data.keep & ~np.isnan(variable.values)
            if not (known & choices.case).any():
                raise InputError(f"None of the {choices.units[0]} has a value of {name}.")
            if not variable.per_stratum and varies(variable.values, known, choices.offsets):
                found[column] = variable
            elif column == name:
                raise InputError(
                    f"{name} is the same for {' and their '.join(choices.units)}, so every model "
                    "predicts it exactly. Name a covariate that differs among them."
                )
    return found


def _require_places(name: str, data: ModelData, land: Landscape) -> None:
    if data.choices.crs is None:
        raise InputError(f"The table has no column {name}. Add it with gs.extract, and fit again.")
    if land[layer_of(land, name)].dated and "t1_" not in data.choices.strata:
        raise InputError(
            f"{name} changes with time, and this RSF compares fixes with a domain that does not. "
            "Calibrate a layer of one date, or add this one to the model."
        )


def binned(variable: Variable, data: ModelData) -> Binned:
    """Classes and a few distinct numbers stay apart. Other bins hold equally many used rows."""
    values, categories, _ = variable
    missing = np.isnan(values)
    used = values[data.case & ~missing]
    size = int(np.clip(len(used) // _USED_A_BIN, _FEWEST_BINS, _MOST_BINS))
    few = categories is not None or len(np.unique(used)) <= _MOST_BINS
    distinct = np.sort(pd.unique(values[data.keep & ~missing])) if few else used
    if categories is not None or (few and len(distinct) <= 2 * _MOST_BINS):
        labels = [categories[int(v)] if categories else class_label(v) for v in distinct]
        cuts, bins = distinct[1:], pd.DataFrame({"label": labels, "low": np.nan, "high": np.nan})
    else:
        edges = np.unique(np.quantile(used, np.linspace(0, 1, size + 1), method="inverted_cdf"))
        if len(edges) <= size:  # one value, such as 0, is common: set the next apart from it
            heavy = edges[(used[:, None] == edges).mean(axis=0) > 1 / size]
            above = [values[data.keep & (values > value)] for value in heavy]
            edges = np.union1d(edges, [each.min() for each in above if each.size])
        cuts = edges[1:-1] if len(edges) > 2 else edges[1:]
        low, high = np.append(edges[0], cuts), np.append(cuts, edges[-1])
        labels = [f"{a:.3g} to {b:.3g}" for a, b in zip(low, high, strict=True)]
        bins = pd.DataFrame({"label": labels, "low": low, "high": high})
    index = np.searchsorted(cuts, values, side="right").astype(np.int32)
    index[missing] = len(bins)
    return Binned(bins, index)
