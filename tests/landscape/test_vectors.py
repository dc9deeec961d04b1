"""Distance, crossings, polygons and masks."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Geod
from shapely import LineString, Point, box

import geossf as gs
from geossf.landscape.masks import Mask
from geossf.landscape.places import Points
from tests.landscape.making import NORTH, UTM, WEST, along, array, at, centres, features, lines

ORIGIN = np.array([WEST, NORTH])


def scattered(rng, *shape):
    return ORIGIN + rng.uniform(0, 1000, (*shape, 2))


def moved(*shapes, **columns):
    return features(*shapely.transform(shapes, lambda xy: xy + ORIGIN), **columns)


def spots(*xy):
    return Points(*(ORIGIN + xy).T, UTM)


def paths(*ends):
    return lines(np.tile(ORIGIN, 2) + ends)


def blobs(rng, count):
    """Polygons with holes, which overlap."""
    middles = shapely.points(scattered(rng, count))
    return shapely.difference(
        shapely.buffer(middles, 150, quad_segs=3), shapely.buffer(middles, 50, quad_segs=2)
    )


@pytest.mark.parametrize("crs", [25833, 4326, 3857])
def test_distances_equal_sf_whatever_the_crs_of_the_points(shared, crs):
    table = pd.read_csv(shared / "reference/reindeer_distance.csv")
    points = Points(table.x, table.y, 25833).to(CRS(crs))
    found = gs.Landscape(shared / "data/reindeer").at(["roads", "cabins"], points)
    assert_allclose([found["roads"], found["cabins"]], [table.road, table.cabin], atol=1e-6)


def test_crossings_equal_sf(shared):
    table = pd.read_csv(shared / "reference/reindeer_crossings.csv")
    roads = gs.layers.crossings(shared / "data/reindeer/roads.gpkg")
    assert_array_equal(along(roads, lines(table.iloc[:, :4].values, 25833)), table.crossings)


@given(st.integers(0, 999), st.integers(1, 40))
def test_distance_equals_shapely(seed, count):
    rng = np.random.default_rng(seed)
    kinds = shapely.points(scattered(rng, count)), shapely.linestrings(scattered(rng, 2, 3))
    shapes = [*kinds[0], shapely.GeometryCollection([*kinds[1], *blobs(rng, seed % 3)]), None]
    xy = scattered(rng, 100)
    expected = np.nanmin(shapely.distance(shapely.points(xy)[:, None], shapes), axis=1)
    assert_allclose(at(features(*shapes), Points(*xy.T, UTM)), expected, atol=1e-8)
    ends = np.stack([xy, xy + rng.normal(0, 80, xy.shape)], axis=1)
    expected = np.nanmin(shapely.distance(shapely.linestrings(ends)[:, None], shapes), axis=1)
    assert_allclose(along(features(*shapes), lines(ends), "min"), expected, atol=1e-8)


@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([UTM, 4326, 3857]))
def test_crossings_equal_shapely(seed, count, crs):
    rng = np.random.default_rng(seed)
    roads, ends = shapely.linestrings(scattered(rng, count, 4)), scattered(rng, 30, 2)
    met = shapely.intersection(shapely.linestrings(ends), shapely.union_all(roads))
    layer = gs.layers.crossings(features(*shapely.segmentize(roads, 20)).to_crs(crs))
    assert_array_equal(along(layer, lines(ends)), shapely.get_num_coordinates(met))


def test_a_vertex_a_junction_and_a_twice_drawn_line_are_crossed_once():
    road = LineString([(0, -9), (0, 0), (0, 9)])
    layer = gs.layers.crossings(moved(road, road, LineString([(0, 5), (9, 9)]), box(20, 0, 22, 2)))
    steps = paths((-1, 0, 1, 0), (-1, 5, 1, 5), (-1, 2, 0, 2), (0, 2, 1, 2), (19, 1, 23, 1))
    assert_array_equal(along(layer, steps), [1, 1, 1, 0, 2])
    assert_array_equal(along(layer, paths((1, 1, 1, 1), (np.nan, 0, 1, 1))), [0, np.nan])


@pytest.mark.parametrize("crs", [4326, 3857, 2263])
def test_distance_is_in_ground_metres(crs):
    tower = features(Point(-74, 40.7), crs=4326).to_crs(crs)
    points = Points([-74.05, -73.9], [40.72, 40.6], 4326)
    expected = Geod(ellps="WGS84").inv([-74] * 2, [40.7] * 2, points.x, points.y)[2]
    assert_allclose(at(tower, points.to(CRS(crs))), expected, rtol=1e-3)


def test_a_long_parallel_stays_curved_and_the_far_side_of_the_world_stays_there():
    border = LineString([(10, 60), (20, 60)])
    far = LineString([(-165, -5), (-165, 5)])
    on_it = Points([15.0], [60.0], 4326).to(CRS(UTM))
    assert at(features(border, crs=4326), on_it) < 0.05
    assert at(features(Point(15, 61), far, crs=4326), on_it) > 100_000


@given(st.integers(0, 999), st.integers(1, 25))
def test_polygons_equal_shapely_with_the_last_on_top(seed, count):
    rng = np.random.default_rng(seed)
    shapes, values, ends = blobs(rng, count), rng.normal(size=count), scattered(rng, 20, 2)
    layer = gs.layers.polygons(features(*shapes, z=values), "z", outside=0)
    visible = [shapes[i] - shapely.union_all([Point(0, 0), *shapes[i + 1 :]]) for i in range(count)]
    inside = shapely.contains(visible, shapely.points(ends[:, :1]))
    assert_allclose(at(layer, lines(ends).start), inside @ values)
    steps = shapely.linestrings(ends)[:, None]
    shares = shapely.length(shapely.intersection(steps, visible)) / shapely.length(steps)
    assert_allclose(along(layer, lines(ends)), shares @ values, atol=1e-8)


def test_polygons_as_classes():
    stands = moved(
        *(box(k, 0, k + 1, 1) for k in range(3)), kind=["pine", "oak", None], age=[1, 2, 3]
    )
    points = spots((0.5, 0.5), (1, 0.5), (2.5, 0.5), (9, 9))
    layer = gs.layers.polygons(stands, "kind")
    assert layer.categories == ("oak", "pine")
    assert_array_equal(at(layer, points), [1, 0, np.nan, np.nan])
    layer = gs.layers.polygons(stands, "kind", outside="open", reference="open")
    assert layer.categories == ("open", "oak", "pine")
    shares = along(layer, paths((-2, 0.5, 2, 0.5), (0.5, 0.5, 2.5, 0.5)))
    assert_allclose(shares.T, [[0.5, 0.25, 0.25], [np.nan] * 3])
    assert gs.layers.polygons(stands, "age").ambiguous
    aged = gs.layers.polygons(stands, "age", categories={1: "young", 2: "old", 3: "old"})
    assert_array_equal(at(aged, points), [0, 1, 1, np.nan])
    assert_array_equal(at(gs.layers.polygons(stands.to_crs(4326)), points), [1, 1, 1, 0])


def test_choosing_from_a_file(tmp_path):
    path = tmp_path / "built.gpkg"
    moved(Point(0, 0), Point(10, 0), size=[1, 5]).to_file(path, layer="huts")
    moved(Point(0, 7)).to_file(path, layer="masts")
    assert list(gs.Landscape(tmp_path)) == ["huts", "masts"]
    assert at(gs.layers.distance(path, layer="huts", where="size > 2"), spots((0, 0))) == 10
    with pytest.raises(gs.InputError, match=r"huts, masts.*layer="):
        gs.Landscape({"near": gs.layers.distance(path)})
    with pytest.raises(gs.InputError, match=r"Layer 'near'.*no features where size > 9"):
        gs.Landscape({"near": gs.layers.distance(path, layer="huts", where="size > 9")})


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (gs.layers.distance(features()), "no features"),
        (gs.layers.crossings(features(None, LineString())), "no features"),
        (gs.layers.distance(features(Point(1, 1), crs=None)), "no CRS"),
        (gs.layers.distance(features(Point(WEST, NORTH), crs=4326)), "not on Earth"),
        (gs.layers.crossings(moved(Point(1, 1))), "only points"),
        (gs.layers.polygons(moved(Point(1, 1))), "needs polygons"),
        (gs.layers.polygons(moved(box(0, 0, 1, 1), kind=["a"]), "kinds"), "Did you mean 'kind'"),
        (gs.layers.polygons(moved(box(0, 0, 1, 1), z=[1]), "z", outside="far"), "must be numbers"),
    ],
)
def test_bad_features_name_the_layer(layer, message):
    with pytest.raises(gs.InputError, match=f"Layer 'layer'.*{message}"):
        along(layer, paths((0, 0, 1, 1)))


def test_masks(tmp_path):
    lake, points = moved(box(0, -10, 10, 0)), centres((2, 2))
    lake.to_crs(4326).to_file(tmp_path / "lake.geojson")
    wet = array([[1, 0], [np.nan, 0]])
    for exclude in (lake, lake.geometry, tmp_path / "lake.geojson", wet, wet == 1):
        assert Mask(exclude).excluded(points).tolist() == [True, False, False, False]
    both = Mask([gs.Landscape(tmp_path)["lake"], array([[0, 0], [0, 2]])])
    assert both.excluded(points).tolist() == [True, False, False, True]
    for wrong in (lake.boundary, array([[11, 41], [42, 90]]), gs.layers.crossings(lake)):
        with pytest.raises(gs.InputError, match="exclude"):
            Mask(wrong)
