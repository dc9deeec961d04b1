import datetime
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import rioxarray  # noqa: F401
import xarray as xr

from geossf.output.gis import write_layer, write_layers, write_map

LOCAL = "+proj=aeqd +lat_0=62 +lon_0=15 +datum=WGS84"


def points(crs=32633, **columns):
    shapes = gpd.points_from_xy([500_300, 500_100, 500_200], [6_900, 6_700, 6_800], crs=crs)
    return gpd.GeoDataFrame(columns, geometry=shapes)


def grid(cells, name=None, crs=32633):
    y, x = (30.0 * np.arange(size) for size in np.shape(cells))
    return xr.DataArray(cells, {"y": -y, "x": x}, ("y", "x"), name).rio.write_crs(crs)


def styles(path):
    with closing(sqlite3.connect(path)) as package:
        rows = package.execute("SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault")
        return {name: ElementTree.fromstring(style) for name, style in rows}


def colours(style):
    symbols = [each.find(".//Option[@name='color']").get("value") for each in style.iter("symbol")]
    return {each.get("label"): symbols[int(each.get("symbol"))] for each in style.iter("category")}


def stops(path):
    items = ElementTree.parse(path.with_suffix(".qml")).iter("item")
    return np.array([(float(each.get("value")), int(each.get("alpha"))) for each in items]).T


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb"])
def test_users_columns_survive(tmp_path, suffix):
    table = points(
        fid=[5, 5, 1],
        OGC_FID=[2, 2, 2],
        geom=["a", "b", None],
        Sex=["f", "m", "f"],
        sex=pd.Categorical(["é", None, "ø"]),
        age=pd.Categorical([1, 2, 1]),
        wait=pd.to_timedelta(["90s", None, "1h"]),
        mixed=[1, "two", None],
        count=pd.array([1, None, 3], "Int64"),
        empty=[None] * 3,
        day=[datetime.date(2024, 1, 2)] * 3,
        band=pd.cut([1, 2, 3], [0, 2, 4]),
        t_=pd.date_range("2024-06-01 12:00", periods=3, tz="Europe/Oslo"),
        **{"cover_along[forest]": [0.1, np.nan, 1 / 3], 'a"; DROP': [True, False, True]},
    ).set_axis([7, 7, 2])
    table[2024], table["home"] = np.float16(1.5), table.geometry.array
    before = table.copy()
    write_layer(table, path := tmp_path / f"mes données #1!{suffix}")

    found = gpd.read_file(path.rename(tmp_path / f"read{suffix}"), layer=0)
    pd.testing.assert_frame_equal(table, before)
    assert found.crs == table.crs and found.geometry.tolist() == table.geometry.tolist()
    for name in (
        "fid",
        "OGC_FID",
        "geom",
        "Sex",
        "age",
        "count",
        "cover_along[forest]",
        'a"; DROP',
    ):
        assert found[name].dropna().tolist() == table[name].dropna().tolist()
    assert found["t_"].tolist() == table["t_"].tolist()
    assert found["sex_2"].dropna().tolist() == ["é", "ø"]
    assert found["wait"].dropna().tolist() == [90, 3600]
    assert found["mixed"].dropna().tolist() == ["1", "two"]
    assert found["empty"].isna().all() and (found["2024"] == 1.5).all()
    assert (found["band"][2], found["home"][0]) == ("(2, 4]", "POINT (500300 6900)")


def test_lists_become_json(tmp_path):
    write_layer(points(seen=[[1, "å"], np.arange(2), {"a": None}]), tmp_path / "a.gpkg")
    found = gpd.read_file(tmp_path / "a.gpkg", layer="fixes")["seen"]
    assert [*map(json.loads, found)] == [[1, "å"], [0, 1], {"a": None}]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb"])
def test_a_crs_with_no_code_keeps_its_place(tmp_path, suffix):
    write_layer(table := points(LOCAL), tmp_path / f"a{suffix}")
    found = gpd.read_file(tmp_path / f"a{suffix}", layer=0).to_crs(LOCAL)
    assert found.distance(table).max() < 1e-3


