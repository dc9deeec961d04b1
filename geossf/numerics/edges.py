"""Distance, crossing and containment, against a tree of boxes around straight edges.

`edges` has a row `x1 y1 x2 y2 west polygon` for each edge, in leaves of equal size; `west` is
how far its box reaches. `boxes` has a row `west south east north` for each node: 1 is the root,
and the children of `k` are `2k` and `2k + 1`. The functions on one point or segment can be
called from any other compiled loop; their `scratch` has room for a number for each edge.
"""

import numpy as np

from geossf.numerics.compiled import Floats, Ints, compiled

Ends = tuple[Floats, Floats, Floats, Floats]


@compiled
def _squared_gap(boxes: Floats, node: int, x: float, y: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 2], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 3], 0.0)
    return dx * dx + dy * dy


@compiled
def _squared_to_line(x: float, y: float, x1: float, y1: float, x2: float, y2: float) -> float:
    px, py, dx, dy = x - x1, y - y1, x2 - x1, y2 - y1
    t = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
    return (px - t * dx) ** 2 + (py - t * dy) ** 2


@compiled
def distance(boxes: Floats, edges: Floats, x: float, y: float) -> float:
    """The distance to the nearest edge."""
    if not np.isfinite(x + y):
        return np.nan
    leaves = len(boxes) // 2
    each = len(edges) // leaves
    best, node, waiting = np.inf, 1, 0  # a bit of `waiting` for each level: is a sibling left?
    while True:
        if node < leaves:
            left, right = (
                _squared_gap(boxes, 2 * node, x, y),
                _squared_gap(boxes, 2 * node + 1, x, y),
            )
            if min(left, right) < best:
                node, waiting = 2 * node + (right < left), 2 * waiting + (max(left, right) < best)
                continue
        else:
            for e in range((node - leaves) * each, (node - leaves + 1) * each):
                squared = _squared_to_line(x, y, edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3])
                best = squared if squared < best else best
        while True:
            if not waiting:
                return np.sqrt(best)
            if waiting & 1:
                node, waiting = node ^ 1, waiting ^ 1
                if _squared_gap(boxes, node, x, y) < best:
                    break
            else:
                node, waiting = node >> 1, waiting >> 1


@compiled
def _next_leaf(boxes: Floats, node: int, x1: float, y1: float, x2: float, y2: float) -> int:
    """The next leaf after `node` whose box meets that of a segment. 0 is first, and last."""
    west, east, south, north = min(x1, x2), max(x1, x2), min(y1, y2), max(y1, y2)
    # Three levels at a time: eight boxes side by side cost fewer wrong guesses than two, thrice.
    top = len(boxes) // 2
    while top >= 8:
        top >>= 3
    meets = node == 0
    while True:
        if meets:
            node = max(8 * node, top)
        else:
            while node >= 2 * top and node & 7 == 7:
                node >>= 3
            node += 1
            if node == 2 * top:
                return 0
        k = np.uint64(node)
        meets = (boxes[k, 0] <= east) & (boxes[k, 2] >= west)
        meets &= (boxes[k, 1] <= north) & (boxes[k, 3] >= south)
        if meets and 2 * node >= len(boxes):
            return node


@compiled
def passing(boxes: Floats, edges: Floats, x1: float, y1: float, x2: float, y2: float) -> float:
    """The distance from a segment that meets no edge to the nearest one."""
    at_ends = np.minimum(distance(boxes, edges, x1, y1), distance(boxes, edges, x2, y2))
    west, east = min(x1, x2) - at_ends, max(x1, x2) + at_ends
    south, north = min(y1, y2) - at_ends, max(y1, y2) + at_ends
    leaves, best = len(boxes) // 2, at_ends**2
    each = len(edges) // leaves
    leaf = _next_leaf(boxes, np.int64(0), west, south, east, north)
    while leaf:  # only a vertex can be nearer than that
        for e in range((leaf - leaves) * each, (leaf - leaves + 1) * each):
            for k in (0, 2):
                squared = _squared_to_line(edges[e, k], edges[e, k + 1], x1, y1, x2, y2)
                best = squared if squared < best else best
        leaf = _next_leaf(boxes, leaf, west, south, east, north)
    return np.sqrt(best)


