"""Sampling any layer that has cells: at points, and along segments."""

from functools import cached_property

import numpy as np

from geossf.landscape.grid import Grid
from geossf.landscape.layer import LINE_STATISTICS, Layer, joined
from geossf.landscape.places import Points, Segments
from geossf.landscape.tiles import Cells, Tiles
from geossf.numerics.cells import fill_bilinear, fill_nearest
from geossf.numerics.compiled import Floats, in_threads
from geossf.numerics.traversal import fill_walks

METHODS = {"nearest": fill_nearest, "bilinear": fill_bilinear}


class Gridded(Layer):
    """A layer of cells, which a subclass opens when they are first needed."""

    method = "nearest"

    def open(self) -> Cells:
        raise NotImplementedError

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(self.open())

    @property
    def grid(self) -> Grid:
        return self.tiles.cells.grid

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("at", "along") if self.categories else ("at", *LINE_STATISTICS)

    def at(self, points: Points) -> Floats:
        at, smooth = self.grid.locate(points), self.method == "bilinear"
        dtype = np.float64 if smooth else self.tiles.cells.dtype
        out = None
        for values, (_, rows, near, _) in self.tiles.touched(points, at, at, margin=int(smooth)):
            part = np.empty(near.shape[1], dtype)
            in_threads(METHODS[self.method], len(part), values, near, part, grain=50_000)
            if rows is ...:
                return part
            out = np.full(len(points), np.nan, dtype) if out is None else out
            out[rows] = part
        return np.full(len(points), np.nan, dtype) if out is None else out

    def along(self, segments: Segments, statistic: str) -> Floats:
        first, last, owner, share = self.grid.trace(segments)
        found, shares = self._walk(segments, first, last)
        values = found[LINE_STATISTICS.index(statistic)].copy()
        if self.categories:
            shares[:, np.isnan(values)] = np.nan
            values = shares
        return values if owner is None or share is None else joined(values, owner, share, statistic)

    def _walk(self, segments: Segments, first: Floats, last: Floats) -> tuple[Floats, Floats]:
        """The mean, least and greatest value on straight lines, and the share of each class."""
        classes, size = len(self.categories or ()), first.shape[1]
        parts = []
        for values, (_, rows, near, far) in self.tiles.touched(segments, first, last):
            part = np.empty((3, near.shape[1])), np.zeros((classes, near.shape[1]))
            in_threads(fill_walks, near.shape[1], values, near, far, *part, grain=5_000)
            if rows is ...:
                return part
            parts.append((rows, *part))
        found = np.where(np.isnan(first[0] + last[0]), np.nan, np.array([[0], [np.inf], [-np.inf]]))
        shares = np.zeros((classes, size))
        for rows, (mean, least, most), some in parts:
            found[0, rows] += mean
            found[1, rows] = np.minimum(found[1, rows], least)
            found[2, rows] = np.maximum(found[2, rows], most)
            shares[:, rows] += some
        return found, shares