def test_an_animal_has_one_colour_and_its_name_is_text(tmp_path):
    names = ["</category><x a='", "b'); DROP TABLE fixes; --", "bell\a"]
    layers = {"fixes": points(id_=names), "simulated_fixes": points(id_=names)[1:]}
    write_layers(layers | {"plain": points(), "empty": points(id_=names)[:0]}, tmp_path / "a.gpkg")
    found = styles(tmp_path / "a.gpkg")
    assert [*colours(found["fixes"])] == [*names[:2], "others"]
    assert len({*colours(found["fixes"]).values()}) == 3
    assert colours(found["simulated_fixes"]) == colours(found["fixes"])
    assert found["plain"].find("renderer-v2").get("type") == "singleSymbol"
    assert gpd.read_file(tmp_path / "a.gpkg", layer="fixes")["id_"].tolist() == names


def test_a_package_is_replaced_and_not_added_to(tmp_path):
    write_layers({"old": points()}, tmp_path / "a.gpkg")
    write_layer(points().set_geometry(points().buffer(5)), tmp_path / "a.gpkg")
    assert pyogrio.list_layers(tmp_path / "a.gpkg")[:, 0].tolist() == ["domains", "layer_styles"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.gpkg"]


@pytest.mark.parametrize("crs", [32633, LOCAL])
def test_a_map_is_cloud_optimised_and_exact(tmp_path, crs):
    cells = np.random.default_rng(0).lognormal(size=(600, 700)).astype(np.float32)
    cells[:10] = np.nan
    write_map(values := grid(cells, crs=crs), path := tmp_path / "selection.tif")
    with rasterio.open(path) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and raster.overviews(1)
        assert (raster.crs, raster.transform) == (values.rio.crs, values.rio.transform())
        assert np.isnan(raster.nodata)
        np.testing.assert_array_equal(raster.read(1), cells)


def test_each_map_has_its_scale(tmp_path):
    cells = np.linspace(0, 0.8, 100).reshape(10, 10)
    maps = {"selection": np.exp(cells * 5 - 1), "change": cells - 0.1, "utilization": cells}
    for name, values in maps.items():
        write_map(grid(values), tmp_path / f"{name}.tif")
    ratios, changes = stops(tmp_path / "selection.tif")[0], stops(tmp_path / "change.tif")[0]
    np.testing.assert_allclose(ratios * ratios[::-1], 1)
    np.testing.assert_allclose(changes, -changes[::-1])
    assert 15 < ratios[-1] < 21 and 0.6 < changes[-1] <= 0.7
    assert stops(tmp_path / "utilization.tif")[:, 0].tolist() == [0, 0]
    assert stops(tmp_path / "change.tif")[:, 4].tolist() == [0, 0]
    write_map(grid(cells, "probability"), tmp_path / "selection.tif")
    np.testing.assert_allclose(stops(tmp_path / "selection.tif")[0], np.arange(9) / 10)


@pytest.mark.parametrize("name", ["selection", "change", "corridor"])
@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf])
def test_a_flat_map_has_a_scale(tmp_path, name, value):
    write_map(grid(np.full((2, 2), value)), tmp_path / f"{name}.tif")
    assert (np.diff(stops(tmp_path / f"{name}.tif")[0]) > 0).all()


FULL_DISK = """
import resource, sys
from pathlib import Path
import geopandas as gpd, numpy as np, rioxarray, xarray as xr
from geossf import InputError
from geossf.output.gis import write_layer, write_map

x = np.random.default_rng(0).random(10_000)
table = gpd.GeoDataFrame({"x": x}, geometry=gpd.points_from_xy(x, x), crs=4326)
axes = {"y": -np.arange(100), "x": np.arange(100)}
values = xr.DataArray(x.reshape(100, 100), axes).rio.write_crs(32633)
for name in ("a.gpkg", "a.geojson", "a.fgb", "a.tif"):
    path = Path(sys.argv[1], name)
    write, what = (write_map, values) if name == "a.tif" else (write_layer, table)
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    write(what, path)
    size = path.stat().st_size
    path.write_text("earlier")
    for share in (0.1, 0.5, 0.8, 0.9, 0.95, 0.9999):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * size), -1))
        try:
            write(what, path)
        except InputError:
            pass
        assert path.read_bytes() == b"earlier", (name, share)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    subprocess.run([sys.executable, "-B", "-c", FULL_DISK, tmp_path], check=True)
    assert len([*tmp_path.iterdir()]) == 5  # with the map's style, and no draft