@compiled
def _insert(scratch: Floats, count: int, value: float) -> None:
    """Add a value to the first `count` of `scratch`, keeping them in order."""
    while count and scratch[count - 1] > value:
        scratch[count] = scratch[count - 1]
        count -= 1
    scratch[count] = value


@compiled
def meetings(
    boxes: Floats, edges: Floats, x1: float, y1: float, x2: float, y2: float, scratch: Floats
) -> int:
    """At how many distinct points past its start a segment meets the edges.

    Their fractions of the way along are left in `scratch`, in order.
    """
    leaves, dx, dy, count = len(boxes) // 2, x2 - x1, y2 - y1, np.int64(0)
    each = len(edges) // leaves
    leaf = _next_leaf(boxes, np.int64(0), x1, y1, x2, y2)
    while leaf:
        for e in range((leaf - leaves) * each, (leaf - leaves + 1) * each):
            ax, ay, bx, by = edges[e, 0] - x1, edges[e, 1] - y1, edges[e, 2] - x1, edges[e, 3] - y1
            side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
            if (side_a * side_b <= 0) & (side_a != side_b):
                t = (ax * by - ay * bx) / (side_b - side_a)
                if 1e-9 < t <= 1 + 1e-9:
                    _insert(scratch, count, min(t, 1.0))
                    count += 1
        leaf = _next_leaf(boxes, leaf, x1, y1, x2, y2)
    distinct = 0
    for i in range(count):  # a vertex, a junction or a line drawn twice is met once
        if not distinct or scratch[i] - scratch[distinct - 1] > 1e-9:
            scratch[distinct] = scratch[i]
            distinct += 1
    return distinct


@compiled
def holder(boxes: Floats, edges: Floats, x: float, y: float, scratch: Floats) -> int:
    """The last polygon that holds a point, or -1: one whose edges an eastward ray cuts oddly.

    Each edge's box must reach to the western end of its polygon.
    """
    leaves, count = len(boxes) // 2, np.int64(0)
    each = len(edges) // leaves
    leaf = _next_leaf(boxes, np.int64(0), x, y, x, y)
    while leaf:
        for e in range((leaf - leaves) * each, (leaf - leaves + 1) * each):
            ax, ay, bx, by = edges[e, 0] - x, edges[e, 1] - y, edges[e, 2] - x, edges[e, 3] - y
            if (ay > 0) != (by > 0) and (ax * by - ay * bx) * (by - ay) > 0 and edges[e, 4] <= x:
                _insert(scratch, count, edges[e, 5])
                count += 1
        leaf = _next_leaf(boxes, leaf, x, y, x, y)
    while count > 1 and scratch[count - 1] == scratch[count - 2]:
        count -= 2
    return int(scratch[count - 1]) if count else -1


@compiled
def fill_distances(
    start: int, stop: int, boxes: Floats, edges: Floats, x: Floats, y: Floats, out: Floats
) -> None:
    for i in range(start, stop):
        out[i] = distance(boxes, edges, x[i], y[i])


@compiled
def fill_passings(
    start: int, stop: int, boxes: Floats, edges: Floats, ends: Ends, out: Floats
) -> None:
    x1, y1, x2, y2 = ends
    for i in range(start, stop):
        out[i] = passing(boxes, edges, x1[i], y1[i], x2[i], y2[i])


@compiled
def fill_holders(
    start: int, stop: int, boxes: Floats, edges: Floats, x: Floats, y: Floats, out: Ints
) -> None:
    scratch = np.empty(len(edges))
    for i in range(start, stop):
        out[i] = holder(boxes, edges, x[i], y[i], scratch)


@compiled
def fill_meetings(
    start: int,
    stop: int,
    boxes: Floats,
    edges: Floats,
    ends: Ends,
    counts: Ints,
    offsets: Ints,
    fractions: Floats,
) -> None:
    """Count each segment's meetings and, if there are `offsets`, write where they are."""
    scratch = np.empty(len(edges))
    x1, y1, x2, y2 = ends
    for i in range(start, stop):
        counts[i] = meetings(boxes, edges, x1[i], y1[i], x2[i], y2[i], scratch)
        for k in range(counts[i] if offsets.size else 0):
            fractions[offsets[i] + k] = scratch[k]
