"""A model on a landscape: the density of a step, and the places that can be entered."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from pyproj import CRS

from geossf.availability.centres import HomeLike
from geossf.availability.homes import ALWAYS, HOME, Homes
from geossf.core.arguments import LandscapeLike, MaskLike, PolygonsLike
from geossf.core.crs import as_crs, crs_name, metric_crs
from geossf.core.durations import SECOND, microseconds, spelled
from geossf.core.errors import InputError, listing
from geossf.core.names import decode
from geossf.landscape.grid import Grid
from geossf.landscape.landscape import Landscape
from geossf.landscape.layer import Layer
from geossf.landscape.places import Points
from geossf.landscape.reprojection import metres_per_unit
from geossf.landscape.temporal.seasons import Temporal
from geossf.landscape.vector.kinds import Distance, Polygons, Vector
from geossf.models.design.design import MOVEMENT
from geossf.models.design.limits import held_level
from geossf.models.design.program import Variable, evaluate
from geossf.models.formula.expressions import Tree, class_label, names_in
from geossf.models.formula.parser import parse
from geossf.models.results.fit import Fit
from geossf.models.results.movement import part_loadings
from geossf.models.results.prediction import homes_of, masks_of, without_features
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.simulation.repulsion import levelled, levelling_trees
from geossf.simulation.sources import CovariateSource, defined, find_sources, next_start_guards

_WIDEST, _FARTHEST = 3e6, 2e5  # metres


class Scenario:
    """The log density of a step's length and turn is `trees` times an animal's `slopes`.

    The trees are the model's columns, and then the terms of its tentative kernel. The density is
    zero wherever one of them is NaN, or one of `guards` is not zero.
    """

    def __init__(
        self,
        model: Fit,
        landscape: LandscapeLike | None = None,
        exclude: MaskLike | None = None,
        values: Mapping[str, float | str] | None = None,
        domain: PolygonsLike | None = None,
        home: HomeLike | None = None,
    ) -> None:
        _require_movement(model)
        self.model = model
        design = model.design
        self.land = model.landscape if landscape is None else Landscape(landscape)
        self.given = design.read({} if values is None else values, ["_end", "_start"])
        if any(len(v.values) != 1 or name in MOVEMENT for name, v in self.given.items()):
            raise InputError("values= takes one value for each covariate, and not sl_ or ta_.")
        self.given = without_features(design, self.land) | self.given
        self.kernel_terms = list(next(iter(model.kernels.values())).natural())
        self.trees = [*held_level(design.trees, design.extents), *map(parse, self.kernel_terms)]
        self.trees += levelling_trees(design, self.trees)
        self.sources = find_sources(design, self.land, self.given)
        self.layers = {s.name: s.layer for s in self.sources.values() if s.layer is not None}
        ahead, guards = next_start_guards(design, self.sources)
        self.sources |= ahead
        self.guards = list(dict.fromkeys([*design.guards, *guards]))
        self.states = model.n_states
        self.min_length = next(iter(model.kernels.values())).min_length
        if self.min_length:
            self.guards.append(parse(f"I(sl_ < {self.min_length:f})"))
        only_moves = all(isinstance(layer, Temporal) for layer in self.layers.values())
        if only_moves and self.land is not None:  # movement alone still keeps to the map
            maps = {n: each for n, each in self.land.items() if each.grid and not each.dated}
            self.layers |= maps
            for name, layer in maps.items():
                self._guard(CovariateSource(name, layer, "end"), defined)
        for layer in (layer for mask in masks_of(model, exclude) for layer in mask.layers):
            self._guard(CovariateSource("exclude", layer, "end", mask=True), lambda value: value)
        self.crs = as_crs(model.study.crs) if model.study.crs else ground_crs(self.land)
        needs_home = HOME in design.covariates and HOME not in self.given
        self.homes = None
        if needs_home or home is not None:
            self.homes = _in_given_season(homes_of(model, home, self.land, self.crs), self.given)
        if not needs_home and home is not None:
            raise InputError("values= holds home_ fixed, so home= would do nothing.")
        self.bounds: Floats | None = None
        if domain is not None:
            self._confine(domain)
        if self.homes is not None and isinstance(home, tuple | list | np.ndarray):
            self.require_near(self.homes.centres[["x", "y"]].to_numpy(float), "home")

    def _confine(self, area: Any) -> None:
        """Keep animals inside polygons."""
        layer = Landscape({"domain": area})["domain"]
        if not isinstance(layer, Distance | Polygons) or (layer.features.dimensions < 2).any():
            raise InputError("domain= takes polygons, as a GeoDataFrame or a file.")
        inside = Polygons(layer.features, None, None, None, None)
        self._guard(
            CovariateSource("domain", inside, "end"), lambda value: ("sub", value, ("const", 1.0))
        )
        shapes = layer.features.frame.geometry
        piece = np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max() / 200
        self.bounds = shapes.segmentize(piece).to_crs(self.crs).total_bounds

    @cached_property
    def extent(self) -> Grid | None:
        """The finest grid of the layers, over all that can be entered; None if there is no edge."""
        local = [_is_local(layer.grid) for layer in self.layers.values() if layer.grid]
        return self.grid(self.bounds) if self.bounds is not None or any(local) else None

    def grid(
        self,
        bounds: Any,
        most_cells: float = np.inf,
        cell: float | None = None,
        layers: Mapping[str, Layer] | None = None,
    ) -> Grid:
        """The layers' grid within bounds, in cells of a given size or as fine as is allowed."""
        from geossf.landscape.maps import common_grid  # brings in xarray

        grid = common_grid(layers or self.layers, bounds, self.crs)
        if cell is not None and not (isinstance(cell, int | float) and 0 < cell < np.inf):
            raise InputError(f"cell= is the side of a map's cells in metres; got {cell!r}.")
        times = np.array([cell, cell], float) / grid.cell_size
        if cell is None:
            times[:] = max(np.ceil(np.sqrt(grid.width * grid.height / most_cells)), 1)
        width, height = np.ceil([grid.width, grid.height] / times - 1e-9).astype(int).tolist()
        return regridded(grid, (height, width), times)

    @property
    def dated(self) -> list[str]:
        """The layers that change with time."""
        return [name for name, layer in self.layers.items() if layer.dated]

    @property
    def timed(self) -> list[str]:
        return self.seasonal + [name for name, s in self.sources.items() if s.layer is None]

    @property
    def seasonal(self) -> list[str]:
        """The layers, and any home, that change with the date."""
        return [*self.dated, HOME] if self.homes and self.homes.move else self.dated

    def centres(self, animal: Ints, seconds: Floats) -> Floats:
        """The x and y of the home of each of some animals, at each one's time."""
        assert self.homes is not None
        times = np.round(seconds * SECOND).astype("datetime64[us]") if self.homes.move else None
        return self.homes.at(list(self.model.kernels), animal, times)

    def every(self, given: Any = None) -> float:
        """The duration of a step in seconds, which is the model's own if it has one."""
        own = self.model.study.every
        seconds = own if given is None else microseconds(given, "every") / SECOND
        if not seconds:
            raise InputError("The model does not know how long a step takes. Pass every='4h', say.")
        if own and abs(seconds - own) > 0.1 * own:
            raise InputError(
                f"The model's steps take {spelled(own * SECOND)}, and it says nothing of steps of "
                f"{given}. Fit it to those, or leave out every=."
            )
        # The median of a collar's intervals misses its schedule by seconds, which would add up.
        return round(seconds / 60) * 60.0 if given is None and seconds > 1500 else seconds

    def slopes(self, coefficients: Floats) -> Floats:
        """What multiplies each of `trees`, from the coefficients of the model and its kernel."""
        return levelled(self.model.design, coefficients, self.home_from_track, self.given)

    @property
    def home_from_track(self) -> bool:
        """Whether `home_` moves with a track, and was fitted about the middle of its fixes."""
        return bool(self.homes and self.model.homes and self.model.homes.from_track)

    def fixed(self, animal: int) -> dict[str, Variable]:
        """Each covariate as given, or at the animal's own or the typical value."""
        return self.model.design.typical(animal) | self.given

    def sample(
        self, start: Points, ends: Points, every: float, names: Any = None
    ) -> dict[str, Variable]:
        """The sources' values for steps from one start."""
        sources = {name: self.sources[name] for name in (self.sources if names is None else names)}
        return {
            name: Variable(source.sample(start, ends, every), source.categories)
            for name, source in sources.items()
        }

    def allows(self, variables: Mapping[str, Variable], size: int) -> Bools:
        """Whether each row passes the guards, of those that read only these variables."""
        guards = [tree for tree in self.guards if {*names_in(tree)} <= variables.keys()]
        return np.all(evaluate(guards, variables, size) == 0, axis=0)

    def edges(self) -> dict[tuple[str, str], Any]:
        """The polygons of the domain and of what is excluded, as a `Backdrop` marks them."""
        shapes: dict[tuple[str, str], list] = {}
        for source in self.sources.values():
            if isinstance(source.layer, Polygons) and (source.mask or source.name == "domain"):
                own = source.layer.features.frame.geometry.to_crs(self.crs)
                shapes.setdefault(("excluded" if source.mask else "domain", ""), []).append(own)
        return {key: pd.concat(each) for key, each in shapes.items()}

    def require_near(self, xy: Floats, what: str) -> None:
        """Refuse bare coordinates that are as far from the landscape as degrees would put them."""
        gaps = []
        if self.extent:
            low, high = np.reshape(self.extent.bounds, (2, 2))
            gaps.append(np.hypot(*(xy - xy.clip(low, high)).T).min())
        for layer in self.layers.values() if not gaps else ():
            if isinstance(layer, Vector) and not getattr(layer, "distant", False):
                points = Points(xy[:, 0].copy(), xy[:, 1].copy(), self.crs)
                gaps.append(Distance(layer.features).at(points).min())
        if gaps and not min(gaps) < _FARTHEST:
            raise InputError(
                f"The {what} ({xy[0, 0]:.10g}, {xy[0, 1]:.10g}) is {min(gaps) / 1000:,.0f} km from "
                f"the landscape. Give {what}= as (x, y) in {crs_name(self.crs)}, or as a "
                "GeoDataFrame in any CRS."
            )

    def habitable(self, points: Points) -> Bools:
        """Whether a step could end at each point, as far as the point alone decides that."""
        ends = [
            n for n, source in self.sources.items() if source.where == "end" and not source.of_time
        ]
        variables = self.sample(points, points, 0, ends)
        known = self.allows(variables, len(points))
        trees = [tree for tree in self.trees if names_in(tree) and {*names_in(tree)} <= {*ends}]
        known &= np.isfinite(evaluate(trees, variables, len(points))).all(axis=0)
        for layer in self.layers.values():
            if (layer.grid or isinstance(layer, Temporal)) and "at" in layer.statistics:
                known &= ~np.isnan(layer.at(points))
        return known

    def _guard(self, source: CovariateSource, guard: Any) -> None:
        name = f"{source.name} {len(self.sources)}"  # no covariate's name has a space
        self.sources[name] = source
        self.guards.append(guard(("var", name)))


