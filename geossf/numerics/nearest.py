"""For each cell of a square grid, the few edges that can be nearest to a point in it.

`edges` are as in `numerics.edges`. Cell `k` has the edges `listed[firsts[k]:firsts[k + 1]]`.
"""

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Floats, Ints, compiled, inlined
from geossf.numerics.edges import fill_distances, fill_holders

_MOST_ACROSS = 1024
_LONGEST_LIST = 40  # of edges; with more, the tree is faster


@inlined
def offset_from(edges: Floats, e: int, x: float, y: float) -> tuple[float, float]:
    """From the nearest point of an edge to a point."""
    px, py = x - edges[e, 0], y - edges[e, 1]
    dx, dy = edges[e, 2] - edges[e, 0], edges[e, 3] - edges[e, 1]
    t = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
    return px - t * dx, py - t * dy


@compiled
def quartered(
    edges: Floats, west: float, south: float, side: float, firsts: Ints, listed: Ints
) -> tuple[Ints, Ints]:
    """The lists of a grid whose cells have this side, from those of one twice as coarse.

    The distance to an edge is convex, so never below its tangent plane at the cell's centre. If
    that plane is above another edge's distance at all four corners, it is so all over the cell.
    """
    half, across = side / 2, 2 * round(np.sqrt(len(firsts) - 1))
    starts, kept, size = np.zeros(across**2 + 1, np.int64), np.empty(4 * len(listed), np.int64), 0
    corners = np.empty(4)
    for cell in range(across**2):
        row, column = divmod(cell, across)
        x, y = west + (column + 0.5) * side, south + (row + 0.5) * side
        parent = row // 2 * (across // 2) + column // 2
        best, least = np.int64(0), np.inf
        for k in range(firsts[parent], firsts[parent + 1]):
            dx, dy = offset_from(edges, listed[k], x, y)
            if dx * dx + dy * dy < least:
                best, least = listed[k], dx * dx + dy * dy
        for c in range(4):
            dx, dy = offset_from(edges, best, x + c % 2 * side - half, y + c // 2 * side - half)
            corners[c] = np.sqrt(dx * dx + dy * dy) + 1e-6 * side
        for k in range(firsts[parent], firsts[parent + 1]):
            dx, dy = offset_from(edges, listed[k], x, y)
            gap, possible = np.sqrt(dx * dx + dy * dy), False
            for c in range(4):
                rise = dx * (c % 2 * side - half) + dy * (c // 2 * side - half)
                possible |= gap * gap + rise <= corners[c] * gap
            kept[size] = listed[k]
            size += possible
        starts[cell + 1] = size
    return starts, kept[:size]


def packed_lists(
    tree: tuple, outlines: tuple | None, west: float, south: float, width: float
) -> tuple[tuple[float, ...], Floats]:
    """The `frame` and `cells` of a square, for `from_lists`. `outlines` is any polygons' tree."""
    firsts, listed = _lists(tree[1], west, south, width)
    across = round(np.sqrt(len(firsts) - 1))
    signs = _signs(tree, outlines, west, south, width, across) if outlines else np.ones(across**2)
    pairs = np.column_stack([firsts, np.append(signs, 0)])
    return (west, south, width / across, across), np.r_[pairs.ravel(), listed, listed[[0, 0]]]


def _lists(edges: Floats, west: float, south: float, width: float) -> tuple[Ints, Ints]:
    """The lists of a square, cut into cells until few edges are left for each."""
    listed = np.flatnonzero(~np.isnan(edges[:, 0]))
    firsts, across = np.array([0, len(listed)]), 1
    while across < _MOST_ACROSS and len(listed) > (1.6 if across < 512 else 3) * across**2:
        across *= 2
        firsts, listed = quartered(edges, west, south, width / across, firsts, listed)
    return firsts, listed


def _signs(
    tree: tuple, outlines: tuple, west: float, south: float, width: float, across: int
) -> Floats:
    """For each cell: 0 if all of it is inside some polygons, 1 if none is, and otherwise -1."""
    signs = np.full((1, 1), -1.0)
    while len(signs) < across:
        signs = signs.repeat(2, axis=0).repeat(2, axis=1)
        side, (row, column) = width / len(signs), np.nonzero(signs < 0)
        x, y = west + side * (column + 0.5), south + side * (row + 0.5)
        gaps, holders = np.empty(len(x)), np.empty(len(x), np.int64)
        fill_distances(0, len(x), *tree, x, y, gaps)
        fill_holders(0, len(x), *outlines, x, y, holders)
        signs[row, column] = np.where(gaps > side * np.sqrt(0.5), holders < 0, -1)
    return signs.ravel()


@compiled
def from_lists(
    frame: Floats, cells: Floats, edges: Floats, at: Floats, size: int, out: Floats
) -> int:
    """Fill in distances, and return how many are left unsettled.

    Those are NaN where the lists cannot tell, and negative where the point may be in a polygon.

    `frame` is the grid's west, south, side and cells across. `cells` has a pair of `firsts` and
    `_signs` for each cell, one more pair for the end, and then `listed`.
    """
    across, per_metre, left = int(frame[3]), 1 / frame[2], 0
    listed = uint64(2 * across**2 + 2)
    for i in range(uint64(size)):
        x, y = at[0, i], at[1, i]
        column, row = (x - frame[0]) * per_metre, (y - frame[1]) * per_metre
        least, sign = np.nan, 1.0
        if (column >= 0) & (column < across) & (row >= 0) & (row < across):
            k = uint64(2 * (int(row) * across + int(column)))
            first, sign, last = int(cells[k]), cells[k + uint64(1)], int(cells[k + uint64(2)])
            if last - first <= _LONGEST_LIST:
                least = np.inf
                # Most lists are this short, and going past the end of one does no harm: a loop
                # of fixed length spares the processor a guess.
                for j in range(3):
                    dx, dy = offset_from(
                        edges, uint64(int(cells[listed + uint64(first + j)])), x, y
                    )
                    least = min(least, dx * dx + dy * dy)
                for j in range(first + 3, last):
                    dx, dy = offset_from(edges, uint64(int(cells[listed + uint64(j)])), x, y)
                    least = min(least, dx * dx + dy * dy)
        out[i] = sign * np.sqrt(least)
        left += not out[i] >= 0
    return left
