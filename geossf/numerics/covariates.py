"""Extracting covariates for candidate steps from inside a compiled loop.

Each covariate is a record of `COVARIATE`, and fills one register of the evaluator. What cannot be
read here is asked of Python.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from geossf.numerics.cells import bilinear, nearest, position
from geossf.numerics.compiled import Floats, compiled, pasted
from geossf.numerics.edges import distance, holder, meetings, passing
from geossf.numerics.nearest import from_lists
from geossf.numerics.polynomial import TERMS, surface
from geossf.numerics.sun import sun
from geossf.numerics.traversal import walk


class Lookup(IntEnum):
    IN_PYTHON = 0
    NEAREST = 1
    BILINEAR = 2
    WALK = 3  # `pick` is 0, 1 or 2 for the mean, least or greatest, and from 3 on a class's share
    DISTANCE = 4  # zero inside the polygons of the second tree; `numbers` has `nearest`'s lists
    CROSSINGS = 5
    POLYGONS = 6  # the second tree; `numbers` has the value outside, and then that of each
    APPROACH = 7  # the least distance on the way
    CLOCK = 8  # `pick` is hour, day, sun or time of day; `numbers` has DAYS, sunset and dusk
    HOME = 9  # the distance to an x and y, which are two entries of `slices`
    TIMELINE = 10  # its entry of `slices` is the value itself


DAYS = 1461  # in four years, after which the calendar repeats (from 1901 to 2099)
COVARIATE = np.dtype(
    [
        ("kind", "i8"),
        ("register", "i8"),
        ("pick", "i8"),
        ("first", "i8"),  # of its `numbers`
        ("dated", "i8"),  # its entry of `slices`, or -1
        ("later", "f8"),  # the seconds from the start of a step until the clock is read
        ("trees", "i8", (2, 4)),  # the first and last of their boxes, and of their edges
        ("frame", "f8", 10),  # as `cells.position` takes it
        ("warp", "f8", (2, TERMS, TERMS)),  # to its own CRS, from the centre of the region
        ("warped", "?"),
        ("placed", "?"),  # whether the covariate before it has left the right positions
        ("mask", "?"),  # whether a missing value counts as zero
    ],
    align=True,
)


class LandscapeArrays(NamedTuple):
    """Covariates at a step's start come first, and are `at_start` in number."""

    covariates: Any
    at_start: int
    numbers: Floats
    boxes: Floats
    edges: Floats
    region: Floats
    """The centre of the area in which warps hold, and its reach in x and y."""


class Scratch(NamedTuple):
    """One thread's memory. In `ends` and `places`, the start follows the last candidate."""

    registers: Floats
    ends: Floats
    places: Floats
    shares: Floats
    hits: Floats


@compiled
def extract(
    arrays: LandscapeArrays,
    first: int,
    last: int,
    size: int,
    seconds: float,
    slices: Floats,
    scratch: Scratch,
    ask: Callable[[int, int, float], None],
) -> None:
    """Fill the registers of covariates `first` to `last`, for the first `size` of `scratch.ends`.

    `seconds` count from 1970. `slices[dated]` is a dated covariate's slice, whose fraction is
    the weight of the next one.
    """
    registers, ends, places, shares, hits = scratch
    covariates, numbers, region = arrays.covariates, arrays.numbers, arrays.region
    near = abs(ends[0, size] - region[0]) <= region[2]
    near &= abs(ends[1, size] - region[1]) <= region[3]
    for k in range(first, last):
        record = covariates[k]
        out = registers[record.register]
        if record.kind == Lookup.IN_PYTHON or (record.warped and not near):
            ask(k, size, seconds)
            continue
        if not record.placed:
            _place(record, region, ends, size + 1, places)
        if record.kind <= Lookup.WALK:
            when = slices[record.dated] if record.dated >= 0 else 0.0
            _from_cells(record, numbers, when, places, size, shares, out)
        elif record.kind == Lookup.HOME:
            x, y = slices[record.dated], slices[record.dated + 1]
            for i in range(uint64(size)):
                out[i] = np.sqrt((places[0, i] - x) ** 2 + (places[1, i] - y) ** 2)
        elif record.kind == Lookup.CLOCK:
            moment = seconds + record.later
            out[0] = _from_clock(record, numbers, moment, places[0, 0], places[1, 0])
        elif record.kind == Lookup.TIMELINE:
            out[0] = slices[record.dated]
        else:
            _from_features(record, numbers, arrays.boxes, arrays.edges, places, size, hits, out)
        for i in range(size if record.mask else 0):
            out[i] = 0.0 if np.isnan(out[i]) else out[i]


