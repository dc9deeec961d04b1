"""Scenarios: what is said of them, their intervals, their cells and their figures."""

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from scipy import stats

import geossf as gs
from geossf.simulation.individuals import draw_individuals
from geossf.simulation.scenario import Scenario
from tests import truth
from tests.simulation import worlds as w

ROAD = shapely.LineString(w.MIDDLE + np.array([[-900, 300], [900, 300]]))
NEW_ROAD = shapely.LineString(w.MIDDLE + np.array([[-900, -200], [900, -400]]))
RUN = {"start": w.MIDDLE, "within": "30h", "n_tracks": 320, "seed": 1}


@pytest.fixture(scope="module")
def land():
    return w.landscape(roads=w.frame(ROAD))


@pytest.fixture(scope="module")
def fit(land):
    model = gs.make_model({"food": 0.4, "I(home_^2)": -3e-6}, land, **w.KERNEL)
    track = gs.simulate(model, home=w.MIDDLE, n_steps=600, seed=1)
    steps = gs.steps(track, every="1h")
    return gs.fit_issa("food + I(roads < 100) + I(home_^2)", steps, land, cov="model")


def notes(fit, **options):
    return " ".join(gs.space_use(fit, **RUN, **options).notes)


def test_the_model_s_own_landscape_needs_no_caution(fit, land):
    assert notes(fit) == notes(fit, landscape=land.replace(food=truth.grid(w.FOOD * 0.9))) == ""


def test_new_nodata_is_measured(fit, land):
    food = w.FOOD.copy()
    food[10:30, 10:60] = np.nan
    area = 20 * 50 * truth.CELL**2 / 1e6
    said = notes(fit, landscape=land.replace(food=truth.grid(food)))
    assert f"food has no value in {area:.2g} km²" in said


def test_use_beyond_the_data_is_counted(fit, land, caplog):
    slipped = land.replace(food=truth.grid(w.FOOD + 20))
    assert "100% of simulated use is outside what was available of food" in notes(
        fit, landscape=slipped
    )
    assert "100% of simulated use" in notes(
        fit, values={"food": 20}, domain=w.frame(w.box(-900, -900, 900, 900))
    )
    caplog.clear()
    gs.simulate(fit, landscape=slipped, n_steps=10)
    assert "100% of simulated use" in caplog.text


@pytest.mark.parametrize("term", ["food_along", "food_max", "focal(food, 90)"])
def test_every_way_of_reading_a_layer_is_watched(fit, land, term):
    model = gs.fit_issa(term, fit.source.choices.sampling.steps, land, cov="model")
    food = w.FOOD + 20
    food[:30, :30] = np.nan
    said = notes(model, landscape=land.replace(food=truth.grid(food)))
    assert "100% of simulated use" in said and "food has no value" in said


def test_new_nodata_is_sought_at_every_date_of_the_run():
    def snow(last):
        dates = pd.Index(pd.date_range("2020-01-01", periods=3), name="time")
        return gs.layers.series(xr.concat(map(truth.grid, [w.FOOD, w.FOOD, last]), dates))

    model = gs.make_model({"snow": 0.1}, {"snow": snow(w.FOOD)}, **w.KERNEL)
    scenario = {"snow": snow(np.where(np.arange(w.SIZE) < 10, np.nan, w.FOOD))}
    assert notes(model, landscape=scenario, time="2020-01-01") == ""
    assert "snow has no value" in notes(model, landscape=scenario, time="2020-01-02")


@pytest.mark.parametrize("kind", ["pooled", "mixed", "two-stage"])
def test_the_groups_spread_gives_each_slope_its_own_interval(kind):
    """Errors that each animal drew for itself would cancel within a group."""
    steps, land = truth.study(1, animals=6, steps=300)
    formula = "food + forest" + " + (0 + food | id_)" * (kind == "mixed")
    fit = gs.fit_issa(formula, steps, land)
    fit = fit.by_animal() if kind == "two-stage" else fit
    animal, group = np.tile(np.arange(6), 16), np.arange(16).repeat(6)
    drawn = draw_individuals(Scenario(fit), animal, uncertain=True, group=group).coefficients
    means = drawn[:, 0, :2].reshape(16, 6, 2).mean(axis=1)
    reach = stats.t.ppf(0.975, 15) * means.std(axis=0, ddof=1)
    table = fit.table()[:2]
    ratio = reach / (table["upper"] - table["estimate"])
    assert ratio.between(*((0.999, 1.001) if kind == "pooled" else (0.85, 1.5))).all()


def test_animals_share_the_errors_of_a_term_of_home_that_they_share():
    steps, land, dens = truth.homing_study(1, [-2e-6] * 6, steps=300)
    fit = gs.fit_issa("food + s(home_)", steps, land, home=dens)
    animal, group = np.tile(np.arange(6), 16), np.arange(16).repeat(6)
    drawn = draw_individuals(Scenario(fit), animal, uncertain=True, group=group).coefficients
    smooth = drawn[:, 0, np.flatnonzero(fit.design.smooth_columns)].reshape(16, 6, -1)
    np.testing.assert_allclose(smooth.mean(axis=1).std(axis=0), smooth[:, 0].std(axis=0))


def test_a_coarser_raster_piles_no_use_on_the_border():
    flat = truth.grid(np.zeros((40, 40)))
    model = gs.make_model({"a": 1}, {"a": flat}, shape=2, scale=150)
    coarse = {"a": truth.grid(np.zeros((3, 3)), cell=500)}
    use = gs.space_use(model, landscape=coarse, n_steps=4000, seed=1).use
    assert use.shape == (40, 40) and float(use.sum()) == pytest.approx(1)
    assert float(use[:, -1].sum()) == pytest.approx(float(use[:, -2].sum()), rel=0.15)


