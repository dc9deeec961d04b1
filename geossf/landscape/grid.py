"""Where the cells of a raster lie, and where points and segments fall among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from affine import Affine
from pyproj import CRS

from geossf.core.crs import crs_name
from geossf.core.threads import in_threads
from geossf.landscape.places import Points, Segments
from geossf.landscape.reprojection import full_turn
from geossf.numerics.cells import fill_positions
from geossf.numerics.compiled import Floats, Ints

BEND = 5e-4  # how far, in cells, a straight piece may stray from the curve that it stands for
MOST_PIECES = 256


class Pieces(NamedTuple):
    """Straight lines on a grid. If segments were cut: whose each is, and what share of it."""

    first: Floats
    last: Floats
    owner: Ints | None = None
    share: Floats | None = None


@dataclass(frozen=True, eq=False)
class Grid:
    """A CRS, an affine transform from columns and rows, and the number of each."""

    crs: CRS
    transform: Affine
    height: int
    width: int

    def coordinates(self, column: Floats, row: Floats) -> tuple[Floats, Floats]:
        """The x and y of positions on the grid."""
        a, b, x0, d, e, y0 = tuple(self.transform)[:6]
        return x0 + a * column + b * row, y0 + d * column + e * row

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        columns, rows = (
            np.array([0.0, 1, 0, 1]) * self.width,
            np.array([0.0, 0, 1, 1]) * self.height,
        )
        x, y = self.coordinates(columns, rows)
        return x.min(), y.min(), x.max(), y.max()

    @cached_property
    def cell_size(self) -> tuple[float, float]:
        """The width and height of a cell, in the units of the CRS."""
        at = self.transform
        return float(np.hypot(at.a, at.d)), float(np.hypot(at.b, at.e))

    @cached_property
    def frame(self) -> tuple[float, ...]:
        """The grid as `numerics.cells.position` takes it."""
        turn = full_turn(self.crs)
        terms = (*tuple(self.transform)[:6], self.width, self.height, self.bounds[0], turn)
        return tuple(map(float, terms))

    @cached_property
    def key(self) -> tuple[str, tuple[float, ...]]:
        """Equal for grids that are the same."""
        return self.crs.srs, self.frame

    def describe(self) -> str:
        unit = self.crs.axis_info[0].unit_name
        size = " x ".join(dict.fromkeys(f"{side:.4g}" for side in self.cell_size))
        unit = {"metre": " m", "degree": "°"}.get(unit, f" {unit}")
        return f"{self.width:,} x {self.height:,} cells of {size}{unit}, {crs_name(self.crs)}"

    def centres(self, time: np.ndarray) -> Points:
        """Those of all cells, row by row, at one time."""
        rows, columns = np.indices((self.height, self.width)).reshape(2, -1) + 0.5
        return Points(*self.coordinates(columns, rows), self.crs, np.broadcast_to(time, len(rows)))

    def locate(self, points: Points) -> Floats:
        """The columns and the rows of points, in fractions of a cell. NaN off the grid."""

        def work() -> Floats:
            here, out = points.to(self.crs), np.empty((2, len(points)))
            in_threads(fill_positions, len(here), self.frame, here.x, here.y, out, grain=100_000)
            return out

        return points.once(self.key, work)

    def trace(self, segments: Segments) -> Pieces:
        """Segments as straight lines between positions."""
        return segments.once(self.key, lambda: self._cut_at_seam(self._follow(segments)))

    def _follow(self, segments: Segments) -> Pieces:
        """What is straight in another CRS is curved here, so long segments are cut up."""
        first, last = self.locate(segments.start), self.locate(segments.end)
        if segments.start.is_in(self.crs):
            return Pieces(first, last)
        bend = np.abs(self.locate(segments.part_way(0.5)) - (first + last) / 2).max(axis=0)
        if not (bend > BEND).any():
            return Pieces(first, last)
        count = np.fmax(np.ceil(np.sqrt(bend / BEND)), 1).clip(max=MOST_PIECES).astype(np.int64)
        owner = np.repeat(np.arange(len(count)), count)
        rank = np.arange(len(owner)) - (np.cumsum(count) - count)[owner]
        inner = np.flatnonzero(rank)
        joints = self.locate(segments[owner[inner]].part_way(rank[inner] / count[owner[inner]]))
        first, last = first.take(owner, axis=1), last.take(owner, axis=1)
        first[:, inner] = last[:, inner - 1] = joints
        return Pieces(first, last, owner, 1 / count[owner])

    def _cut_at_seam(self, pieces: Pieces) -> Pieces:
        """On a grid of the whole world, a line may leave by one side and return by the other."""
        first, last, owner, share = pieces
        around = full_turn(self.crs) / self.cell_size[0]
        if not around or not (jumps := np.abs(last[0] - first[0]) > around / 2).any():
            return pieces
        if owner is None or share is None:
            owner, share = np.arange(len(jumps)), np.ones(len(jumps))
        (c1, r1), (c2, r2) = first[:, jumps], last[:, jumps]
        far_side = (
            np.nextafter(min(self.width, around), 0) if self.width > around - 0.01 else np.nan
        )
        leave, enter = np.where(c1 > c2, far_side, 0), np.where(c1 > c2, 0, far_side)
        before = np.abs(leave - c1) / np.fmax(np.abs(leave - c1) + np.abs(c2 - enter), 1e-300)
        row = r1 + before * (r2 - r1)
        first = np.hstack([first, [enter, row]])
        last = np.hstack([last, [c2, r2]])
        share = np.append(share, share[jumps] * (1 - before))
        cut = np.flatnonzero(jumps)
        last[:, cut] = leave, row
        share[cut] *= before
        return Pieces(first, last, np.append(owner, owner[jumps]), share)
