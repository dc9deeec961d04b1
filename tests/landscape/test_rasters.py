"""Rasters as they come."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
import rioxarray
import xarray as xr
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Transformer

import geossf as gs
from geossf.landscape.places import Points, Segments
from geossf.landscape.raster import bands, tiles
from geossf.landscape.raster.bands import Band
from geossf.landscape.reprojection import metres_per_unit, reproject
from tests.landscape.making import NORTH, UTM, WEST, along, array, at, cells, centres, write

VALUES = np.arange(12.0).reshape(3, 4) + 0.25
TRANSFORMS = {
    "south-up": Affine(10, 0, WEST, 0, 10, NORTH),
    "east to west": Affine(-10, 0, WEST, 0, -10, NORTH),
    "non-square": Affine(30, 0, WEST, 0, -7, NORTH),
    "rotated": Affine(8, 6, WEST, 3, -4, NORTH),
}


@pytest.mark.parametrize(("method", "prefix"), [("nearest", "simple"), ("bilinear", "bilinear")])
def test_points_equal_terra(shared, method, prefix):
    table = pd.read_csv(shared / "reference/extract_points.csv")
    for band in range(1, 5):
        layer = gs.layers.raster(shared / "data/cougar/habitat.tif", band=band, method=method)
        found = at(layer, Points(table.x, table.y, 32612))
        assert_allclose(found, table[f"{prefix}_{band}"], rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_any_affine_grid_from_a_file_or_an_array(tmp_path, transform):
    path = write(tmp_path / "a.tif", VALUES, transform)
    for source in (path, rioxarray.open_rasterio(path)):
        assert_array_equal(at(source, centres(VALUES.shape, transform)), VALUES.ravel())


def test_edges_belong_to_the_next_cell_and_the_border_to_the_raster():
    points = cells([0, 1, 4, 4.001, -0.001, np.nan, 1e300], [0, 1, 3, 1, 1, 1, 1])
    assert_array_equal(at(array(VALUES), points), [0.25, 5.25, 11.25, *[np.nan] * 4])


@pytest.mark.parametrize(
    ("dtype", "gap", "nodata"),
    [
        ("int16", -9999, -9999),
        ("int16", -9999, None),
        ("uint8", 255, 255),
        ("float32", -3.4e38, -3.4e38),
        ("float32", np.finfo("float32").min, -3.4e38),
        ("float32", -1.1, -1.1),
        ("float64", np.nan, None),
        ("float64", np.inf, None),
    ],
)
def test_nodata_is_missing_and_zero_is_not(tmp_path, dtype, gap, nodata):
    path = write(tmp_path / "a.tif", np.array([[0, gap], [7, 0]], dtype), nodata=nodata)
    for source in (path, rioxarray.open_rasterio(path), rioxarray.open_rasterio(path, masked=True)):
        assert_array_equal(at(source, centres((2, 2))), [0, np.nan, 7, 0])


def test_scale_and_offset_are_applied_once(tmp_path):
    about = {"scales": [0.01], "offsets": [-5]}
    path = write(tmp_path / "a.tif", np.int16([[0, -1], [700, 3]]), nodata=-1, about=about)
    options = [{}, {"masked": True}, {"mask_and_scale": True}]
    for source in (path, *(rioxarray.open_rasterio(path, **each) for each in options)):
        assert_allclose(at(source, centres((2, 2))), [-5, np.nan, 2, -4.97], rtol=1e-6)


def test_large_integers_are_exact():
    values = np.int32([[2**24 + 1, 2**30 + 1], [1, 2]])
    assert_array_equal(at(array(values), centres((2, 2))), values.ravel())


def test_mask_band_and_stated_nodata(tmp_path):
    path = write(tmp_path / "a.tif", VALUES, mask=VALUES > 2)
    expected = np.where((VALUES > 2) & (VALUES != 5.25), VALUES, np.nan)
    assert_array_equal(at(gs.layers.raster(path, nodata=5.25), centres((3, 4))), expected.ravel())


@pytest.mark.parametrize(("driver", "name"), [("VRT", "b.vrt"), ("COG", "b.tif"), ("HFA", "b.img")])
def test_formats(tmp_path, driver, name):
    rasterio.shutil.copy(write(tmp_path / "a.tif", VALUES), tmp_path / name, driver=driver)
    assert_array_equal(at(tmp_path / name, centres((3, 4))), VALUES.ravel())


def test_an_array_is_placed_by_its_coordinates_after_slicing(tmp_path):
    values = np.random.default_rng(0).random((9, 12))
    whole = rioxarray.open_rasterio(write(tmp_path / "a.tif", values))
    part = whole[0, 7:0:-3, 1::3].T
    assert_array_equal(at(part, cells([1.5, 4.5], [7.5, 1.5])), [values[7, 1], values[1, 4]])
    assert_array_equal(at(whole[0, 4:5], cells([1.5, 1.5], [4.9, 5.1])), [values[4, 1], np.nan])
    with pytest.raises(gs.InputError, match="evenly spaced"):
        at(whole.isel(x=[0, 1, 5]), cells(1, 1))


@pytest.mark.parametrize("west", [0, -180, -0.5])
def test_longitudes_wrap(west):
    longitude = west + np.arange(360) + 0.5
    world = xr.DataArray(
        np.tile(longitude % 360, (2, 1)), {"lat": [0.5, -0.5], "lon": longitude}, ("lat", "lon")
    )
    x = np.array([-112.3, 247.7, 10.2, 179.9, -179.9])
    expected = (np.floor(x - west) + west + 0.5) % 360
    assert_array_equal(at(world, Points(x, 0 * x, 4326)), expected)
    assert_array_equal(at(world, Points(x, 0 * x, 4326).to(CRS(3857))), expected)


def test_bilinear_leaves_out_missing_neighbours():
    layer = gs.layers.raster(array([[1.0, 3], [np.nan, 5]]), method="bilinear")
    found = at(layer, cells([1, 1.25, 0.9], [0.5, 1, 1.1]))
    assert_allclose(found, [2, (0.125 * 1 + 0.375 * 3 + 0.375 * 5) / 0.875, np.nan])


@pytest.mark.parametrize(
    ("source", "target", "box"),
    [
        (32633, 4326, (4e5, 6e6, 6e5, 6.2e6)),
        (32633, 3035, (2e5, 4e6, 8e5, 8e6)),
        (4326, 27700, (-5, 50, 1, 58)),
        (32660, 4326, (6e5, 5e6, 8e5, 5.1e6)),  # over the date line
        (3413, 4326, (-5e5, -5e5, 5e5, 5e5)),  # around the pole
        (4326, 2263, (-74, 40.5, -73.5, 40.5)),  # in feet, and all on one line
    ],
)
def test_reprojection_of_many_points_equals_proj_to_the_millimetre(source, target, box):
    x, y = np.random.default_rng(1).uniform(box[:2], box[2:], (60_000, 2)).T.copy()
    x[5] = np.nan
    exact = np.array(Transformer.from_crs(source, target, always_xy=True).transform(x, y))
    found = reproject(x, y, CRS(source), CRS(target))
    assert not np.isfinite(found[:, 5]).all()
    error = np.delete(found, 5, axis=1) - np.delete(exact, 5, axis=1)
    assert np.abs(error).max() * metres_per_unit(CRS(target)) < 0.0015


@given(st.sampled_from([4326, 3857, 32632, 3035]), st.integers(0, 99))
def test_values_do_not_depend_on_the_crs_or_order_of_points(crs, seed):
    order = np.random.default_rng(seed).permutation(12)
    points = centres((3, 4))[order].to(CRS(crs))
    assert_array_equal(at(array(VALUES), points), VALUES.ravel()[order])


@pytest.fixture(scope="module")
def big():
    values = np.random.default_rng(2).random((1300, 1500), np.float32)
    values[500:520, 500:530] = np.nan
    return values


@pytest.mark.parametrize("form", ["tiled", "striped", "dask"])
def test_tiles_give_what_the_whole_raster_gives(tmp_path, monkeypatch, big, form):
    if form == "dask":
        pytest.importorskip("dask")
        source = array(big).chunk({"x": 300, "y": 200})
    else:
        source = write(tmp_path / "a.tif", big, tiled=form == "tiled")
    ends = np.random.default_rng(3).uniform(-20, 1500, (4, 400))
    ends[:, :200] = np.round(ends[:, :200] / 256) * 256  # on the seams, and through their corners
    steps = Segments(cells(*ends[:2]), cells(*ends[2:]))

    def sampled(source):
        smooth = gs.layers.raster(source, method="bilinear")
        on_lines = [along(smooth, steps, each) for each in ("along", "min", "max")]
        return at(source, steps.start), at(smooth, steps.start), *on_lines

    in_tiles = sampled(source)
    monkeypatch.setattr(tiles, "SMALL_CELLS", 2**24)
    assert_allclose(in_tiles, sampled(array(big)), rtol=1e-10)


def test_only_touched_tiles_are_read_and_the_cache_is_bounded(tmp_path, monkeypatch, big):
    asked, read = [], Band.read
    monkeypatch.setattr(Band, "read", lambda band, w: asked.extend(w) or read(band, w))
    monkeypatch.setattr(tiles, "_cache", tiles.LRUCache(2.5 * 2**20, tiles._cache.getsizeof))
    layer = gs.layers.raster(write(tmp_path / "a.tif", big, tiled=True))
    for _ in range(2):
        at(layer, cells([5, 100, 1400], [5, 100, 5]))
    assert sorted(asked) == [(0, 512, 0, 512), (0, 512, 1024, 1500)]
    diagonal = np.arange(0, 1300, 50)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: at(layer, cells(diagonal, diagonal)), range(8)):
            assert_array_equal(found, big[diagonal, diagonal])
    assert len(tiles._cache) <= 3


def test_a_used_layer_pickles_without_its_cells(tmp_path, big):
    layer = gs.layers.raster(write(tmp_path / "a.tif", big))
    before = at(layer, cells(3, 4))
    assert len(packed := pickle.dumps(layer)) < 20_000
    assert at(pickle.loads(packed), cells(3, 4)) == before


def test_a_missing_crs_is_asked_for(tmp_path):
    for source in (write(tmp_path / "a.tif", VALUES, crs=None), array(VALUES, crs=None)):
        with pytest.raises(gs.InputError, match=r"Layer 'height'.*no CRS.*crs="):
            gs.Landscape({"height": source})
        assert at(gs.layers.raster(source, crs=UTM), cells(1.5, 0.5)) == 1.25


@pytest.mark.parametrize("tiled", [False, True])
def test_a_tiff_that_is_cut_short_is_refused_where_it_cannot_be_mapped(
    tmp_path, big, monkeypatch, tiled
):
    monkeypatch.setitem(bands._GDAL_SETTINGS, "GTIFF_VIRTUAL_MEM_IO", False)
    path = write(tmp_path / "height.tif", big, tiled=tiled)
    path.write_bytes(path.read_bytes()[:6_000_000])
    with pytest.raises(gs.InputError, match="cut short"):
        gs.Landscape(tmp_path).at(["height"], cells(5, 1200))


@pytest.mark.parametrize(
    ("driver", "suffix"), [("GTiff", "tif"), ("ENVI", "envi"), ("EHdr", "bil")]
)
def test_damaged_files_are_named(tmp_path, big, driver, suffix):
    path = write(tmp_path / f"height.{suffix}", big, driver=driver)
    path.write_bytes(path.read_bytes()[:6_000_000])
    with pytest.raises(gs.InputError, match=r"Layer 'height'.*cut short"):
        gs.Landscape(tmp_path).at(["height"], cells(5, 1200))
    path.write_text("not a raster")
    with pytest.raises(gs.InputError, match=r"Layer 'height'.*Cannot read"):
        gs.Landscape(tmp_path).at(["height"], cells(5, 5))
    with pytest.raises(gs.InputError, match=r"Layer 'height'.*no file"):
        gs.Landscape({"height": tmp_path / "absent.tif"})
