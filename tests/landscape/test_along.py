"""Means, shares and extremes along segments."""

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Transformer

import geossf as gs
from geossf.landscape.places import Points, Segments
from tests.landscape.making import NORTH, UTM, WEST, along, array, at, cells, lines, write

VALUES = np.random.default_rng(0).normal(size=(5, 7))
CODES = np.digitize(VALUES, [-0.5, 0.5])
LAND = gs.Landscape({"z": array(VALUES), "kind": gs.layers.raster(array(CODES), categories=True)})


def position(size):
    halves = st.integers(0, 2 * size).map(lambda k: k / 2)
    return halves | st.integers(0, 1000 * size).map(lambda k: k / 1000)


def lengths_by_shapely(c1, r1, c2, r2):
    """The share of a segment in each cell, which owns its top and left edges."""
    rows, columns = np.indices(VALUES.shape)
    boxes = shapely.box(columns, rows, columns + 1, rows + 1)
    line = shapely.LineString([(c1, r1), (c2, r2)])
    shares = shapely.length(shapely.intersection(boxes, line)) / line.length
    if c1 == c2:
        shares[columns != min(int(c1), 6)] = 0
    if r1 == r2:
        shares[rows != min(int(r1), 4)] = 0
    return shares


@settings(max_examples=400)
@given(position(7), position(5), position(7), position(5))
def test_traversal_equals_shapely(c1, r1, c2, r2):
    step = Segments(cells(c1, r1), cells(c2, r2))
    if (c1, r1) == (c2, r2):
        shares = LAND.at(["z"], step.start)["z"] == VALUES
    else:
        shares = lengths_by_shapely(c1, r1, c2, r2)
    found = LAND.along(["z", "kind"], step)
    assert_allclose(found["z"], (shares * VALUES).sum(), atol=1e-7)
    assert_allclose(found["kind"][:, 0], [shares[k == CODES].sum() for k in range(3)], atol=1e-7)
    assert LAND.along(["z"], step, "min")["z"] == VALUES[shares > 1e-9].min()
    assert LAND.along(["z"], step, "max")["z"] == VALUES[shares > 1e-9].max()


def test_lines_equal_sf(shared):
    table = pd.read_csv(shared / "reference/extract_lines.csv")
    layer = gs.layers.raster(shared / "data/cougar/habitat.tif", band=1)
    assert_allclose(along(layer, lines(table.iloc[:, :4].values, 32612)), table.mean_1, rtol=1e-10)


@pytest.mark.parametrize("statistic", ["along", "min", "max"])
def test_a_partly_missing_segment_is_missing(statistic):
    holed = array([[2, np.nan, 2], [np.nan, 2, 2]])
    ends = [
        (0.5, 0.5, 2.5, 0.5),  # through a hole
        (2.5, 0.5, 3.5, 0.5),  # off the raster
        (0.5, 0.5, 1.5, 1.5),  # between the corners of two holes
        (0.5, 0.5, 1.0, 0.5),  # up to the edge of one
    ]
    c1, r1, c2, r2 = np.transpose(ends)
    steps = Segments(cells(c1, r1), cells(c2, r2))
    assert_allclose(along(holed, steps, statistic), [np.nan, np.nan, 2, 2])
    shares = along(gs.layers.raster(holed, categories={2: "a", 3: "b"}), steps)
    assert_allclose(shares, [[np.nan, np.nan, 1, 1], [np.nan, np.nan, 0, 0]])


def test_rotated_grid(tmp_path):
    turned = Affine(8, 6, WEST, 3, -4, NORTH)
    step = Segments(cells(0.2, 4.1, turned), cells(6.3, 0.4, turned))
    found = along(write(tmp_path / "a.tif", VALUES, turned), step)
    assert_allclose(found, (lengths_by_shapely(0.2, 4.1, 6.3, 0.4) * VALUES).sum())


def dense(layer, steps):
    """The values at many even points on each segment."""
    way = (np.arange(40_000) + 0.5) / 40_000
    return np.array([at(layer, steps[[i] * len(way)].part_way(way)) for i in range(len(steps))])


def test_a_long_step_bends_on_a_grid_in_degrees():
    values = np.random.default_rng(1).normal(size=(400, 400))
    layer = gs.layers.raster(array(values, Affine(0.002, 0, 14.6, 0, -0.0002, 70), 4326))
    x, y = Transformer.from_crs(4326, UTM, always_xy=True).transform([14.61, 15.39], [69.95, 69.95])
    steps = lines([(x[0], y[0], x[1], y[1]), (x[0], y[0], x[0] + 90, y[0] + 50)])
    truth = dense(layer, steps)
    assert_allclose(along(layer, steps), truth.mean(axis=1), atol=3e-3)
    assert_array_equal(along(layer, steps, "max"), truth.max(axis=1))


@pytest.mark.parametrize(("west", "zone"), [(0, 32631), (-180, 32601)])
def test_a_step_over_the_seam_of_a_world_grid_takes_the_short_way(west, zone):
    values = np.random.default_rng(2).normal(size=(4, 1440))
    world = array(values, Affine(0.25, 0, west, 0, -0.25, 51), 4326)
    ends = Points([west - 0.3, west + 0.6], [50.1, 50.6], 4326).to(CRS(zone))
    steps = Segments(ends, ends[::-1])
    assert_allclose(along(world, steps), dense(world, steps).mean(axis=1), atol=3e-3)
    assert np.isnan(along(world[:, 1:], steps)).all()


def test_classes_have_no_least():
    with pytest.raises(gs.InputError, match=r"no kind_min.*kind_along"):
        LAND.along(["kind"], lines([0, 0, 1, 1]), "min")
