import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geossf as gs
from geossf.availability.quadrature import grid_points, random_points
from tests import truth

RING = shapely.Point(0, 0).buffer(1000) - shapely.Point(300, 0).buffer(500)
SHAPES = {
    "ring": RING,
    "islands": RING | shapely.Point(4e5, 3e5).buffer(700),
    "corridor": shapely.LineString([(0, 0), (2e4, 3e4)]).buffer(300),
}


@pytest.mark.parametrize("name", SHAPES)
@given(st.integers(2_000, 30_000), st.floats(-1e6, 1e6))
def test_a_grid_integrates_the_polygon(name, n, shift):
    polygon = shapely.transform(SHAPES[name], lambda xy: xy + shift)
    x, y, area = grid_points(polygon, n)
    assert len(x) == pytest.approx(n, rel=0.1)
    assert shapely.intersects_xy(polygon, x, y).all()
    assert area.sum() == pytest.approx(polygon.area)
    centre = np.average([x, y], axis=1, weights=area)
    assert np.hypot(*(centre - polygon.centroid.coords[0])) < 2e-3 * np.hypot(x.std(), y.std())


def test_random_points_are_uniform_over_distant_parts():
    x, _, area = random_points(SHAPES["islands"], 20_000, np.random.default_rng(0))
    assert (len(x), area.sum()) == pytest.approx((20_000, SHAPES["islands"].area))
    assert (x < 1e5).mean() == pytest.approx(RING.area / SHAPES["islands"].area, abs=0.01)


@pytest.fixture(scope="module")
def track():
    rng = np.random.default_rng(0)
    paths = {"A": rng.normal(2000, 300, (200, 2)), "B": rng.normal(9000, 600, (100, 2))}
    return truth.fixes(paths, sex=["f", "m"]).assign(dop=rng.random(300))


def test_each_animal_gets_its_own_domain_and_keeps_its_columns(track):
    table = gs.available_points(track, "mcp", 500, method="random", seed=1).to_geodataframe()
    for hull in gs.mcp(track, 1.0).itertuples():
        own = table[table["id_"] == hull.id_]
        assert own[~own["case_"]].within(hull.geometry).all()
        assert (own["weight_"].sum(), (~own["case_"]).sum()) == pytest.approx((hull.area, 500))
    used = table[table["case_"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(used[["t_", "dop"]], track[["t_", "dop"]], check_dtype=False)
    assert table["sex"].notna().all() and table["dop"].notna().equals(table["case_"])


def test_fixes_outside_the_domain_are_counted(track):
    choices = gs.available_points(track, gs.mcp(track, 0.95), 100)
    assert choices.dropped == {"fixes outside their domain": 15}
    assert choices.case.sum() == 285


def test_an_animal_wholly_outside_is_named(track):
    area = gpd.GeoDataFrame(geometry=gs.mcp(track).geometry[:1])
    with pytest.raises(gs.InputError, match="No fix of B"):
        gs.available_points(track, area, 100)
