"""Layers that are replaced, on purpose or not."""

import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal

import geossf as gs
from geossf.app.inputs import scenario_landscape
from geossf.app.options import checked
from geossf.app.specification import Simulation
from geossf.landscape.raster import tiles
from geossf.output.folder import results_folder
from geossf.output.gis import write_layer
from tests.conftest import ROOT
from tests.landscape.making import at, cells, centres, write

START = 499_400, 6_906_300
VALUES = np.arange(12.0).reshape(3, 4)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "sample_rasters", tmp_path / "so good! (copy; 2)")


def rescale(path, factor):
    with rasterio.open(path, "r+") as file:
        file.write(file.read() * factor)


def saved(layer, folder):
    """What loads a layer as a saved model does."""
    recipe = gs.Landscape({"a": layer}).recipe(["a"], folder, fingerprints=True)
    return lambda: gs.Landscape.from_recipe(recipe, folder)["a"]


def test_a_saved_model_refuses_a_replaced_raster_unless_it_is_a_scenario(folder, sample):
    gs.fit_issa("forest + roads", sample[0], folder, n=12).save(folder / "model.json")
    rescale(folder / "forest.tif", 100)
    fit = gs.load_fit(folder)
    assert "forest" in fit.summary()
    fit.save(folder / "model.json")  # which must not approve of the new file
    fit = gs.load_fit(folder)
    for use in fit.predict, lambda: gs.simulate(fit, n_steps=5, start=START):
        with pytest.raises(gs.InputError, match=r"forest.tif has changed since the model"):
            use()
    scenario = fit.landscape.replace(forest=folder / "forest.tif")
    assert len(gs.simulate(fit, landscape=scenario, n_steps=5, n_tracks=1, start=START)) == 6
    rescale(folder / "forest.tif", 0.005)
    scenario = fit.landscape.replace(forest=folder / "forest.tif")
    use = gs.space_use(fit, landscape=scenario, within="8h", n_tracks=16, start=START)
    assert use.backdrop(True).title == "Scenario: forest changed"


def test_the_values_count_and_not_the_file(tmp_path):
    load = saved(gs.layers.terrain(path := write(tmp_path / "a.tif", VALUES)), tmp_path)
    write(path, VALUES, compress="deflate")
    load()
    write(path, np.where(VALUES == 5, 6, VALUES))
    with pytest.raises(gs.InputError, match="has changed"):
        load()


def test_a_huge_raster_is_judged_on_a_survey(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "WHOLE_CELLS", 10**6)
    load = saved(path := write(tmp_path / "a.tif", np.ones((2000, 2000), "uint8")), tmp_path)
    sizes, read = [], tiles.Tiles.read
    monkeypatch.setattr(
        tiles.Tiles, "read", lambda it, ws: sizes.extend(w.shape for w in ws) or read(it, ws)
    )
    load()
    assert sizes == [(128, 128)] * 81
    rescale(path, 2)
    with pytest.raises(gs.InputError, match="has changed"):
        load()


def test_a_series_may_gain_dates_but_not_change_them(tmp_path):
    for year in 2018, 2019:
        write(tmp_path / f"a_{year}.tif", VALUES)
    load = saved(gs.layers.series(tmp_path), tmp_path)
    write(tmp_path / "a_2020.tif", VALUES + 1)
    assert len(load().dates) == 3
    write(tmp_path / "a_2019.tif", VALUES + 1)
    with pytest.raises(gs.InputError, match="has changed"):
        load()


def test_changed_features_are_refused_too(tmp_path):
    roads = gpd.read_file(ROOT / "sample_rasters/roads.gpkg")
    roads.to_file(path := tmp_path / "roads.gpkg")
    load = saved(path, tmp_path)
    roads[1:].to_file(path)
    with pytest.raises(gs.InputError, match="has changed"):
        load()


def test_a_scenario_without_any_road_is_the_model_without_roads(sample):
    path = ROOT / "sample_rasters/roads.gpkg"
    land = gs.Landscape({**sample[1], "cross": gs.layers.crossings(path)})
    kernel, options = {"shape": 2, "scale": 100}, {"n_steps": 40, "start": START, "seed": 1}
    model = gs.make_model({"forest": 1, "exp(-roads/300)": -3, "cross_along": -2}, land, **kernel)
    plain = gs.make_model({"forest": 1}, land, **kernel)
    for nothing in None, gpd.read_file(path)[:0], {"where": "1 = 0"}:
        wild = land.replace(roads=nothing, cross=nothing)
        tracks = gs.simulate(model, landscape=wild, **options), gs.simulate(plain, **options)
        assert_allclose(*(track.get_coordinates() for track in tracks))
    assert_allclose(model.predict(wild), plain.predict(), rtol=1e-5)
    with pytest.raises(gs.InputError, match="Only the features of a vector layer"):
        land.replace(forest=None)


