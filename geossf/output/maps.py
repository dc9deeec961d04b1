"""The maps of selection that an analysis makes."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from geossf.core.dropped import quietly
from geossf.core.names import decode
from geossf.landscape.grid import Grid
from geossf.landscape.maps import common_grid
from geossf.landscape.reprojection import metres_per_unit
from geossf.landscape.temporal.seasons import Temporal
from geossf.models.results.conditions import partners, separately
from geossf.models.results.fit import Fit
from geossf.output.gis import write_map

_MOST_CELLS = 16_000_000
_MOST_LEVELS, _MOST_MAPS = 6, 12
_LEAST_BLOCK = 512  # cells
_NARROWEST = 10_000  # metres across; in a smaller window, the view alone would find the animals


class SelectionMap(NamedTuple):
    values: Any
    state: int | None
    level: str
    """Of the classes that change selection, fit for a file's name. The first map has none."""
    close_up: bool
    """Whether it is a small window around the animals."""


def write_maps(maps: list[SelectionMap], folder: Path) -> None:
    """Each map, and its cells beyond the data, unless those are the same as the first map's."""
    for k, (values, state, level, _) in enumerate(maps):
        ending = f"_state{state}" * bool(state) + f"_{level}" * bool(level)
        write_map(values, folder / f"selection{ending}.tif")
        outside = values["outside"]
        if outside.any() if k == 0 else not np.array_equal(outside, maps[0].values["outside"]):
            write_map(outside.where(values.notnull()), folder / f"outside{ending * (k > 0)}.tif")


def selection_maps(fit: Fit, track: gpd.GeoDataFrame | None) -> Iterator[SelectionMap]:
    """For each state and season, the whole landscape or, if vast, the part around the animals."""
    land: Any = fit.landscape or {}
    bounds, time, close_up = None, None, False
    if track is not None and land:
        if (grid := common_grid(land)).height * grid.width > _MOST_CELLS:
            bounds = _window(grid, track)
            close_up = min(bounds[2:] - bounds[:2]) * metres_per_unit(grid.crs) < _NARROWEST
        if "t_" in track and any(layer.dated for layer in land.values()):
            time = track["t_"].median()
    habitat = [fit.design.reads_habitat(tree) for tree in fit.design.trees]
    for state, model in separately(fit).items():
        if state and model.params[habitat].isna().all():
            continue
        for label, options in {"": {"time": time}, **_other_levels(fit, track, time)}.items():
            with quietly() if label else nullcontext():  # one word of what is beyond the data
                values = fit.predict(bounds=bounds, state=state, **options)
            yield SelectionMap(values, state, label, close_up)


def _other_levels(fit: Fit, track: Any, time: Any) -> dict[str, dict[str, Any]]:
    """How to map each combination of the classes that change selection, such as season and sex."""
    design, cases = fit.design, [{"time": time}]
    habitat = [name for name in design.covariates if design.reads_habitat(("var", name))]
    names: list[str] = []
    for name in dict.fromkeys(other for each in habitat for other in partners(design, each)):
        levels = design.covariates[name].levels or ()
        if design.covariates[name].varies or not 1 < len(levels) <= _MOST_LEVELS:
            continue
        # A map is of one moment, so both ends of a step have the same class.
        if same := [each for each in names if decode(each).layer == decode(name).layer]:
            cases = [case | {name: case[same[0]]} for case in cases if case[same[0]] in levels]
        elif len(cases) * len(levels) <= _MOST_MAPS:
            middles = _middle_of_each_class(fit, track, name) if time else {}
            own = [{name: x} | ({"time": middles[x]} if x in middles else {}) for x in levels]
            cases = [case | each for case in cases for each in own]
            names.append(name)
    cases = cases if time and names else cases[1:]  # or else the first is the plain map
    labels = ["_".join(re.sub(r"\W+", "_", case[name])[:30] for name in names) for case in cases]
    if len({label.lower() for label in labels}) < len(labels):
        labels = [f"{label}_{k}" for k, label in enumerate(labels, 1)]
    return dict(zip(labels, cases, strict=True))


def _middle_of_each_class(fit: Fit, track: Any, name: str) -> dict[str, Any]:
    """For a layer of time, the middle fix's time in each class, at which dated layers are read."""
    land = fit.landscape
    layer = land.get(decode(name, land).layer) if land else None
    if not isinstance(layer, Temporal) or not (labels := layer.categories):
        return {}
    times = track["t_"].sort_values()
    codes = layer.when(pd.DatetimeIndex(times).tz_localize(None).to_numpy())
    return {labels[int(code)]: own.iloc[len(own) // 2] for code, own in times.groupby(codes)}


def _window(grid: Grid, track: gpd.GeoDataFrame) -> Any:
    """Whole blocks of a fixed lattice, so that neither an edge nor the middle marks the animals."""
    low, high = track.to_crs(grid.crs).total_bounds.reshape(2, 2)
    block = max((high - low).max() / 4, _LEAST_BLOCK * max(grid.cell_size))
    block = 2 ** np.round(np.log2(block))
    return np.append(np.floor(low / block - 0.25), np.ceil(high / block + 0.25)) * block
