"""Relative selection strength, between stated covariates and over a map."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
from pyproj import CRS
from scipy.special import expit, log_expit

from geossf.availability.centres import stated_homes
from geossf.availability.domains.groups import time_layers
from geossf.availability.homes import HOME, Homes
from geossf.core.arguments import whole_number
from geossf.core.crs import as_crs
from geossf.core.dropped import log
from geossf.core.errors import InputError, listing
from geossf.core.names import TIME_NAMES, decode
from geossf.landscape.dates import as_time
from geossf.landscape.grid import Grid
from geossf.landscape.ground import Ground
from geossf.landscape.landscape import Landscape, removed_in
from geossf.landscape.masks import Mask
from geossf.landscape.places import Points, Segments
from geossf.models.design.covariates import by_suffix, from_clock, from_layers, layer_of
from geossf.models.design.design import MOVEMENT, Design
from geossf.models.design.homing import Given, repelled_note
from geossf.models.design.positions import is_of_time
from geossf.models.design.program import Variable
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.models.formula.expressions import names_in
from geossf.models.results import extrapolation
from geossf.models.results.conditions import held_fixed, in_terms, in_words
from geossf.models.results.model import Model
from geossf.models.results.states import each_state
from geossf.models.solvers.intervals import half_width, weighted

if TYPE_CHECKING:
    from xarray import DataArray

_CELLS_AT_ONCE = 500_000


def log_rss(fit: Model, x1: Any, x2: Any, animal: Any) -> pd.DataFrame:
    index = fit.animal_index(animal)
    given = fit.design.read(x1), fit.design.read(x2)
    # Options of one choice share their start, time and animal, so one side speaks for both.
    context = {
        n: v for n, v in (given[0] | given[1]).items() if not fit.design.covariates[n].varies
    }
    first, second = (fit.design.matrix(context | own, index) for own in given)
    extrapolation.warn_of_values(fit.design, *given)
    if 1 not in (sizes := {first.shape[1], second.shape[1]}) and len(sizes) > 1:
        raise InputError(f"x2 needs one row or as many as x1; they have {sorted(sizes)}.")
    if not np.isfinite(difference := first - second).all():
        raise InputError(
            "The model has no estimate at some of these values: a term is undefined there, as "
            "log(0) is, or they fall in a class that was left out. See the notes of the summary."
        )
    params, weights = fit.coefficients_of(index), difference
    estimate = weighted(difference.T, params)
    if fit.estimator.absolute:
        one, other = params @ first, params @ second
        estimate = log_expit(one) - log_expit(other)
        weights = first * expit(-one) - second * expit(-other)
    se, dof = fit.estimates.errors(weights, index)
    reach = half_width(se, dof)
    return pd.DataFrame(
        {"log_rss": estimate, "se": se, "lower": estimate - reach, "upper": estimate + reach}
    )


def predict(
    fit: Model,
    landscape: Any = None,
    animal: str | None = None,
    time: Any = None,
    bounds: Any = None,
    exclude: Any = None,
    quantiles: int | None = None,
    home: Any = None,
    **values: Any,
) -> "DataArray":
    from geossf.landscape.maps import centres  # brings in xarray

    design, index = fit.design, fit.animal_index(animal)
    given = design.read(values, ["_end", "_start"])
    if any(len(variable.values) > 1 for variable in given.values()):
        raise InputError("A map takes one value for each covariate that you fix.")
    land, names = _mapped(fit, landscape, given)
    given = without_features(design, land) | given
    grid = land.grid(dict.fromkeys(layer_of(land, name) for name in names), bounds)
    middle = _at_time(_middle(grid), time)
    land.require_dates(names, middle.t)
    for mask in (masks := masks_of(fit, exclude)):
        mask.require_dates(middle.t)
    if time is not None:
        given = _at_moment(design, land, middle, given) | given
    centre = None if HOME in given else _centre(fit, index, home, land, middle)
    params = fit.coefficients_of(index)
    baseline = np.nan_to_num(params) @ design.matrix(given, index, guarded=False)[:, 0]
    absolute = fit.estimator.absolute
    selection = np.empty(grid.shape, np.float32)
    outside = extrapolation.Outside(design, grid.shape)
    rows = max(1, _CELLS_AT_ONCE // grid.shape[1])
    for top in range(0, len(selection), rows):
        cells = _at_time(centres(grid[top : top + rows]), time)
        variables = habitat_at(design, land, names, cells)
        variables |= {name: given[name] for name in variables.keys() & given.keys()}
        if centre is not None:
            there = cells.to(centre.crs)
            variables[HOME] = Variable(np.hypot(there.x - centre.x, there.y - centre.y))
        columns = design.matrix(variables | given, index)
        with np.errstate(over="ignore", invalid="ignore"):
            eta = weighted(columns.T, params)
            for mask in masks:
                eta[mask.excluded(cells)] = np.nan
            selection[top : top + rows].flat[:] = expit(eta) if absolute else np.exp(eta - baseline)
        outside.mark(slice(top, top + rows), variables, ~np.isnan(eta))
    mapped = grid.copy(data=selection).rename("probability" if absolute else "selection")
    habitat = [tree for tree in design.trees if absolute or {*names_in(tree)} & variables.keys()]
    held = held_fixed(fit, in_terms(habitat, variables), given, index)
    if HOME in design.covariates and HOME not in (*variables, *names_in(*habitat)):
        held.append(f"{HOME}, so that no place is nearer home than another")
    if time is not None:
        held.append(f"{pd.Timestamp(as_time(time)):%Y-%m-%d %H:%M} UTC")
    mapped = mapped.assign_coords(outside=(mapped.dims, outside.cells))
    mapped = mapped.assign_attrs(held=in_words(held), beyond=outside.in_words())
    if mapped.beyond:
        log.warning(mapped.beyond)
    extrapolation.warn_of_values(design, given)
    return mapped if quantiles is None else equal_areas(mapped, quantiles)


def homes_of(fit: Model, home: Any, land: Landscape | None, crs: CRS | None = None) -> Homes:
    """The centres of a model with `home_`: its own, or those of `home=`."""
    if HOME not in fit.design.covariates:
        raise InputError(
            "The model has no term of home_, such as I(home_^2), so it has no centres."
        )
    if home is not None:
        if crs is None and fit.study.crs is None:
            raise InputError("The model has no CRS, so no place for home=.")
        layers = {**(fit.homes.seasons if fit.homes else {}), **(land or {})}
        return stated_homes(home, list(fit.study.animals), crs or as_crs(fit.study.crs), layers)
    if fit.homes is None or fit.homes.centres.empty:
        raise InputError(
            "The model does not hold its animals' centres. Pass them as home=, or save the fit "
            "with centres=True."
        )
    return replace(fit.homes, seasons=fit.homes.seasons | time_layers(land, fit.homes.seasons))


def centres_of(fit: Model) -> gpd.GeoDataFrame:
    centres = homes_of(fit, None, None).table()
    homing = [HOME in names_in(tree) for tree in fit.design.trees]
    for state, model in each_state(fit).items():
        names = [name + f" in state {state}" * bool(state) for name in fit.design.names]
        slopes = pd.DataFrame(model.estimates.by_animal, list(fit.study.animals), names)
        centres = centres.join(slopes.loc[:, homing], on="id_")
    return centres


def repelled(fit: Model, animals: Any = None, given: Given | None = None) -> str | None:
    """A note on those of some animals that the middle of their own fixes repels as they travel."""
    if not (fit.kernels and fit.homes and fit.homes.from_track):
        return None
    names, slopes = list(fit.study.animals), fit.estimates.by_animal
    if isinstance(fit.estimates, StateEstimates):
        slopes = slopes[:, fit.estimates.index.beta[-1]]
    animals = list(range(len(names)) if animals is None else np.unique(animals))
    return repelled_note(fit.design, names, slopes[animals], animals, given or {})


def _centre(
    fit: Model, index: int | None, home: Any, land: Landscape, middle: Points
) -> Points | None:
    """Where a map measures `home_` from, if it is one animal's map."""
    if home is None and (index is None or HOME not in fit.design.covariates):
        return None
    homes, names = homes_of(fit, home, land), list(fit.study.animals)
    if homes.move and middle.t is None:
        raise InputError("The centre changes with the season. Say when the map is for, with time=.")
    animals = np.arange(len(names)) if index is None else np.array([index])
    xy = homes.at(names, animals, None if middle.t is None else middle.t.repeat(len(animals)))
    if np.ptp(xy, axis=0).any():
        raise InputError("A map has one centre. Say whose it is, with animal=.")
    return Points(xy[:1, 0], xy[:1, 1], homes.crs)


