"""Layers worked out from the cells around each cell of a raster: focal means, and terrain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from geossf.errors import InputError, listing, unknown
from geossf.landscape.classes import lacks
from geossf.landscape.gridded import Gridded
from geossf.landscape.ground import Ground
from geossf.landscape.recipes import Recipe, recipe_of
from geossf.landscape.tiles import Cells, Window
from geossf.numerics.compiled import Floats, Ints
from geossf.numerics.focal import add_runs

MEASURES = ("slope", "northness", "eastness", "ruggedness")
MOST_REACH = 1_000  # cells
_BLOCK = 256


class Neighbourhoods:
    """Cells that are computed a block at a time, from the source's block and a margin."""

    dtype: type[np.floating] = np.float64
    block = (_BLOCK, _BLOCK)

    def __init__(self, source: Gridded) -> None:
        self.source, self.grid, self.ground = source.tiles.cells, source.grid, Ground(source.grid)

    def margin(self, window: Window) -> tuple[int, int]:
        """The rows and columns needed around a window."""
        return 1, 1

    def compute(self, values: Floats, window: Window, margin: tuple[int, int]) -> Floats:
        """A window's cells, from the source's with a margin, which is NaN beyond the grid."""
        raise NotImplementedError

    def read(self, windows: Sequence[Window]) -> Iterator[Floats]:
        margins = [np.max([*map(self.margin, _blocks(each))], axis=0) for each in windows]
        wider = [w.grown(*m.tolist(), self.grid) for w, m in zip(windows, margins, strict=True)]
        for window, wide, values in zip(windows, wider, self.source.read(wider), strict=True):
            out = np.empty(window.shape)
            for block in _blocks(window):
                rows, columns = margin = self.margin(block)
                known, padded = block.grown(rows, columns, self.grid), block.grown(rows, columns)
                around = np.full(padded.shape, np.nan)
                around[known.within(padded)] = values[known.within(wide)]
                out[block.within(window)] = self.compute(around, block, margin)
            yield out


