"""Points that stand for the area of a polygon, on a regular grid or at random."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geossf.landscape.grid import Grid
from geossf.landscape.ground import Ground
from geossf.landscape.places import Points
from geossf.landscape.reprojection import full_turn
from geossf.numerics.compiled import Floats

_FINE_CELLS = 4_000_000  # rasterized at once
_MOST_SPLIT = 16
_ANGLE = np.arctan((5**0.5 - 1) / 2)  # the slope that is furthest from every fraction
_TURN = np.array([[np.cos(_ANGLE), -np.sin(_ANGLE)], [np.sin(_ANGLE), np.cos(_ANGLE)]])


class Weighted(NamedTuple):
    x: Floats
    y: Floats
    area: Floats


def random_points(polygon: Any, n: int, rng: np.random.Generator) -> Weighted:
    """`n` independent uniform points, however little of its bounding box the polygon fills."""
    parts = shapely.get_parts(polygon)
    boxes = shapely.bounds(parts)
    sizes = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    batch = int(min(1.1 * n * sizes.sum() / polygon.area + 10, 2_000_000))
    shapely.prepare(parts)
    found: list[Floats] = []
    while sum(map(len, found)) < n:
        part = rng.choice(len(parts), batch, p=sizes / sizes.sum())
        xy = rng.uniform(boxes[part, :2], boxes[part, 2:])
        found.append(xy[shapely.contains_xy(parts[part], *xy.T)])
    x, y = np.concatenate(found)[:n].T
    return Weighted(x, y, np.full(n, polygon.area / n))


def grid_points(polygon: Any, n: int) -> Weighted:
    """About `n` points on a square grid, which is turned so as not to beat against a raster's."""
    # Cells that the outline cuts count too: about 2 / pi of them for each cell's width of it.
    outline = polygon.length / np.pi
    side = (outline + np.sqrt(outline**2 + n * polygon.area)) / n
    column, row, cover = _cells(shapely.transform(polygon, lambda xy: xy @ _TURN / side))
    x, y = _TURN @ np.array([column, row]) * side
    return Weighted(x, y, cover * polygon.area / cover.sum())


def raster_points(
    polygon: Any, crs: Any, grid: Grid, n: float, split: bool
) -> tuple[Weighted, bool]:
    """About `n` points in step with a raster's cells, and whether every cell has its own.

    One point for each cell integrates the raster exactly, so there are no more unless `split`.
    """

    def to_cells(xy: Floats) -> Floats:
        there = Points(xy[:, 0], xy[:, 1], crs).to(grid.crs)
        west, turn = grid.bounds[0], full_turn(grid.crs)
        x = (there.x - west) % turn + west if turn else there.x
        a, b, c, d, e, f = tuple(~grid.transform)[:6]
        return np.column_stack([a * x + b * there.y + c, d * x + e * there.y + f])

    outline = shapely.transform(polygon.segmentize(polygon.length / 200), to_cells)
    if (
        not outline.is_valid
        or not 0.5 < outline.area * _scale(grid, outline).mean() / polygon.area < 2
    ):
        return grid_points(polygon, int(n)), False  # it straddles the raster's seam
    stride = 2.0 ** np.floor(np.log2(outline.area / n) / 2)
    stride = stride if split else max(stride, 1)
    shift = 0.5 * (stride > 1)  # so that no point falls on the edge of a cell
    column, row, cover = _cells(shapely.transform(outline, lambda xy: (xy - shift) / stride))
    column, row = column * stride + shift, row * stride + shift
    top, bottom = outline.bounds[1::2]
    area = cover * np.interp(row, np.linspace(top, bottom, 32), _scale(grid, outline))
    points = Points(*grid.coordinates(column, row), grid.crs).to(crs)
    return Weighted(points.x, points.y, area * polygon.area / area.sum()), stride <= 1


def _scale(grid: Grid, outline: Any) -> Floats:
    """The ground area of a cell, from the top of an outline to its bottom."""
    left, top, right, bottom = outline.bounds
    steps = Ground(grid).steps(np.full(32, (left + right) / 2), np.linspace(top, bottom, 32))
    return np.abs(np.linalg.det(steps))


def _cells(polygon: Any) -> tuple[Floats, Floats, Floats]:
    """For each unit cell that a polygon meets, a point inside both, and the share covered."""
    parts = shapely.get_parts(polygon)
    boxes = shapely.bounds(parts)
    low, high = np.floor(boxes[:, :2]).astype(int), np.ceil(boxes[:, 2:]).astype(int)
    # Edges are measured on a finer grid. The more cells there are, the less the edges matter.
    split = int(np.clip(np.sqrt(_FINE_CELLS / (high - low).prod(axis=1).sum()), 1, _MOST_SPLIT))
    split -= 1 - split % 2  # odd, so that one fine cell is central
    offsets = (np.arange(split) + 0.5) / split
    across, down = (each.ravel() for each in np.meshgrid(offsets, offsets))
    central = np.argsort(np.hypot(across - 0.5, down - 0.5), kind="stable")

    found = []
    for part, (left, top), (right, bottom) in zip(parts, low, high, strict=True):
        width = right - left
        strip = max(_FINE_CELLS // (width * split**2), 1)
        for start in range(top, bottom, strip):
            height = min(strip, bottom - start)
            transform = Affine(1 / split, 0, left, 0, 1 / split, start)
            fine = rasterize(
                [part], (height * split, width * split), transform=transform, dtype="uint8"
            )
            fine = fine.reshape(height, split, width, split)
            cover = fine.sum(axis=1, dtype=np.uint16).sum(axis=2, dtype=np.uint16)
            row, column = np.nonzero(cover)
            cut = np.flatnonzero(cover[row, column] < split**2)
            pick = np.full(len(row), central[0])
            inside = fine[row[cut], :, column[cut]].reshape(len(cut), split**2)
            pick[cut] = central[inside[:, central].argmax(axis=1)]
            found.append(
                [left + column + across[pick], start + row + down[pick], cover[row, column]]
            )
    column, row, cover = np.concatenate(found, axis=1)
    return column, row, cover / split**2
