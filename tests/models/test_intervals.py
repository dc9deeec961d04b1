"""The default intervals: against refitting without each cluster, and on real tracks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import geossf as gs
from geossf.models.estimators.clusters import Grouper
from geossf.models.solvers.blocks import k_means
from tests import truth


@pytest.fixture(scope="module")
def one():
    return truth.study(1, 1, 600, forest=0.4)


@pytest.fixture(scope="module")
def six():
    slopes = np.linspace(0.1, 0.9, 6)
    return truth.study(2, 6, 200, food=slopes, forest=0.3, pack=[*"aabbcc"])


def jackknife_se(estimates):
    return np.std(estimates, axis=0) * (len(estimates) - 1) ** 0.5


def width(table):
    return (table["upper"] - table["lower"]).to_numpy()


@given(st.integers(0, 1000), st.floats(0, 6.28), st.integers(2, 12))
def test_blocks_ignore_order_and_direction(seed, angle, count):
    rng = np.random.default_rng(seed)
    xy = rng.normal(size=(300, 2)).cumsum(axis=0)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    order = rng.permutation(len(xy))
    blocks, others = k_means(xy, count)[order], k_means(xy[order] @ turn + 5e5, count)
    assert len(set(zip(blocks, others, strict=True))) == len(set(blocks)) == len(set(others))


def test_steps_are_jackknifed_as_by_refitting_without_each_block(one):
    table = gs.extract(gs.control_steps(one[0], 12).table, one[1])
    fit = gs.fit_issa("food + forest", table)
    blocks = Grouper(fit.source.problem()).in_space().of_used
    assert blocks.max() == 11 and fit.estimates.cov == "space"
    of_row = blocks[pd.factorize(table["step_id_"])[0]]
    without = [
        gs.fit_issa("food + forest", table[of_row != k], cov="model").params for k in range(12)
    ]
    np.testing.assert_allclose(fit.bse, jackknife_se(without), rtol=0.05)


@pytest.mark.parametrize("strata", ["", " + strata(half)"])
def test_an_rsf_is_jackknifed_as_by_refitting_without_each_place(strata):
    food = truth.field(np.random.default_rng(0), (80, 80), 10)
    track = truth.fixes({"A": truth.gibbs_walk(np.exp(0.5 * food.clip(-2, 2)), 1500, 200.0, 1)})
    choices = gs.available_points(track, truth.extent(food), 4000)
    table = gs.extract(choices.table, {"food": truth.grid(food)})
    table = table.assign(half=np.arange(len(table)) % 2 * bool(strata)).sort_values(
        "half", kind="stable"
    )
    fit = gs.fit_rsf("food" + strata, table)
    of_row = Grouper(fit.source.problem()).in_space().of_rows
    without = [
        gs.fit_rsf("food" + strata, table[of_row != k], cov="model").params for k in range(6)
    ]
    np.testing.assert_allclose(fit.bse, jackknife_se(without), rtol=0.05)
    assert fit.bse["food"] > 1.5 * fit.table()["se_model"][0]


@settings(max_examples=4)
@given(st.sampled_from([4326, 3035, 32634]), st.integers(0, 99))
def test_errors_ignore_the_crs_and_the_order_of_rows(one, crs, seed):
    fit = gs.fit_ssf("food", *one)
    choices = gs.control_steps(one[0])
    table = gs.extract(choices.to_geodataframe(), one[1]).to_crs(crs)
    ends = table.get_coordinates().to_numpy().reshape(-1, 4)
    table = pd.DataFrame(table).drop(columns="geometry").assign(crs_=f"EPSG:{crs}")
    table[["x1_", "y1_", "x2_", "y2_"]] = ends
    other = gs.fit_ssf("food", table.sample(frac=1, random_state=seed))
    np.testing.assert_allclose(other.conf_int(), fit.conf_int(), rtol=1e-6)


@pytest.mark.parametrize("formula", ["food + forest", "forest + (0 + food | id_)"])
def test_the_default_is_the_wider_of_two(six, formula):
    default, *each = (gs.fit_issa(formula, *six, cov=cov) for cov in (None, "animal", "space"))
    np.testing.assert_allclose(width(default.table()), np.max([width(f.table()) for f in each], 0))
    contrast = {"food": [1, 1, 0], "forest": [1, -1, 1]}, {"food": 0, "forest": 0}
    found = default.log_rss(*contrast)
    np.testing.assert_allclose(width(found), np.max([width(f.log_rss(*contrast)) for f in each], 0))
    np.testing.assert_allclose(found.loc[2, ["lower", "upper"]], default.conf_int().loc["forest"])
    assert "returns to the same places" in " ".join(default.summary().split())


def test_a_saved_model_keeps_its_jackknives(six, tmp_path):
    fit = gs.fit_issa("food + forest + sl_:pack", *six)
    fit.save(tmp_path / "model.json")
    loaded, contrast = gs.load_fit(tmp_path), ({"food": 1, "forest": 1}, {"food": 0, "forest": 0})
    pd.testing.assert_frame_equal(loaded.log_rss(*contrast), fit.log_rss(*contrast))
    pd.testing.assert_frame_equal(loaded.movement(), fit.movement())


def test_packs_are_left_out_whole_and_each_animal_keeps_its_kernel(six):
    steps, land = six
    fit = gs.fit_issa("food + cluster(pack)", steps, land, cov="animal")
    without = [gs.fit_issa("food", steps[steps["pack"] != p], land).params["food"] for p in "abc"]
    assert fit.bse["food"] == pytest.approx(jackknife_se(without), rel=0.03)
    assert len(fit.movement()) == 6 and "pack" in fit.summary()
    assert gs.cross_validate(fit).table()["held_out"].tolist() == [*"abc"]
    with pytest.raises(gs.InputError, match="No column 'herd'"):
        gs.fit_issa("food + cluster(herd)", steps, land)


def test_a_fixed_term_of_a_mixed_model_is_jackknifed_as_by_refitting():
    table = truth.choice_table(0, np.random.default_rng(0).normal(0.5, 0.4, (8, 2)), 150)
    fit = gs.fit_ssf("x2 + (0 + x1 | id_)", table)
    without = [
        gs.fit_ssf(fit.formula, table[table["id_"] != name], cov="model").params["x2"]
        for name in fit.study.animals
    ]
    found = fit.table().set_index("term")
    assert found.loc["x2", "se"] == pytest.approx(jackknife_se(without), rel=0.05)
    assert found.loc["x2", "se"] > 2 * found.loc["x2", "se_model"]


def test_one_animal_with_most_of_the_data_leaves_few_degrees_of_freedom():
    table = truth.choice_table(0, [[0.5]] * 8, [2000, *[100] * 7])
    fit = gs.fit_ssf("x1", table)
    assert width(fit.table()) / 2 / fit.bse["x1"] == pytest.approx(stats.t.ppf(0.975, 2))


def test_an_animal_that_rests_and_travels_gets_a_wider_kernel():
    steps, land = truth.state_study(0, food=(0, 0), stay=(0.95, 0.95), animals=3, steps=800)
    for part in steps, steps[steps["id_"] == "A000"]:
        honest, plain = (gs.fit_issa("food", part, land, cov=c).movement() for c in (None, "model"))
        reach = [each["mean_step_upper"] - each["mean_step_lower"] for each in (honest, plain)]
        assert (reach[0] > 1.5 * reach[1]).all()


def test_draws_of_coefficients_agree_with_the_table(six):
    from geossf.simulation.draws import OfEachTrack

    fit = gs.fit_issa("food + forest", *six)
    draw = OfEachTrack(100_000, np.random.default_rng(0))
    errors = draw(fit.estimates.covariance[:2, :2], fit.estimates.dof[:2])
    np.testing.assert_allclose(np.quantile(abs(errors), 0.95, 0), width(fit.table())[:2] / 2, 0.03)


def test_steps_that_span_their_range_get_fewer_blocks_by_where_rows_end():
    path = truth.resident(np.random.default_rng(0), 800, 1.0, 0.1, 300.0) + 2400
    steps = gs.steps(truth.fixes({"A": path}), every="1h")
    land = {"food": truth.grid(truth.field(np.random.default_rng(0), (160, 160), 12))}
    fit = gs.fit_issa("food", steps, land)
    table = gs.extract(gs.control_steps(steps).table, land)
    pd.testing.assert_frame_equal(gs.fit_issa("food", table).table(), fit.table())
    assert fit.estimates.clusters == 4
    block = Grouper(fit.source.problem()).in_space().of_rows
    assert (block.reshape(-1, 55).std(axis=1) > 0).mean() > 0.9


def test_space_needs_positions():
    table = truth.choice_table(0, [[0.5]])
    with pytest.raises(gs.InputError, match="x1_, y1_"):
        gs.fit_ssf("x1", table, cov="space")


@pytest.mark.parametrize("kind", ["issa", "rsf"])
def test_a_cougar_on_random_layers_selects_nothing(cougars, kind):
    track = cougars[0].query("id_ == 'F64'")
    choices = gs.available_points(track, n=3000)
    if kind == "issa":
        choices = gs.control_steps(gs.steps(track, every="4h"), 12)
    table, rng, found = choices.table, np.random.default_rng(0), []
    x, y = (table[name] / 1000 for name in (["x2_", "y2_"] if kind == "issa" else ["x_", "y_"]))
    for _ in range(20):
        for name in "abcde":
            waves = rng.normal(size=(30, 2)) @ [x, y] + rng.uniform(0, 7, (30, 1))
            table[name] = np.cos(waves).sum(axis=0)
        found.append(getattr(gs, f"fit_{kind}")("a + b + c + d + e", table).table().head(5))
    found = pd.concat(found)
    assert (found["p"] < 0.05).mean() <= 0.1
    assert (found["estimate"].abs() > 1.96 * found["se_model"]).mean() > 0.2