class Disc(Neighbourhoods):
    """The mean of the known cells whose centres are within a radius of each cell's."""

    def __init__(self, source: Gridded, radius: float, value: float | None) -> None:
        super().__init__(source)
        self.radius, self.value = radius, value
        if radius < (smallest := np.hypot(*self.ground.at_middle()).min()) * (1 - 1e-9):
            raise InputError(
                f"A radius of {radius:g} m reaches no other cell: they are {smallest:.4g} m apart. "
                "The radius is in metres."
            )

    def runs(self, window: Window) -> Ints:
        """For each row of a window, the columns of each row of its disc, as `add_runs` takes."""
        rows = np.arange(window.top, window.bottom) + 0.5
        # The middle of the aligned block, so that a cell's value is the same in any window.
        column = min((window.left // _BLOCK + 0.5) * _BLOCK, self.grid.width)
        steps = self.ground.steps(np.full(len(rows), column), rows)
        (cc, cr), (_, rr) = np.einsum("nki,nkj->ijn", steps, steps)[..., None]
        radius = self.radius * (1 + 1e-9)
        reach = np.nanmax(radius * np.sqrt(np.maximum(cc, rr) / (cc * rr - cr**2)), initial=0)
        if reach > MOST_REACH:
            raise InputError(
                f"A radius of {self.radius:g} m is {reach:,.0f} cells, and the most is "
                f"{MOST_REACH:,}. Use a coarser raster."
            )
        down = np.arange(-int(reach), int(reach) + 1)
        with np.errstate(invalid="ignore"):  # rows that the disc does not reach
            half = np.sqrt((cr * down) ** 2 - cc * (rr * down**2 - radius**2)) / cc
        runs = np.ceil(-cr * down / cc - half), np.floor(-cr * down / cc + half) + 1
        return np.nan_to_num(np.stack(runs, axis=-1)).astype(np.int64)

    def margin(self, window: Window) -> tuple[int, int]:
        runs = self.runs(window)
        return runs.shape[1] // 2, int(np.abs(runs).max())

    def compute(self, values: Floats, window: Window, margin: tuple[int, int]) -> Floats:
        runs, known = self.runs(window), ~np.isnan(values)
        counted = np.where(known, values, 0) if self.value is None else values == self.value
        sums, totals = np.zeros((2, *window.shape)), np.zeros((len(values), values.shape[1] + 1))
        for cells, out in zip((counted, known), sums, strict=True):
            np.cumsum(cells, axis=1, out=totals[:, 1:])
            add_runs(totals, *margin, runs, out)
        with np.errstate(invalid="ignore"):
            return np.where(known[window.within(window.grown(*margin))], sums[0] / sums[1], np.nan)


class Relief(Neighbourhoods):
    """Horn's (1981) gradient and Riley's (1999) ruggedness, from each cell's eight neighbours."""

    def __init__(self, source: Gridded, measure: str) -> None:
        super().__init__(source)
        self.measure = measure

    def compute(self, values: Floats, window: Window, margin: tuple[int, int]) -> Floats:
        height, width = window.shape
        centre = values[1:-1, 1:-1]
        if self.measure == "ruggedness":
            around = (values[i : i + height, j : j + width] for i, j in np.ndindex(3, 3))
            return np.sqrt(sum((neighbour - centre) ** 2 for neighbour in around))
        across, down = values[:, 2:] - values[:, :-2], values[2:] - values[:-2]
        per_column = (across[:-2] + 2 * across[1:-1] + across[2:]) / 8 + 0 * centre
        per_row = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 8
        (a, b), (d, e) = self._steps(window)
        east, north = np.array([e * per_column - d * per_row, a * per_row - b * per_column]) / (
            a * e - b * d
        )
        rise = np.hypot(east, north)
        if self.measure == "slope":
            return np.degrees(np.arctan(rise))
        return 0.0 - (north if self.measure == "northness" else east) / np.maximum(rise, 1e-300)

    def _steps(self, window: Window) -> Floats:
        """The ground covered at each cell, between that at the sides of the aligned block."""
        if self.ground.true_to_scale:
            return self.ground.nominal
        rows, left = np.arange(window.top, window.bottom) + 0.5, window.left // _BLOCK * _BLOCK
        right = min(left + _BLOCK, self.grid.width)
        first, last = (
            self.ground.steps(np.full(len(rows), float(side)), rows).transpose(1, 2, 0)[..., None]
            for side in (left, right)
        )
        way = (np.arange(window.left, window.right) + 0.5 - left) / (right - left)
        return first + (last - first) * way


@dataclass(eq=False, repr=False)
class Focal(Gridded):
    """See `layers.focal`."""

    source: Gridded
    radius: float
    of: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.radius, Real) and 0 < self.radius < np.inf):
            raise InputError(f"radius={self.radius!r} must be a number of metres above 0.")

    def open(self) -> Cells:
        classes, of = self.source.categories, self.of
        if of is None and (classes or self.source.ambiguous):
            raise InputError(
                f"Its source holds classes ({listing(classes or ['unlabelled codes'])}), which "
                "have no mean. Choose one with of=, for its share. If they are measurements, "
                "make the source with gs.layers.raster(..., categories=False)."
            )
        if classes and str(of) not in classes:
            raise unknown("class", of, classes)
        if not classes and isinstance(of, str):
            raise InputError(f"Its source has no labels, so of={of!r} must be a code, as in of=41.")
        if not classes and of is not None and lacks(self.source.tiles, of):
            raise InputError(f"Its source has no cell of code {of}, so the share would be 0.")
        return Disc(self.source, self.radius, classes.index(str(of)) if classes else of)

    def recipe(self) -> Recipe | None:
        return recipe_of("focal", self.source, {"radius": self.radius, "of": self.of})

    def describe(self) -> str:
        what = "mean" if self.of is None else f"share of {self.of}"
        return f"{what} within {self.radius:g} m, {self.grid.describe()}"


@dataclass(eq=False, repr=False)
class Terrain(Gridded):
    """See `layers.terrain`."""

    source: Gridded
    measure: str

    def __post_init__(self) -> None:
        if self.measure == "aspect":
            raise InputError("Aspect is a circle, 359° beside 1°. Use 'northness' and 'eastness'.")
        if self.measure not in MEASURES:
            raise unknown("terrain measure", self.measure, MEASURES)

    def open(self) -> Cells:
        if self.source.categories:
            raise InputError("Its source holds classes. Terrain needs elevation, in metres.")
        return Relief(self.source, self.measure)

    def recipe(self) -> Recipe | None:
        return recipe_of("terrain", self.source, {"measure": self.measure})

    def describe(self) -> str:
        return f"{self.measure}, {self.grid.describe()}"


def _blocks(window: Window) -> Iterator[Window]:
    """A window, cut at every multiple of the block size."""
    for top in range(window.top // _BLOCK * _BLOCK, window.bottom, _BLOCK):
        for left in range(window.left // _BLOCK * _BLOCK, window.right, _BLOCK):
            bottom, right = min(top + _BLOCK, window.bottom), min(left + _BLOCK, window.right)
            yield Window(max(top, window.top), bottom, max(left, window.left), right)
