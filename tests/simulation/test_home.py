"""home_, from the fit through maps and saved models to simulation."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geossf as gs
from geossf.simulation.individuals import draw_individuals
from geossf.simulation.scenario import Scenario
from tests import truth
from tests.simulation import worlds

HOME, STRENGTHS = "I(home_^2)", [-1e-6, -5e-6]
FORMULA = f"food + {HOME}"
SEASONS = gs.layers.seasons(winter="01-01", summer="02-01")


@pytest.fixture(scope="module")
def study():
    return truth.homing_study(1, STRENGTHS, steps=1400)


@pytest.fixture(scope="module")
def fit(study):
    steps, land, dens = study
    return gs.fit_issa(FORMULA, steps, land, home=dens, cov="model")


def seasonal(dens):
    """The same dens in winter, and others 600 m to the east in summer."""
    moved = dens.set_geometry(dens.translate(600, 0))
    return pd.concat([dens.assign(season="winter"), moved.assign(season="summer")])


def test_each_animal_s_strength_is_recovered(fit):
    assert list(fit.centres[HOME]) == pytest.approx(STRENGTHS, rel=0.2)
    assert fit.params["food"] == pytest.approx(0.5, abs=0.06) and fit.pvalues[HOME] < 0.001


@given(st.sampled_from([truth.CRS, 4326, 3857]), st.integers(0, 9))
@settings(max_examples=3)
def test_it_equals_a_layer_of_distance_to_the_den(study, crs, seed):
    steps, land, dens = study
    steps = steps[steps["id_"] == "A1"]
    layer = gs.fit_issa("food + den", steps, {**land, "den": dens[1:]}, cov="model")
    shuffled = steps.sample(frac=1, random_state=seed)
    ours = gs.fit_issa("food + home_", shuffled, land, home=dens.to_crs(crs), cov="model")
    np.testing.assert_allclose(ours.params, layer.params, rtol=1e-4)
    np.testing.assert_allclose(ours.predict(animal="A1"), layer.predict(), rtol=1e-3)


def test_a_step_equals_brute_force():
    model = gs.make_model({"food": 0.5, HOME: -4e-6}, worlds.landscape(), **worlds.KERNEL)
    den, cells = worlds.MIDDLE + np.array([600, -300]), truth.grid(worlds.FOOD)
    squares = ((cells["y"] - den[1]) ** 2 + (cells["x"] - den[0]) ** 2).to_numpy()
    expected = worlds.brute_force(
        0.5 * worlds.FOOD - 4e-6 * squares, worlds.MIDDLE, 0, **worlds.KERNEL
    )
    step = {"start": worlds.MIDDLE, "heading": 0, "home": den}
    mapped = worlds.on_whole_map(gs.redistribution_kernel(model, **step))
    assert abs(mapped - expected).sum() < 0.01
    ends = gs.simulate(model, n_steps=1, n_tracks=20_000, seed=1, **step)[1::2]
    counts = np.zeros_like(expected)
    np.add.at(counts, worlds.cells_of(ends), 1)
    assert worlds.chi_square_p(counts, expected) > 0.01


def test_a_centre_from_the_same_track_has_no_p_value(study):
    steps, land, _ = study
    fits = gs.fit_candidates(["food", FORMULA], steps, land, cov="model")
    own = fits[FORMULA]
    assert own.pvalues.isna().tolist() == [False, True, False, False, False]
    assert gs.compare(fits).tests()["p"].isna().all() and "no p-value" in own.notes[0]
    ends = shapely.get_coordinates(steps[steps["id_"] == "A0"].geometry.array)
    np.testing.assert_allclose(own.centres.geometry[0].coords[0], np.unique(ends, axis=0).mean(0))
    ranges = own.centres.set_geometry(own.centres.buffer(500))
    assert np.isnan(gs.fit_issa(FORMULA, steps, land, home=ranges).pvalues[HOME])


def test_centres_are_saved_only_if_asked(fit, study, tmp_path):
    _, land, dens = study
    run = {"landscape": land, "n_steps": 20, "start": dens, "seed": 1}
    expected = gs.simulate(fit, **run).geometry
    fit.save(tmp_path / "plain.json")
    fit.save(tmp_path / "whole.json", centres=True)
    assert json.loads((tmp_path / "plain.json").read_text())["homes"]["centres"] == []
    plain, whole = (gs.load_fit(tmp_path / f"{name}.json") for name in ("plain", "whole"))
    with pytest.raises(gs.InputError, match="Pass them as home="):
        gs.simulate(plain, **run)
    assert gs.simulate(plain, home=dens, **run).geometry.equals(expected)
    assert gs.simulate(whole, **run).geometry.equals(expected)
    np.testing.assert_array_equal(plain.predict(land), fit.predict())


@pytest.mark.parametrize("as_layer", [True, False])
def test_a_home_moves_with_the_season(as_layer):
    land = worlds.landscape(season=SEASONS)
    dens = seasonal(worlds.frame(shapely.Point(worlds.MIDDLE - (300, 0))))
    model = gs.make_model({"food": 0.5, HOME: -1e-5}, land, **worlds.KERNEL)
    track = gs.simulate(model, landscape=land, home=dens, n_steps=1400, time="2020-01-01", seed=1)
    if not as_layer:
        land = worlds.landscape()
        track["season"] = np.where(track["t_"].dt.month == 1, "winter", "summer")
    steps = gs.steps(track, every="1h")
    given = gs.fit_issa(FORMULA, steps, land, home=dens, cov="model")
    assert given.params[HOME] == pytest.approx(-1e-5, rel=0.15)
    own = gs.fit_issa(FORMULA, steps, land, home="season", cov="model")
    again = gs.simulate(own, n_steps=1300, seed=2)
    means = again.get_coordinates().groupby(again["t_"].dt.month).mean()
    np.testing.assert_allclose(means, dens.get_coordinates(), atol=120)
    rsf = gs.fit_rsf(FORMULA, track, land, home=dens, cov="model")
    assert -3e-5 < rsf.params[HOME] < -1e-5  # steps compound: use is about selection squared
    if not as_layer:
        with pytest.raises(gs.InputError, match="only while it was tracked"):
            gs.simulate(own, n_steps=1500)


def test_a_resident_s_use_is_refused_unless_the_model_keeps_it_home(study, fit, tmp_path):
    steps, land, dens = study
    roamer = gs.fit_issa("food", steps[steps["id_"] == "A1"], land)
    for options in {}, {"within": "30d"}:
        with pytest.raises(gs.InputError, match=r"A1 \(.* Add I\(home_\^2\)"):
            gs.utilization(roamer, **options)
    roamer.save(tmp_path / "model.json")
    with pytest.raises(gs.InputError, match="would roam"):
        gs.utilization(gs.load_fit(tmp_path), landscape=land)
    for options in {"within": "2h"}, {"within": "5d", "start": dens[1:]}:
        assert float(gs.utilization(roamer, n_tracks=16, **options).sum()) == pytest.approx(1)
    use = gs.space_use(fit, animal="A1", n_steps=2000, seed=1)
    seen = gs.kde(gpd.GeoDataFrame(steps.assign(t_=steps["t1_"]), geometry=steps.centroid))
    assert use.converged
    assert use.isopleths(0.95)["area"][0] == pytest.approx(seen["area"][1], rel=0.25)


@pytest.mark.parametrize(
    ("formula", "home", "message"),
    [
        ("food", lambda dens: dens, "does nothing unless"),
        (FORMULA, lambda dens: dens[:1], "no centre for animal 'A1'"),
        (FORMULA, lambda dens: dens.drop(columns="id_"), "2 centres for animal 'A0'"),
        (FORMULA, seasonal, "2 centres for animal 'A0'"),
        (FORMULA, lambda dens: (14.7, 45.1), "km from its nearest fix"),
        (FORMULA, lambda dens: dens.set_crs(None, allow_override=True), "no CRS"),
        (FORMULA, lambda dens: "season", "No column or layer of time 'season'"),
        (FORMULA, lambda dens: 3, "home= takes"),
    ],
)
def test_bad_homes(study, formula, home, message):
    steps, land, dens = study
    with pytest.raises(gs.InputError, match=message):
        gs.fit_issa(formula, steps, land, home=home(dens))


def test_a_home_alone_can_limit_the_steps():
    """Independent fixes about a centre: no step length is unlikely, except by where it ends."""
    xy = np.random.default_rng(1).normal(0, 300, (1500, 2)) + 1800
    fit = gs.fit_issa(FORMULA, gs.steps(truth.fixes({"A": xy}), every="1h"), worlds.landscape())
    assert not fit.movement()["proper"].any()
    again = gs.simulate(fit, n_steps=3000, seed=1).get_coordinates()
    assert list(again.std()) == pytest.approx([300, 300], rel=0.07)
    step = gs.redistribution_kernel(fit, worlds.MIDDLE + np.array([700, 0]), cell=60)
    assert float((step * step["x"]).sum()) == pytest.approx(truth.WEST + 1800, abs=100)


def test_the_middle_of_its_own_fixes_repels_no_animal(study, caplog):
    steps, land, _ = study
    fit = gs.fit_issa(FORMULA, steps[steps["id_"] == "A1"], land, cov="model")
    maps = []
    for slope in 0, 5e-6:
        fit.estimates.by_animal[0, 1] = slope
        maps.append(gs.redistribution_kernel(fit, worlds.MIDDLE + np.array([500, 0])))
    np.testing.assert_allclose(*maps, atol=1e-9)
    gs.simulate(fit, n_steps=5)
    assert "home_ does not draw A1 back" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_repulsion_is_judged_in_each_season_whichever_is_named_first(study, order):
    steps, land, _ = study
    seasons = gs.layers.seasons(**dict([("winter", "01-01"), ("summer", "02-01")][::order]))
    land = {**land, "season": seasons}
    fit = gs.fit_issa(f"{HOME} + {HOME}:season", steps[steps["id_"] == "A1"], land, cov="model")
    first, second = [-5e-6, 5e-6][::order]  # it attracts in winter, and repels in summer
    fit.estimates.by_animal[0, fit.params.index.str.contains("home_")] = first, second - first
    start = fit.centres.translate(700, 0)
    for month, low, high in (1, -400, -50), (2, -3, 3):
        step = gs.redistribution_kernel(fit, start, time=f"2020-{month:02}-15")
        assert low < float((step * step["x"]).sum()) - start.x[0] < high


def test_a_curve_that_turns_only_beyond_the_data_still_keeps_an_animal_home(study):
    steps, land, _ = study
    own = steps[steps["id_"] == "A1"]
    fit = gs.fit_issa(f"home_ + {HOME}", own, land, cov="model")
    farthest = fit.design.extents["home_"].high
    spreads = []
    for square in 0, 4e-3 / (18 * farthest):  # which turns up at nine times the farthest distance
        fit.estimates.by_animal[0, :2] = -4e-3, square
        track = gs.simulate(
            fit, n_steps=3000, start=fit.centres.translate(0, 1.05 * farthest), seed=1
        )
        spreads.append(track.distance(fit.centres.geometry[0]).mean())
    assert spreads[1] == pytest.approx(spreads[0], rel=0.15)


def test_repulsion_is_judged_at_the_values_that_are_given(study):
    steps, land, _ = study
    own = steps[steps["id_"] == "A1"].assign(cold=np.random.default_rng(0).normal(size=1400))
    fit = gs.fit_issa(f"{HOME} + {HOME}:cold", own, land, cov="model")

    def step(slopes, cold):
        fit.estimates.by_animal[0, fit.params.index.str.contains("home_")] = slopes
        return gs.redistribution_kernel(fit, fit.centres.translate(700, 0), values={"cold": cold})

    np.testing.assert_allclose(step([5e-7, -1e-6], 4), step([-3.5e-6, 0], 4), atol=1e-9)
    np.testing.assert_allclose(step([-5e-7, -1e-6], -4), step([0, 0], -4), atol=1e-9)


def test_a_migrant_s_fit_says_that_home_repels_it():
    """It is seen only while it leaves the middle of its range, once to each side."""
    rng = np.random.default_rng(1)
    away = np.cumsum(rng.normal((40, 0), 60, (150, 2)), axis=0)
    track = truth.fixes({"A": np.vstack([away, -away])})
    track["t_"] += pd.to_timedelta(np.repeat([0, 90], 150), "D")
    fit = gs.fit_issa(HOME, gs.steps(track, every="1h"), cov="model")
    assert fit.params[HOME] > 0 and any("does not draw A back" in note for note in fit.notes)


def test_with_states_each_animal_keeps_a_range_of_its_own_size():
    """Rests are put between the steps of two animals, whose homes draw them unequally."""
    steps, land, _ = truth.homing_study(2, STRENGTHS, steps=1000)
    rng, paths = np.random.default_rng(0), {}
    for name, own in steps.groupby("id_"):
        stays = np.where(rng.random(len(own)) < 0.15, 5, 1)
        xy = (own[["x1_", "y1_"]].to_numpy() - (truth.WEST, truth.NORTH)) * (1, -1)
        paths[name] = xy.repeat(stays, axis=0) + rng.normal(0, 2, (stays.sum(), 2))
    steps = gs.steps(truth.fixes(paths), every="1h")
    both = gs.fit_issa(FORMULA, steps, land, states=2)
    alone = [gs.fit_issa(FORMULA, own, land, states=2) for _, own in steps.groupby("id_")]
    column = f"{HOME} in state 2"
    expected = [each.centres[column][0] for each in alone]
    assert expected[1] < 3 * expected[0] < 0
    assert list(both.centres[column]) == pytest.approx(expected, rel=0.15)
    animal = np.repeat([0, 1], 2000)
    drawn = draw_individuals(Scenario(both), animal, rng, uncertain=True).coefficients[:, 1, 1]
    errors = [each.table().query(f"term == '{HOME}'")["se_model"].iloc[1] for each in alone]
    assert list(drawn.reshape(2, -1).std(axis=1)) == pytest.approx(errors, rel=0.2)
    for name, error in zip(["A0", "A1"], errors, strict=True):
        own = both.log_rss({"home_": 1000}, {"home_": 0}, state=2, animal=name)
        assert own["se"].item() == pytest.approx(1e6 * error, rel=0.2)
    tracks = gs.simulate(both, n_steps=3000, seed=1)
    spread = tracks.get_coordinates().groupby(tracks["animal_"]).std().mean(axis=1)
    assert spread["A0"] > 1.4 * spread["A1"]


def test_values_that_hold_the_season_hold_its_centre():
    land = worlds.landscape(season=SEASONS)
    dens = seasonal(worlds.frame(shapely.Point(worlds.MIDDLE - (300, 0))))
    model = gs.make_model({"food:season[summer]": 0.1, HOME: -1e-5}, land, **worlds.KERNEL)
    run = {"home": dens, "n_steps": 600, "time": "2020-01-01", "seed": 1}
    track = gs.simulate(model, values={"season": "summer"}, **run)
    assert track.geometry.x.mean() == pytest.approx(dens.geometry.x.max(), abs=120)


def test_a_home_in_degrees_is_named_as_the_fault(fit):
    with pytest.raises(gs.InputError, match=r"The home \(14.7, 45.1\) is .* km from the landscape"):
        gs.simulate(fit, home=(14.7, 45.1))


def test_a_home_that_repels_flings_no_animal_across_the_map(study):
    steps, land, dens = study
    fit = gs.fit_issa(FORMULA, steps[steps["id_"] == "A1"], land, home=dens, cov="model")
    fit.estimates.by_animal[0, 1] = 5e-6  # far out, its square would outweigh any step's length
    track = gs.simulate(fit, n_steps=2000, seed=1)
    assert gs.steps(track, every="1h")["sl_"].max() < 3000
    assert track.distance(dens.geometry[1]).median() > 1000
