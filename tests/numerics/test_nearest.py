"""The lists of nearest edges, against shapely."""

import geopandas as gpd
import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geossf as gs
from geossf.numerics.nearest import from_lists


@given(st.integers(0, 10**6))
@settings(max_examples=6)
def test_the_lists_give_exact_distances(seed):
    rng = np.random.default_rng(seed)
    paths = rng.uniform(200, 800, (4, 1, 2)) + rng.normal(0, 25, (4, 12, 2)).cumsum(axis=1)
    shapes = [*shapely.linestrings(paths[:2]), *shapely.points(paths[2])]
    shapes.append(shapely.linestrings(paths[3]).buffer(40, quad_segs=2))
    features = gs.layers.distance(gpd.GeoSeries(shapes, crs=32633)).features
    tree = features.tree(features.crs)
    frame, cells = features.nearest_lists(features.crs, 0.0, 0.0, 1000.0)
    xy, found = rng.uniform(-20, 1020, (2, 5000)), np.empty(5000)
    left = from_lists(np.array(frame), cells, tree[1], xy, 5000, found)
    expected = shapely.distance(shapely.points(xy.T), shapely.GeometryCollection(shapes))
    known = found >= 0
    assert left == (~known).sum() < 1000 and (found == 0).any()
    np.testing.assert_allclose(found[known], expected[known], atol=1e-9)
    near_an_outline = (found < 0) & (expected > 0)
    assert near_an_outline.any()
    np.testing.assert_allclose(-found[near_an_outline], expected[near_an_outline], atol=1e-9)
