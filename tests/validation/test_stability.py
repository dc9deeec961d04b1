import geopandas as gpd
import numpy as np
import pytest
import shapely

import geossf as gs
from tests import truth


@pytest.fixture(scope="module")
def study():
    return truth.study(1, 3, 300, 100)


@pytest.fixture(scope="module")
def roads():
    """Animals that settle far from a road along the west edge, and there prefer its side."""
    rng = np.random.default_rng(2)
    distance = np.tile((np.arange(100) + 0.5) * truth.CELL / 1000, (100, 1))
    paths = {
        name: truth.scatter(rng, np.exp(-2 * distance) * (distance > 2), 300) for name in "ABC"
    }
    land = {"road": truth.grid(distance), "food": truth.grid(rng.normal(size=(100, 100)))}
    return truth.fixes(paths), land, truth.extent(distance)


def test_each_refit_is_the_fit_with_that_many_controls(study):
    done = []
    result = gs.stability(gs.fit_issa("food", *study), progress=done.append)
    table = result.table()
    assert list(table["controls"].unique()) == [12, 33, 54, 143, 232]
    direct = gs.fit_issa("food", *study, n=143).table()
    again = table[table["controls"] == 143]
    for column in ("estimate", "lower", "upper"):
        assert again[column].to_numpy() == pytest.approx(direct[column])
    assert "has enough controls" in " ".join(repr(result).split())
    assert len(result.plot().axes) == 4
    assert done[-1] == 1


def test_too_few_random_controls_are_pointed_out_and_runs_agree(study):
    fit = gs.fit_issa("food", *study, n=2, method="random", seed=None)
    assert gs.stability(fit).table().equals(gs.stability(fit).table())
    few = gs.fit_issa("food", *study, n=2, method="random", seed=1)
    assert "fit again with n=100" in " ".join(repr(gs.stability(few, n=[100])).split())


def test_scaling_stays_that_of_the_fit(roads):
    track, land, area = roads
    raw, scaled = (gs.fit_rsf(formula, track, land) for formula in ("road", "scale(road)"))
    half = gpd.GeoDataFrame(geometry=area.translate(-500), crs=area.crs)  # loses some fixes
    a, b = (gs.stability(fit, domains=[half]).table() for fit in (raw, scaled))
    assert a["nobs"][1] < a["nobs"][0]
    assert np.ptp(b["estimate"] / a["estimate"]) < 1e-6


def test_a_sign_that_flips_between_orders_of_selection(roads):
    track, land, area = roads
    result = gs.stability(gs.fit_rsf("road", track, land), domains={"study area": area})
    table = result.table().set_index("domain")
    direct = gs.fit_rsf("road", track, land, domain=area)
    assert abs(table["estimate"]["study area"] - direct.params["road"]) < 0.05 * direct.bse["road"]
    assert table["upper"]["this fit"] < 0 < table["lower"]["study area"]
    assert result.flips.to_dict("records") == [{"term": "road", "clear": True}]
    assert "FLIPS for road" in " ".join(repr(result).split())
    assert result.plot().axes[0].get_title("left") == "road: sign flips"
    assert gs.stability(gs.fit_rsf("road", track, land), domains=gs.mcp(track, 0.9)).flips.empty


def test_few_random_points_are_not_enough_and_a_grid_is(roads):
    track, land, _ = roads
    few = gs.fit_rsf("road + food", track, land, n=100, method="random", seed=0)
    assert "That is over" in " ".join(repr(gs.stability(few, n=[20_000])).split())
    grid = gs.stability(gs.fit_rsf("road + food", track, land))
    assert "has enough points" in " ".join(repr(grid).split())


def test_a_class_is_not_compared_across_different_references(roads):
    track, land, area = roads
    codes = np.digitize(land["road"].values, [2.19, 2.4, 2.7]).astype("uint8")
    cover = gs.layers.raster(truth.grid(codes), categories=dict(enumerate("abcd")))
    east = shapely.box(truth.WEST + 2200, truth.NORTH - 3000, truth.WEST + 3000, truth.NORTH)
    fit = gs.fit_rsf("cover + food", track, {"cover": cover, "food": land["food"]})
    result = gs.stability(fit, domains={"east": gpd.GeoSeries([east], crs=area.crs)})
    known = result.table().query("domain == 'east'").dropna(subset="estimate")
    assert list(known["term"]) == ["food"]
    assert "cannot be compared" in result.notes[0]


def test_refits_keep_the_route_the_mask_and_the_times(study, roads):
    two_stage = gs.stability(gs.fit_issa("food", *study).by_animal(), n=[20]).table()
    direct = gs.fit_issa("food", *study, n=20).by_animal()
    assert two_stage["estimate"][:4].to_numpy() == pytest.approx(direct.params)

    track, land, area = roads
    west = gpd.GeoDataFrame(geometry=area.translate(-1100), crs=area.crs)
    masked = gs.fit_rsf("road", track, land, exclude=west)
    assert (gs.stability(masked, domains=[area]).table()["estimate"] < 0).all()

    timed = gs.fit_rsf("road + road:cos(hour_)", track, land)
    assert gs.stability(timed, n=[5000]).table()["shift"].abs().max() < 0.2


def test_refusals(study, roads):
    steps, rsf = gs.fit_issa("food", *study), gs.fit_rsf("road", *roads[:2])
    for fit, options, message in [
        (gs.fit_ssf("x1", truth.choice_table(0, [[1.0]])), {}, "ready table"),
        (steps, {"domains": ["kde"]}, "is for an RSF"),
        (steps, {"n": [10**6]}, "1 to 10,000"),
        (steps, {"n": [54]}, "besides the fit's own"),
        (rsf, {"domains": []}, "at least one domain"),
        (rsf, {"domains": ["kdee"]}, "In the domain 'kdee'"),
        (rsf, {"domains": ["kde"], "n": [100]}, "one thing at a time"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            gs.stability(fit, **options)
