"""A scenario's sources as the plain arrays that the compiled walk reads.

Whatever has no compiled form, or is too large to hold, is left to the layer's own methods.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyproj import CRS

from geossf.availability.homes import HOME
from geossf.core.crs import LONLAT, transformer
from geossf.core.errors import InputError
from geossf.core.names import TIME_TERMS, decode
from geossf.landscape.clock import DUSK, SUNSET, time_terms
from geossf.landscape.grid import Grid
from geossf.landscape.layer import LINE_STATISTICS
from geossf.landscape.places import Points
from geossf.landscape.raster.gridded import Gridded
from geossf.landscape.raster.series import Series
from geossf.landscape.raster.tiles import WHOLE_CELLS, Window
from geossf.landscape.reprojection import fit_polynomials, metres_per_unit
from geossf.landscape.temporal.seasons import Temporal
from geossf.landscape.vector.kinds import Crossings, Distance, Polygons
from geossf.numerics.compiled import Floats
from geossf.numerics.covariates import COVARIATE, DAYS, LandscapeArrays, Lookup
from geossf.simulation.long_series import CELLS_AT_ONCE, SPARE_MAPS, LongSeries
from geossf.simulation.scenario import Scenario, regridded
from geossf.simulation.sources import CovariateSource

MOST_CELLS = 2**26  # held at once, over all layers
WARP_TOLERANCE = 0.05  # metres
_OPEN_REACH = 250_000.0  # metres around the starts, where there is no edge


def as_times(seconds: Any) -> Any:
    return np.round(np.asarray(seconds) * 1e6).astype("datetime64[us]")


class PackedLandscape:
    """`names` are the sources in the order of `arrays.covariates`, whose registers are not yet set.

    `starts` are rows of x, y and seconds. `period` is the first and last time at which a step
    starts, and `every` how much later dated layers are read at its end.
    """

    def __init__(self, scenario: Scenario, starts: Floats, period: Floats, every: float) -> None:
        self._crs = scenario.crs
        self._period, self._every = period, every
        self._domain = scenario.bounds
        self._sources = scenario.sources
        self._clocks = len(np.unique(starts[:, 2]))
        self._long: dict[int, LongSeries] = {}
        self._starts = Points(starts[:, 0], starts[:, 1], scenario.crs)
        xy = starts[:, :2]
        box = np.array([xy.min(axis=0) - _OPEN_REACH, xy.max(axis=0) + _OPEN_REACH])
        box = np.reshape(scenario.extent.bounds, (2, 2)) if scenario.extent else box
        self._region = np.append(box.mean(axis=0), np.ptp(box, axis=0) / 2)
        self._numbers: list[Floats] = [np.empty(0)]
        self._extent = scenario.extent
        self._nearest: dict[int, tuple[int, tuple[float, ...]]] = {}
        self._held: dict[int, tuple[int, int]] = {}
        self._trees: list[tuple[Floats, Floats]] = [(np.empty((0, 4)), np.empty((0, 6)))]
        self._dated: list[tuple[CovariateSource, int]] = []  # with the first slice that is held

        sources = scenario.sources
        self.names = sorted(sources, key=lambda name: not sources[name].shared)
        covariates, before = np.zeros(len(sources) + bool(scenario.homes), COVARIATE), None
        at_start = sum(source.shared for source in sources.values())
        for k, name in enumerate(self.names):
            record, source = covariates[k], sources[name]
            record["dated"] = -1
            record["mask"] = source.mask
            crs = self._pack(record, source)
            if crs is None or not self._warp(record, crs):
                record["kind"], crs = Lookup.IN_PYTHON, None
            place = crs and (crs.srs, record["frame"].tobytes())
            record["placed"] = k != at_start and place == before
            before = place
        if scenario.homes:  # whose centre comes after the slices of the dated layers
            self.names.append(HOME)
            covariates[-1]["kind"], covariates[-1]["dated"] = Lookup.HOME, len(self._dated)
        boxes, edges = map(np.concatenate, zip(*self._trees, strict=True))
        numbers = np.concatenate(self._numbers, dtype=float)
        self.arrays = LandscapeArrays(covariates, at_start, numbers, boxes, edges, self._region)
        del self._numbers

    def steps_at_once(self, starts: Floats) -> float:
        """The most steps, from these times, for which the maps of long series can be held."""
        clocks = len(np.unique(starts))
        steps = (each.steps_at_once(self._every, clocks) for each in self._long.values())
        return min(steps, default=np.inf)

    def during(self, seconds: Floats) -> tuple[LandscapeArrays, Floats]:
        """The arrays for steps that start at these times, by track and step, and their slices.

        The slices are what `_at_times` gives each dated source, counted among the maps held.
        """
        slices = np.empty((*seconds.shape, len(self._dated)))
        for k, (source, first) in enumerate(self._dated):
            read = seconds.ravel() + self._every * source.elapsed
            slices[:, :, k] = _at_times(source, read).reshape(seconds.shape) - first
        if not self._long:
            return self.arrays, slices
        numbers, covariates = [self.arrays.numbers], self.arrays.covariates.copy()
        for key, series in self._long.items():
            own = [k for k, (source, _) in enumerate(self._dated) if id(source.layer) == key]
            weight, index = np.modf(slices[:, :, own])
            needed = np.union1d(index, index + (weight > 0)).astype(int)
            slices[:, :, own] = np.searchsorted(needed, index) + weight
            covariates["first"][np.isin(covariates["dated"], own)] = sum(map(np.size, numbers))
            numbers += series.maps(needed)
        joined = np.concatenate(numbers, dtype=float)
        return self.arrays._replace(covariates=covariates, numbers=joined), slices

    def _pack(self, record: Any, source: CovariateSource) -> CRS | None:
        """Fill in a covariate. Returns the CRS that it is read in, or None if it must be asked."""
        layer = source.layer
        if layer is None:
            noons = np.datetime64("2000-01-01T12:00") + np.arange(DAYS) * np.timedelta64(1, "D")
            days = time_terms(["doy_"], Points(np.zeros(DAYS), np.zeros(DAYS), LONLAT, noons))
            record["kind"] = Lookup.CLOCK
            record["pick"] = TIME_TERMS.index(decode(source.name).layer)
            record["first"] = self._add_numbers([days["doy_"], np.array([SUNSET, DUSK])])
            return LONLAT
        if isinstance(layer, Temporal):
            record["kind"], record["dated"] = Lookup.TIMELINE, len(self._dated)
            self._dated.append((source, 0))
            return self._crs
        # A subclass may sample in a way of its own.
        if type(layer) is Series or (isinstance(layer, Gridded) and type(layer).at is Gridded.at):
            return self._pack_cells(record, source, layer)
        if type(layer) is Crossings and layer.features.dimensions.any():
            record["kind"] = Lookup.CROSSINGS
            record["trees"][0] = self._add_tree(layer.features.tree(self._crs))
            return self._crs
        if type(layer) is Distance:
            features, crs = layer.features, layer.measuring_crs(self._starts)
            record["kind"] = Lookup.APPROACH if source.where == "min" else Lookup.DISTANCE
            record["trees"][0] = self._add_tree(features.tree(crs))
            if (features.dimensions == 2).any():
                record["trees"][1] = self._add_tree(features.polygon_tree)
                if not crs.equals(features.crs):
                    return None
            if record["kind"] == Lookup.DISTANCE:
                self._add_nearest(record, layer, crs)
            return crs
        if type(layer) is Polygons and source.where not in LINE_STATISTICS:
            features = layer.features
            record["kind"] = Lookup.POLYGONS
            record["trees"][1] = self._add_tree(features.polygon_tree)
            record["first"] = self._add_numbers([layer.coded[0][np.append(-1, features.parts[1])]])
            wraps = features.crs.is_geographic and abs(features.frame.total_bounds).max() > 180
            return None if wraps else features.crs
        return None

    def _pack_cells(
        self, record: Any, source: CovariateSource, layer: Gridded | Series
    ) -> CRS | None:
        window, labels = self._window(layer.grid), layer.categories or ()
        grid = regridded(layer.grid, window.shape, corner=(window.left, window.top))
        if source.share_of is not None and source.share_of not in labels:
            return None
        if id(layer) not in self._held:
            first = 0
            stack: Sequence[Gridded] = [layer] if isinstance(layer, Gridded) else []
            if isinstance(layer, Series):
                elapsed = [each.elapsed for each in self._sources.values() if each.layer is layer]
                period = self._period + self._every * np.array([min(elapsed), max(elapsed)])
                first, last = _at_times(source, period)
                stack = [layer.slice(k) for k in range(int(first), int(np.ceil(last)) + 1)]
            most = SPARE_MAPS * self._clocks
            long = len(stack) > most and len(stack) * window.size > CELLS_AT_ONCE
            size = sum(map(np.size, self._numbers)) + (most if long else len(stack)) * window.size
            if size > MOST_CELLS or any(each.grid.key != layer.grid.key for each in stack):
                return None
            if long and isinstance(layer, Series):
                self._long[id(layer)], stack, first = LongSeries(layer, window), [], 0
            # The cache of tiles has no room for a large window.
            readers = [each.tiles if size <= WHOLE_CELLS else each.tiles.cells for each in stack]
            cells = [values for reader in readers for values in reader.read([window])]
            self._held[id(layer)] = self._add_numbers(cells), int(first)
        record["first"], first = self._held[id(layer)]
        if layer.dated:
            record["dated"] = len(self._dated)
            self._dated.append((source, first))
        record["frame"] = grid.frame
        if source.where in LINE_STATISTICS:
            share = 0 if source.share_of is None else 3 + labels.index(source.share_of)
            record["kind"] = Lookup.WALK
            record["pick"] = LINE_STATISTICS.index(source.where) + share
        else:
            method = layer.method
            record["kind"] = Lookup[method.upper()]
        return grid.crs

    def _add_nearest(self, record: Any, layer: Distance, crs: CRS) -> None:
        """Cover the map with the edges that can be nearest, which spares searching the tree."""
        if id(layer) not in self._nearest:
            edges = layer.features.tree(crs)[1]
            corners = edges[:, :4].reshape(-1, 2)
            if self._extent:
                x, y = np.reshape(self._extent.bounds, (2, 2)).T
                there = Points(x, y, self._crs).to(crs)
                corners = np.column_stack([there.x, there.y])
            low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
            width = 1.25 * max(float(np.max(high - low)), 1.0)
            west, south = ((low + high - width) / 2).tolist()
            frame, numbers = layer.features.nearest_lists(crs, west, south, width)
            self._nearest[id(layer)] = self._add_numbers([numbers]), frame
        record["first"], record["frame"][:4] = self._nearest[id(layer)]

    def _window(self, grid: Grid) -> Window:
        """The cells around the domain, if there is one."""
        whole = Window(0, grid.height, 0, grid.width)
        if self._domain is None:
            return whole
        x, y = np.meshgrid(*np.linspace(self._domain[:2], self._domain[2:], 200).T)
        at = grid.locate(Points(x.ravel(), y.ravel(), self._crs))
        if np.isnan(at).any():  # the domain runs off the raster
            return whole
        (left, top), (right, bottom) = np.array([at.min(1), at.max(1)], int).tolist()
        return Window(top, bottom, left, right).grown(3, 3, grid)

    def _warp(self, record: Any, crs: CRS) -> bool:
        """Give a covariate the polynomials that lead to its CRS, if they are close enough."""
        if self._starts.is_in(crs):
            return True
        centre, reach = np.split(self._region, 2)
        tolerance = WARP_TOLERANCE / metres_per_unit(crs)
        polynomials = fit_polynomials(transformer(self._crs, crs), centre, reach, tolerance)
        if polynomials is not None:
            record["warp"], record["warped"] = polynomials, True
        return polynomials is not None

    def _add_numbers(self, arrays: list[Floats]) -> int:
        first = sum(map(np.size, self._numbers))
        self._numbers += [each.ravel() for each in arrays]
        return first

    def _add_tree(self, tree: tuple[Floats, Floats]) -> list[int]:
        boxes, edges = (sum(map(len, part)) for part in zip(*self._trees, strict=True))
        self._trees.append(tree)
        return [boxes, boxes + len(tree[0]), edges, edges + len(tree[1])]


def _at_times(source: CovariateSource, seconds: Floats) -> Floats:
    """A timeline's values; or a series' slices, whose fraction is the weight of the next one."""
    layer: Any = source.layer
    times = as_times(seconds)
    if isinstance(layer, Temporal):
        values = layer.when(times)
    else:
        index, weight = layer.calendar.locate(times)
        values = np.where(index < 0, np.nan, index + weight)
    if (missing := np.isnan(values)).any():
        raise InputError(
            f"The simulation reaches {times[missing][0].astype('datetime64[m]')}, for which the "
            f"layer '{source.name}' has no {'map' if layer.grid else 'value'}: it has "
            f"{layer.describe()}. Choose another time=, take fewer steps, or raise its max_gap."
        )
    if isinstance(layer, Temporal) and source.share_of is not None:
        return np.array([label == source.share_of for label in layer.categories or ()], float)[
            values.astype(int)
        ]
    return values