def without_features(design: Design, land: Landscape | None) -> dict[str, Variable]:
    """The covariates of layers that a scenario has emptied, which are the same everywhere.

    With no road at all, every place is as far from one as any that the model has seen.
    """
    found, removed = {}, removed_in(land)
    for name, covariate in design.covariates.items():
        layer = removed.get(decode(name, removed).layer)
        if layer is not None and not layer.categories:
            farthest = covariate.extent.high if covariate.extent else covariate.high
            found[name] = Variable(np.array([farthest if np.isinf(layer.value) else layer.value]))
    return found


def _at_moment(
    design: Design, land: Landscape, middle: Points, given: Mapping[str, Variable]
) -> dict[str, Variable]:
    """The covariates of the time alone. A map is of one moment, so both ends of a step have it."""
    stems = dict.fromkeys(decode(name).stem for name in design.covariates if name not in given)
    layers = [name for name in stems if name not in TIME_NAMES and is_of_time(name, land)]
    land.require_dates(layers, middle.t)
    clock = from_clock([name for name in stems if name in TIME_NAMES], middle)
    return clock | habitat_at(design, land, layers, middle)


def masks_of(fit: Model, exclude: Any) -> list[Mask]:
    """The areas that the fit excluded, and any more."""
    if fit.study.excluded and fit.exclude is None and exclude is None:
        raise InputError(
            "The model was fitted with exclude=, and that mask was not saved, as it was not a "
            "file. Pass it again as exclude=."
        )
    masks = fit.exclude, None if exclude is None else Mask(exclude)
    return [mask for mask in masks if mask is not None]