def _in_given_season(homes: Homes, given: Mapping[str, Variable]) -> Homes:
    """The centres of one season all the year, if `values=` holds that season fixed."""
    for name, (values, labels, _) in given.items():
        if decode(name).layer in homes.seasons:
            label = labels[int(values[0])] if labels else class_label(values[0])
            centres = homes.centres[homes.centres["season"] == label].assign(**ALWAYS)
            return replace(homes, centres=centres, seasons={})
    return homes


def regridded(grid: Grid, shape: Any, times: Any = 1, corner: Any = (0, 0)) -> Grid:
    """A grid of cells that are `times` as wide and high, from a column and row of another."""
    a, b, _, d, e, _ = tuple(grid.transform)[:6]
    (across, down), (x, y) = np.broadcast_to(times, 2), grid.coordinates(*corner)
    return Grid(grid.crs, Affine(a * across, b * down, x, d * across, e * down, y), *shape)


def ground_crs(land: Landscape | None) -> CRS:
    """A CRS in ground metres for a model that has none: that of the landscape, if it will do."""
    from geossf.landscape.maps import common_grid  # brings in xarray

    if not land:
        raise InputError("The model has no CRS. Pass landscape=, which gives it one.")
    if not _is_local(grid := common_grid(land)):
        raise InputError(
            f"The landscape spans over {_WIDEST / 1000:,.0f} km, too far for one CRS in metres. "
            "Crop a layer to the study area."
        )
    return metric_crs(shapely.get_coordinates(shapely.box(*grid.bounds)), grid.crs)