@compiled
def _place(record: Any, region: Floats, ends: Floats, size: int, places: Floats) -> None:
    """Positions in the covariate's own CRS or, if it has cells, among those."""
    for axis in range(2):
        if record.warped:
            c = record.warp[axis]
            terms = _six(c, 0), _six(c, 1), _six(c, 2), _six(c, 3), _six(c, 4), _six(c, 5)
            for i in range(uint64(size)):
                places[axis, i] = surface(terms, ends[0, i] - region[0], ends[1, i] - region[1])
        else:
            for i in range(uint64(size)):
                places[axis, i] = ends[axis, i]
    if record.kind <= Lookup.WALK:
        f = record.frame
        frame = f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8], f[9]
        columns, rows = places[0], places[1]
        for i in range(uint64(size)):
            columns[i], rows[i] = position(frame, columns[i], rows[i])


@pasted
def _six(c: Floats, k: int) -> tuple[float, ...]:
    return c[k, 0], c[k, 1], c[k, 2], c[k, 3], c[k, 4], c[k, 5]


@compiled
def _from_cells(
    record: Any, numbers: Floats, when: float, at: Floats, size: int, shares: Floats, out: Floats
) -> None:
    width, height, pick = int(record.frame[6]), int(record.frame[7]), record.pick
    for i in range(uint64(size)):
        out[i] = 0.0
    for later in range(1 + (when % 1 > 0)):
        weight = when % 1 if later else 1 - when % 1
        first = record.first + (int(when) + later) * height * width
        values = numbers[first : first + height * width].reshape((height, width))
        if record.kind == Lookup.NEAREST:
            for i in range(uint64(size)):
                out[i] += weight * nearest(values, at[0, i], at[1, i])
        elif record.kind == Lookup.BILINEAR:
            for i in range(size):
                out[i] += weight * bilinear(values, at[0, i], at[1, i])
        else:
            classes = shares[: len(shares) * (pick > 2)]
            for i in range(size):
                found, share = (np.nan, np.nan, np.nan), max(pick - 3, 0)
                shares[share, i] = 0.0
                if at[0, i] + at[0, size] >= 0:
                    found = walk(values, at[0, size], at[1, size], at[0, i], at[1, i], classes, i)
                out[i] += weight * (found[pick] if pick < 3 else shares[share, i] + 0 * found[0])


@compiled
def _from_features(
    record: Any,
    numbers: Floats,
    boxes: Floats,
    edges: Floats,
    at: Floats,
    size: int,
    hits: Floats,
    out: Floats,
) -> None:
    t = record.trees
    nodes, lines = boxes[t[0, 0] : t[0, 1]], edges[t[0, 2] : t[0, 3]]
    areas, outlines = boxes[t[1, 0] : t[1, 1]], edges[t[1, 2] : t[1, 3]]
    listed = record.kind == Lookup.DISTANCE
    if listed and not from_lists(record.frame, numbers[record.first :], lines, at, size, out):
        return
    for i in range(size):
        if listed and out[i] >= 0:
            continue
        inside = holder(areas, outlines, at[0, i], at[1, i], hits) if len(areas) else -1
        if record.kind == Lookup.POLYGONS:
            out[i] = numbers[record.first + 1 + inside]
        elif record.kind == Lookup.DISTANCE:
            gap = -out[i] if out[i] < 0 else distance(nodes, lines, at[0, i], at[1, i])
            out[i] = gap if inside < 0 else 0.0
        else:
            out[i] = meetings(nodes, lines, at[0, size], at[1, size], at[0, i], at[1, i], hits)
            if record.kind == Lookup.APPROACH:
                gap = passing(nodes, lines, at[0, size], at[1, size], at[0, i], at[1, i])
                out[i] = gap if inside < 0 and not out[i] else 0.0


@compiled
def _from_clock(record: Any, numbers: Floats, seconds: float, east: float, north: float) -> float:
    local, elevation = sun(seconds / 86_400 - 10_957.5, east, north)
    day = numbers[record.first + int(np.floor(local)) % DAYS]
    darkness = 1.0 * (elevation < numbers[record.first + DAYS])
    darkness += elevation < numbers[record.first + DAYS + 1]
    return (local % 1 * 24, day, elevation, darkness)[record.pick]