def test_over_the_year_the_days_that_were_never_seen_are_counted(fit, land):
    model = gs.fit_issa("food + food:doy_", fit.source.choices.sampling.steps, land, cov="model")
    (note,) = gs.space_use(model, n_steps=200, n_tracks=256, seed=2).notes
    assert int(note.partition("%")[0]) == pytest.approx(100 - 100 * 25 / 365, abs=3)


def test_a_change_that_the_model_cannot_see_is_named(fit, land):
    said = notes(fit, landscape=land.replace(forest=truth.grid(1 - w.FOREST)))
    assert "changes only forest, which the model does not read" in said


def test_with_uncertainty_the_interval_spans_the_coefficient_s_own(fit, land):
    """The reference is the change at each end of the interval of the one term that matters."""
    poorer = land.replace(food=truth.grid(w.FOOD - (np.arange(w.SIZE) >= w.SIZE / 2)))
    east = w.frame(w.box(0, -1800, 1800, 1800))

    def change(model, **options):
        run = RUN | {"n_tracks": 12_000, "within": "20h"} | options
        before = gs.space_use(model, landscape=land, **run)
        after = gs.space_use(model, landscape=poorer, **run | {"seed": 2})
        return after.change_from(before).table(east).iloc[-1]

    kernel = fit.movement().iloc[0][["shape", "scale", "kappa"]].to_dict()
    others = fit.params[["I(roads < 100)", "I(home_^2)"]].to_dict()
    ends = [
        change(gs.make_model({"food": b} | others, land, **kernel), home=fit.centres[["geometry"]])
        for b in fit.table().iloc[0][["upper", "lower"]]
    ]
    low, high = (each["change"] for each in ends)
    plain, found = change(fit), change(fit, uncertainty=True)
    assert plain["upper"] - plain["lower"] < (high - low) / 3
    assert 0.9 < (found["upper"] - found["lower"]) / (high - low) < 1.7
    assert found["change"] == pytest.approx(plain["change"], abs=0.015)


def test_only_like_runs_are_compared(fit):
    with pytest.raises(gs.InputError, match="One run has uncertainty=True"):
        gs.space_use(fit, **RUN, uncertainty=True).change_from(gs.space_use(fit, **RUN))


def test_zones_with_one_name_stay_apart(fit, land):
    change = gs.space_use(fit, landscape=land.replace(roads=None), **RUN).change_from(
        gs.space_use(fit, **RUN)
    )
    zones = pd.concat([w.frame(w.box(-300, 200, 300, 400)), w.frame(w.box(-300, -400, 300, 0))])
    numbered = change.table(zones.reset_index())
    np.testing.assert_array_equal(change.table(zones)["change"], numbered["change"])


def test_a_raster_on_other_cells_is_mapped_on_the_model_s_own(fit, land):
    finer = truth.grid(w.FOOD).rio.reproject(truth.CRS, resolution=truth.CELL / 1.7)
    after = gs.space_use(fit, landscape=land.replace(food=finer), **RUN)
    change = after.change_from(gs.space_use(fit, **RUN))
    assert change.use.shape == w.FOOD.shape and float(after.use.sum()) == pytest.approx(1)


def test_the_figure_marks_what_the_scenario_changes(fit, land):
    places = {
        "exclude": w.frame(w.box(200, 0, 300, 100)),
        "domain": w.frame(w.box(-400, -500, 400, 500)),
    }
    after = gs.space_use(fit, landscape=land.replace(roads=w.frame(NEW_ROAD)), **RUN, **places)
    keys = [text.get_text().strip() for text in after.plot().legends[0].get_texts()]
    assert keys[2:] == ["roads", "new roads", "removed roads", "excluded", "domain"]
    added = land.replace(roads=w.frame(ROAD, NEW_ROAD))
    marked = gs.space_use(fit, landscape=added, **RUN).backdrop(True).marked
    assert {key: list(shapes) for key, shapes in marked.items()} == {("new", "roads"): [NEW_ROAD]}


def test_the_long_run_holds_its_date_or_else_spans_the_year(land):
    """Food is selected in January and avoided in July."""
    model = gs.make_model({"food:cos(2*pi*doy_/365)": 1}, land, **w.KERNEL, every="4h")
    run = {"domain": w.frame(w.box(-400, -400, 400, 400)), "seed": 1}

    def food(n_tracks=32, n_steps=2200, **options):
        found = gs.space_use(model, n_tracks=n_tracks, n_steps=n_steps, **run, **options)
        return found.table().set_index("measure").loc["food", "mean"]

    january, july = food(values={"doy_": 1}), food(values={"doy_": 183})
    assert january > july + 1
    assert food(time="2020-01-01 12:00") == pytest.approx(january, abs=0.06)
    assert food(time="2020-07-01 12:00") == pytest.approx(july, abs=0.06)
    whole_years = food(n_steps=2 * 2191)
    assert food(n_tracks=512, n_steps=200) == pytest.approx(whole_years, abs=0.06)


def test_a_start_in_degrees_is_refused_where_the_map_has_no_edge():
    model = gs.make_model({"roads": -0.001}, {"roads": w.frame(ROAD)}, **w.KERNEL)
    with pytest.raises(gs.InputError, match="km from the landscape"):
        gs.simulate(model, start=(14.7, 45.1))
    far = w.frame(shapely.Point(w.MIDDLE + 300_000))
    assert len(gs.simulate(model, start=far, n_steps=2)) == 3