def is_movement(tree: Tree, scenario: Scenario) -> bool:
    """Whether a tree depends on the length or turn of a step, and not on where it goes."""
    names, covariates = names_in(tree), scenario.model.design.covariates
    habitat = [n for n in names if n not in MOVEMENT and covariates[n].varies]
    return bool({*names} & {*MOVEMENT}) and not habitat


def _is_local(grid: Grid) -> bool:
    """Whether a grid has an outline in a local CRS, as that of a continent has not."""
    return (
        np.ptp(np.reshape(grid.bounds, (2, 2)), axis=0).max() * metres_per_unit(grid.crs) < _WIDEST
    )


def _require_movement(model: Any) -> None:
    if not isinstance(model, Fit):
        raise InputError(
            "The first argument is a model from fit_issa, load_fit or make_model; got a "
            f"{type(model).__name__}."
        )
    if model.kind not in ("issa", "ssf"):
        raise InputError(
            f"An {model.kind.upper()} says where animals are, and not how they move, so it cannot "
            "be simulated. Fit steps with fit_issa."
        )
    if not model.kernels:
        raise InputError(
            "The model does not know the kernel that its controls came from, so it has no step "
            "lengths. Give fit_issa tentative=dict(shape=..., scale=..., kappa=...), or steps."
        )
    if model.kind == "ssf":
        design, lacking = model.design, []
        for part in next(iter(model.kernels.values())).parts:
            mains = [names_in(tree) == [part.variable] for tree in design.trees]
            held = (part_loadings(design, part, design.typical(), [])[:, mains] != 0).any(axis=1)
            lacking += [
                t for t, h in zip(part.natural(), held, strict=True) if t in part.terms and not h
            ]
        if lacking:
            raise InputError(
                f"The model lacks the movement terms {listing(lacking)}. Its kernel comes from "
                "steps that selection has already shaped, so a simulation would apply selection "
                "twice. Fit it with fit_issa."
            )
