"""The kernels on one place serve another compiled loop, as they serve the landscape."""

import numba
import numpy as np
import shapely
from numpy.testing import assert_allclose

import geossf as gs
from geossf.numerics.cells import nearest, position
from geossf.numerics.edges import distance, meetings
from geossf.numerics.traversal import walk
from tests.landscape.making import NORTH, WEST, along, array, at, features, lines


@numba.njit
def one_step(frame, values, boxes, edges, x1, y1, x2, y2):
    (c1, r1), (c2, r2) = position(frame, x1, y1), position(frame, x2, y2)
    mean = walk(values, c1, r1, c2, r2, np.empty((0, 0)), 0)[0]
    crossed = meetings(boxes, edges, x1, y1, x2, y2, np.empty(len(edges)))
    return nearest(values, c2, r2), mean, distance(boxes, edges, x2, y2), crossed


def test_a_compiled_loop_can_sample():
    raster = gs.layers.raster(array(np.random.default_rng(0).random((9, 9))))
    road = features(shapely.LineString([(WEST + 40, NORTH), (WEST + 50, NORTH - 90)]))
    crossings, ends = gs.layers.crossings(road), (WEST + 3, NORTH - 8, WEST + 77, NORTH - 61)
    (values,) = raster.tiles.read([raster.tiles.whole])
    found = one_step(raster.grid.frame, values, *crossings.features.tree(raster.grid.crs), *ends)
    step = lines(ends)
    expected = at(raster, step.end), along(raster, step), at(road, step.end), along(crossings, step)
    assert_allclose(found, np.ravel(expected))