def equal_areas(selection: "DataArray", classes: int) -> "DataArray":
    """Classes from 1 up, each of the same area on the ground. Equal values share a class."""
    whole_number(classes, "quantiles, the number of classes,", 2, 100)
    height, width = selection.shape
    grid = Grid(CRS.from_user_input(selection.rio.crs), selection.rio.transform(), height, width)
    steps = Ground(grid).steps(np.full(height, width / 2), np.arange(height) + 0.5)
    known = ~np.isnan(selection.values)
    area = np.abs(np.linalg.det(steps)).repeat(known.sum(axis=1))
    tie = np.unique(selection.values[known], return_inverse=True)[1]
    shares = np.bincount(tie, area) / area.sum()
    ranks = np.full(selection.shape, np.nan, np.float32)
    ranks[known] = np.ceil((np.cumsum(shares) - shares / 2) * classes)[tie]
    return selection.copy(data=ranks).rename("class")


def habitat_at(
    design: Design, land: Landscape, names: list[str], points: Points
) -> dict[str, Variable]:
    """Covariates at points, where a step has no length: `name_along` is the value there."""
    variables: dict[str, Variable] = {}
    for suffix, group in by_suffix(land, names).items():
        places = points if suffix in ("start", "end") else Segments(points, points)
        variables |= from_layers(land, group, places)
    shares = [name for name in design.covariates if decode(name).stem in names]
    absent = {name: Variable(np.zeros(1)) for name in shares if "[" in name}
    if missing := [name for name in shares if name not in absent | variables]:
        raise InputError(f"{listing(missing)} holds classes here, but the model has a number.")
    return absent | variables


def _mapped(
    fit: Model, landscape: Any, given: Mapping[str, Variable]
) -> tuple[Landscape, list[str]]:
    """The landscape, and the covariates that come from it."""
    read = [
        n for n in names_in(*fit.design.trees, *fit.design.guards) if n not in (*MOVEMENT, HOME)
    ]
    habitat = [n for n in read if fit.design.covariates[n].varies and n not in given]
    names = list(dict.fromkeys(decode(name).stem for name in habitat))
    if not names:
        raise InputError("There is nothing to map: no term of the model depends on a layer.")
    land = fit.landscape if landscape is None else Landscape(landscape)
    if land is None or (missing := [name for name in names if not land.resolve(name)]):
        raise InputError(
            f"The map needs a layer for {listing(names if land is None else missing)}. "
            "Pass a landscape that has it, or fix its value by name."
        )
    return land, names


def _middle(grid: "DataArray") -> Points:
    x, y = (np.array([float(grid[axis].mean())]) for axis in ("x", "y"))
    return Points(x, y, CRS.from_user_input(grid.rio.crs))


def _at_time(points: Points, time: Any) -> Points:
    if time is None:
        return points
    return Points(points.x, points.y, points.crs, np.full(len(points), as_time(time)))
