"""Maps and tables of simulated space use, and its change under a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geossf.availability.domains.isopleths import cutoff, isopleth
from geossf.core.arguments import share
from geossf.core.blocks import Block, Notes, Printable, Table
from geossf.core.crs import crs_of
from geossf.core.errors import InputError, listing
from geossf.core.text import number
from geossf.landscape.grid import Grid
from geossf.models.results.conditions import held_fixed, in_words
from geossf.models.solvers.intervals import half_width
from geossf.numerics.compiled import Floats
from geossf.simulation.counts import Counts
from geossf.simulation.scenario import Scenario, regridded

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

    from geossf.plots.maps import Backdrop

MOST_R_HAT = 1.05
_MOST_NOISE = 0.25  # relative error of the cells on an isopleth; with more, chance draws the line
_ENOUGH_FIXES = 50  # in such a cell; the noise that is left spans many cells, so merging only blurs


@dataclass(frozen=True, eq=False, repr=False)
class SpaceUse(Printable):
    """What `space_use` gives. A map's `se` is Monte Carlo error, which more steps reduce.

    So is a table's, unless the run had `uncertainty=True`: it then holds the coefficients' too.
    """

    counts: Counts
    n_steps: int
    """Of each track."""
    within: str | None
    r_hat: float | None
    """For the long run: 1 if all tracks agree, and more while they remember their starts."""
    sampler_error: float
    """The measured bound on the mean total variation between a drawn step and the model's."""
    scenario: Scenario
    uncertain: bool = False
    """Whether each group of tracks had its own errors in the coefficients."""
    subject: str = ""
    notes: Sequence[str] = ()

    def blocks(self) -> list[Block]:
        """What is printed, and shown in the report."""
        title = self._title("space use")
        text = f"{title}, from {len(self.counts.group):,} tracks of {self.n_steps:,} steps."
        if self.r_hat is not None:
            text += (
                f" R-hat {self.r_hat:.3f}: {'converged' if self.converged else 'NOT CONVERGED'}."
            )
        if self.uncertain:
            text += " The table's errors include those of the coefficients."
        return [text, self.counts.grid.describe(), _printed(self.table()), Notes(self.notes)]

    @property
    def converged(self) -> bool:
        return self.r_hat is None or self.r_hat <= MOST_R_HAT

    @cached_property
    def use(self) -> "DataArray":
        """The share of fixes in each cell. It sums to 1."""
        return _map(self.counts.grid, self.counts.ends.sum(axis=0) / self.counts.steps.sum(), "use")

    @cached_property
    def se(self) -> "DataArray":
        """The Monte Carlo error of `use`."""
        return _map(self.counts.grid, _error(self.counts.scatter(self.counts.ends)), "se")

    @cached_property
    def corridors(self) -> "DataArray":
        """The share of steps that enter each cell, whether they end there or pass through."""
        shares = self.counts.crossed.sum(axis=0) / self.counts.steps.sum()
        return _map(self.counts.grid, shares, "corridors")

    def isopleths(self, levels: float | Sequence[float] = (0.5, 0.95)) -> gpd.GeoDataFrame:
        """The smallest areas that hold shares of use. Cells too noisy to rank are merged first.

        Parameters
        ----------
        levels
            The shares, each above 0 and at most 1.

        Returns
        -------
        GeoDataFrame
            `level`, `area` (m²) and `geometry`.

        Examples
        --------
        >>> import geossf as gs
        >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150)
        >>> run = dict(start=(499_400, 6_906_300), within="9h", n_tracks=32, cell=200)
        >>> result = gs.space_use(model, **run, seed=1)
        >>> result.isopleths()["level"].tolist()
        [0.5, 0.95]
        """
        grid, ends, shapes = self.counts.grid, self.counts.ends, []
        levels = [share(level) for level in np.ravel(levels).tolist()]
        for level in levels:
            for side in range(1, max(min(grid.height, grid.width) // 16, 1) + 1):
                groups = np.add.reduceat(ends, np.arange(0, grid.height, side), axis=1)
                groups = np.add.reduceat(groups, np.arange(0, grid.width, side), axis=2)
                merged = groups.sum(axis=0) / self.counts.steps.sum()
                least = cutoff(merged, merged, level)
                errors = _error(self.counts.scatter(groups[:, abs(merged - least) <= least / 2]))
                full = least * self.counts.steps.sum() >= _ENOUGH_FIXES
                if level == 1 or full or errors.mean() <= _MOST_NOISE * least:
                    break
            coarse = regridded(grid, merged.shape, side)
            shapes.append(isopleth(_map(coarse, merged, "use"), level) & shapely.box(*grid.bounds))
        columns = {"level": levels, "area": shapely.area(shapes)}
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=grid.crs)

    def table(self, zones: gpd.GeoDataFrame | gpd.GeoSeries | None = None) -> pd.DataFrame:
        """Step length, each layer at the fixes, and the share of fixes in each zone.

        Parameters
        ----------
        zones
            Polygons, named by their index. A zone has the cells whose centres it holds.

        Returns
        -------
        DataFrame
            `measure mean se`.

        Examples
        --------
        >>> import geossf as gs
        >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150)
        >>> run = dict(start=(499_400, 6_906_300), within="9h", n_tracks=32, cell=200)
        >>> result = gs.space_use(model, **run, seed=1)
        >>> result.table()["measure"].tolist()
        ['sl_', 'forest']
        """
        totals = self._totals(zones)
        columns = {"mean": totals.sum() / self.counts.steps.sum()}
        columns["se"] = _error(self.counts.scatter(totals.to_numpy())) * self._widening
        return pd.DataFrame(columns).rename_axis("measure").reset_index()

    def change_from(self, before: "SpaceUse") -> "Change":
        """This scenario less another run, such as that on today's landscape.

        Parameters
        ----------
        before
            A run with the same cells and the same `within`.

        Returns
        -------
        Change
            Maps and a table of the differences, with their Monte Carlo errors.

        Examples
        --------
        >>> import geossf as gs
        >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150)
        >>> run = dict(start=(499_400, 6_906_300), within="9h", n_tracks=32, cell=200)
        >>> result = gs.space_use(model, **run, seed=1)
        >>> change = result.change_from(gs.space_use(model, **run, seed=2))
        >>> list(change.table())
        ['measure', 'before', 'after', 'change', 'se', 'lower', 'upper']
        """
        if not isinstance(before, SpaceUse):
            raise InputError(
                f"change_from takes a result of space_use; got {type(before).__name__}."
            )
        grids = self.counts.grid, before.counts.grid
        if grids[0].key != grids[1].key:
            raise InputError(
                f"The two maps differ in their cells ({listing(g.describe() for g in grids)}). "
                "Give both runs the same domain= and cell=, and rasters that cover the same ground."
            )
        if self.within != before.within:
            raise InputError("The two runs cover different times. Give both the same within=.")
        if self.uncertain != before.uncertain:
            raise InputError("One run has uncertainty=True. Give it to both, or to neither.")
        ours, theirs = (each.scenario.model.estimates.params for each in (self, before))
        if self.uncertain and not np.array_equal(ours, theirs, equal_nan=True):
            raise InputError("With uncertainty=True, both runs must be of one model.")
        if not (self.converged and before.converged):
            raise InputError("A run has not converged, so a change would mean nothing. Run longer.")
        return Change(before, self)

    def plot(self, coordinates: bool = True) -> "Figure":
        """Use with its 50% and 95% isopleths, beside the corridors."""
        from geossf.plots import simulated

        title = self._title("use") + ("" if self.converged else " (not converged)")
        return simulated.use(
            self.use, self.corridors, self.isopleths(), title, self.backdrop(coordinates)
        )

    def backdrop(self, coordinates: bool) -> "Backdrop":
        """What its maps show and say besides their cells."""
        from geossf.models.results.backdrops import backdrop

        model, given = self.scenario.model, self.scenario.given
        held = in_words(held_fixed(model, given, given))
        found = backdrop(model, self.scenario.land, self.use)._replace(footnote=held)
        marked = {**found.marked, **self.scenario.edges()}
        found = found._replace(marked=marked)
        return found if coordinates else found.anonymous()

    @property
    def _widening(self) -> float:
        """From the error of the groups' mean to their spread, if each is a draw of coefficients."""
        return np.sqrt(len(self.counts.steps)) if self.uncertain else 1.0

    def _title(self, noun: str) -> str:
        words = [noun.capitalize() if self.within else f"Long-run {noun}", self.subject]
        words += [f"within {self.within}"] if self.within else []
        words += [] if self.counts.state is None else [f"in state {self.counts.state + 1}"]
        return " ".join(filter(None, words))

    def _totals(self, zones: Any) -> pd.DataFrame:
        """Each group's sum of each measure."""
        totals = pd.DataFrame(self.counts.totals()).drop(columns=["x_", "y_"])
        if zones is None:
            return totals
        shapes = zones.geometry if isinstance(zones, gpd.GeoDataFrame | gpd.GeoSeries) else None
        if shapes is None or (shapely.get_dimensions(shapes.array) != 2).any():
            raise InputError(
                "zones is a GeoDataFrame of polygons. Give lines an area with .buffer()."
            )
        crs_of(shapes.array)
        x, y = np.meshgrid(self.use["x"], self.use["y"])
        counts = []
        if not shapes.index.is_unique:  # as pd.concat leaves it
            shapes = shapes.set_axis([f"{name}, row {k}" for k, name in enumerate(shapes.index)])
        for name, shape in shapes.to_crs(self.counts.grid.crs).items():
            if not (inside := shapely.contains_xy(shape, x, y)).any():
                raise InputError(f"Zone {name} holds the centre of no cell. Try a smaller cell=.")
            counts.append(pd.Series(self.counts.ends[:, inside].sum(axis=1), name=f"zone[{name}]"))
        return pd.concat([totals, *counts], axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Change(Printable):
    """Use `after` less use `before`. Groups of tracks are paired, so the runs may share a seed."""

    before: SpaceUse
    after: SpaceUse

    def blocks(self) -> list[Block]:
        """What is printed, and shown in the report."""
        return [_printed(self.table(), f"Change in space use, with {self.errors}")]

    @property
    def errors(self) -> str:
        """What the errors and intervals of `table` allow for."""
        if self.after.uncertain:
            return "the errors of the coefficients and of Monte Carlo"
        return "Monte Carlo error alone"

    @cached_property
    def use(self) -> "DataArray":
        """The change in each cell's share of fixes. It sums to 0."""
        return self._like(self.after.use.values - self.before.use.values, "change")

    @cached_property
    def se(self) -> "DataArray":
        """The Monte Carlo error of `use`."""
        return self._like(self._error(self.before.counts.ends, self.after.counts.ends), "se")

    @cached_property
    def corridors(self) -> "DataArray":
        """The change in the share of steps that enter each cell."""
        return self._like(self.after.corridors.values - self.before.corridors.values, "corridors")

    def table(self, zones: gpd.GeoDataFrame | gpd.GeoSeries | None = None) -> pd.DataFrame:
        """`measure before after change se lower upper`, for the measures of `SpaceUse.table`.

        From runs with `uncertainty=True`, the interval is a 95% confidence interval. From others it
        is Monte Carlo error alone, and says only whether the runs were long enough.
        """
        old, new = self.before._totals(zones).align(self.after._totals(zones), "inner", axis=1)
        before = old.sum() / self.before.counts.steps.sum()
        after = new.sum() / self.after.counts.steps.sum()
        se = self._error(old.to_numpy(), new.to_numpy()) * self.after._widening
        columns = {"before": before, "after": after, "change": after - before, "se": se}
        freedom = min(len(old) - self.before.counts.strata, len(new) - self.after.counts.strata)
        reach = half_width(se, freedom)
        columns |= {"lower": after - before - reach, "upper": after - before + reach}
        return pd.DataFrame(columns, old.columns).rename_axis("measure").reset_index()

    def plot(self, coordinates: bool = True) -> "Figure":
        """The change, beside its size in standard errors."""
        from geossf.plots import simulated

        return simulated.change(self.use, self.se, self.after.backdrop(coordinates))

    def _error(self, old: Any, new: Any) -> Floats:
        old, new = self.before.counts.scatter(old), self.after.counts.scatter(new)
        return _error(new - old) if len(old) == len(new) else np.hypot(_error(old), _error(new))

    def _like(self, values: Floats, name: str) -> "DataArray":
        return _map(self.after.counts.grid, values, name)


def _map(grid: Grid, values: Any, name: str) -> "DataArray":
    from geossf.landscape.maps import empty_map  # brings in xarray

    return empty_map(grid).copy(data=values).rename(name)


def _error(scatter: Floats) -> Floats:
    return np.linalg.norm(scatter, axis=0)


def _printed(table: pd.DataFrame, title: str = "") -> Table:
    rows = [[name, *map(number, rest)] for name, *rest in table.itertuples(index=False)]
    return Table(["", *table.columns[1:]], rows, title)