def test_a_scenarios_table_inherits_the_kind(folder):
    dem = write(folder / "dem.tif", VALUES)
    land = gs.Landscape(
        {
            "road": gs.layers.crossings(folder / "roads.gpkg"),
            "slope": gs.layers.terrain(dem, "ruggedness"),
            "near": folder / "roads.gpkg",
            "cover": gs.layers.raster(folder / "cover.tif", reference="heath"),
        }
    )
    write(folder / "steeper.tif", 2 * VALUES)
    shutil.copy(folder / "cover.tif", folder / "unstyled.tif")
    tables = {
        "road": {"source": "roads.gpkg", "where": "fid = 1"},
        "slope": {"source": "steeper.tif"},
        "near": False,
        "cover": {"source": "unstyled.tif", "band": 1},
    }
    new = scenario_landscape(land, checked(Simulation, {"scenario": tables}, folder).scenario)
    assert new["road"].describe().startswith("crossings of 1 line,")
    assert at(new["slope"], cells(1.5, 1.5)) == 2 * at(land["slope"], cells(1.5, 1.5))
    assert new["near"].describe() == "no features"
    assert new["cover"].categories == land["cover"].categories
    with pytest.raises(gs.InputError, match="worked out from another raster"):
        land.replace(slope=folder / "steeper.tif")


def test_roads_in_the_wrong_zone_are_refused(sample):
    steps, land = sample
    roads = gpd.read_file(ROOT / "sample_rasters/roads.gpkg").set_crs(32634, allow_override=True)
    for use in (
        lambda: gs.fit_issa("road", steps, {"road": roads}),
        lambda: gs.extract(steps, {"road": roads}),
        lambda: land.replace(roads=roads),
    ):
        with pytest.raises(gs.InputError, match=r"is 2\d\d km from.*zone 34N"):
            use()
    meant = gs.extract(steps, {"road": gs.layers.distance(roads, distant=True)})
    assert meant["road_end"].min() > 250_000


def test_results_among_the_layers_are_no_layers(folder, sample):
    before = list(gs.Landscape(folder))
    for out in folder, folder / "results":
        with results_folder(out) as draft:
            write(draft / "selection_2020.tif", VALUES), write(draft / "use_2021.tif", VALUES)
    write_layer(sample[0], folder / "table.gpkg")
    assert list(gs.Landscape(folder)) == before == ["cover", "elevation", "forest", "roads"]
    assert_array_equal(at(folder / "use_2021.tif", centres((3, 4))), VALUES.ravel())


def test_derived_layers_follow_their_raster(tmp_path):
    dem = write(tmp_path / "dem.tif", VALUES)
    land = gs.Landscape({"dem": dem, "rough": gs.layers.terrain(dem, "ruggedness")})
    steeper = land.replace(dem=write(tmp_path / "new.tif", 2 * VALUES))
    assert at(steeper["rough"], cells(1.5, 1.5)) == 2 * at(land["rough"], cells(1.5, 1.5))
    assert land.replace(dem=dem, rough=land["rough"])["rough"] is land["rough"]


def test_elevation_in_feet_gives_the_slope_of_metres(tmp_path):
    feet = write(tmp_path / "a.tif", VALUES / 0.3048, about={"units": ["ft"]})
    slopes = [gs.layers.terrain(each) for each in (feet, write(tmp_path / "b.tif", VALUES))]
    assert_allclose(*(at(slope, cells(1.5, 1.5)) for slope in slopes))


def test_a_file_that_is_rewritten_while_in_use_is_not_mixed_with_the_old(tmp_path):
    land = gs.Landscape({"a": write(tmp_path / "a.tif", VALUES)})
    write(tmp_path / "a.tif", np.ones((9, 9)))
    with pytest.raises(gs.InputError, match="changed since it was opened"):
        land.at(["a"], cells(1, 1))
