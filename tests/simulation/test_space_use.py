"""Space use against distributions that are known exactly."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import geossf as gs
from geossf.numerics.tallies import tally
from geossf.simulation import use_run, walk
from tests.simulation import worlds as w
from tests.truth import CELL, NORTH, WEST, grid, study

FOOD = np.where(w.OTHER[:40, :40] > 1.2, np.nan, w.FOOD[:40, :40])
START = WEST + 615, NORTH - 615
KERNEL = {"shape": 4.0, "scale": 40.0}


def stationary(appeal):
    """Without persistence, use is w(x) times the kernel's mean of w around x."""
    fine = np.kron(np.nan_to_num(np.exp(appeal)), np.ones((3, 3)))
    r = np.hypot(*np.mgrid[-119:120, -119:120]) * CELL / 3
    use = fine * signal.fftconvolve(fine, r**2 * np.exp(-r / 40), "same")
    use = use.reshape(40, 3, 40, 3).sum(axis=(1, 3))
    return use / use.sum()


def model_of(food, slope=0.8):
    return gs.make_model({"food": slope}, {"food": grid(food)}, **KERNEL)


@pytest.fixture(scope="module")
def today():
    return gs.space_use(model_of(FOOD), n_steps=30_000, seed=1)


def test_long_run_is_the_stationary_distribution(today):
    truth = stationary(0.8 * FOOD)
    assert today.converged and float(today.use.sum()) == pytest.approx(1)
    assert (today.use.values[np.isnan(FOOD)] == 0).all()
    common = truth > 1e-4
    z = (today.use.values - truth)[common] / today.se.values[common]
    assert 0.9 < z.std() < 1.25  # t with 15 degrees of freedom has 1.07
    selection = np.nan_to_num(np.exp(0.8 * FOOD))
    assert abs(today.use.values - truth).sum() < abs(selection / selection.sum() - truth).sum() / 4
    mean, se = today.table().set_index("measure").loc["food"]
    assert abs(mean - np.nansum(truth * FOOD)) < 3.5 * se


def test_error_leaves_out_the_differences_among_animals(monkeypatch):
    monkeypatch.setattr(walk, "SMALL_JOB", 1)
    steps, land = study(5, animals=3, steps=300, size=40, scale=[40, 80, 160])
    fit, home = gs.fit_issa("food", steps, land), w.frame(w.box(-1800, 700, -700, 1800))
    runs = [gs.space_use(fit, domain=home, n_steps=200, seed=k).table().iloc[0] for k in range(16)]
    means, errors = np.array([[run["mean"], run["se"]] for run in runs]).T
    assert 0.6 < means.std(ddof=1) / errors.mean() < 1.5


def test_isopleths_have_the_true_area(today):
    ordered = np.cumsum(np.sort(stationary(0.8 * FOOD), axis=None)[::-1])
    truth = np.searchsorted(ordered, [0.5, 0.95]) * CELL**2
    assert today.isopleths()["area"].to_numpy() == pytest.approx(truth, rel=0.03)
    sparse = gs.space_use(model_of(FOOD), n_steps=30_000, cell=2.5, seed=1)
    assert sparse.isopleths()["area"].to_numpy() == pytest.approx(truth, rel=0.05)


def test_scenario_change_and_its_error(today):
    cleared = FOOD.copy()
    cleared[:, :15] -= 1
    model = model_of(FOOD)
    land = model.landscape.replace(food=grid(cleared))
    change = gs.space_use(model, landscape=land, n_steps=30_000, seed=1).change_from(today)
    truth = stationary(0.8 * cleared) - stationary(0.8 * FOOD)
    zones = w.frame(shapely.box(WEST, NORTH - 1200, WEST + 450, NORTH)).set_axis(["cleared"])
    row = change.table(zones.to_crs(4326)).set_index("measure").loc["zone[cleared]"]
    assert abs(row["change"] - truth[:, :15].sum()) < 3.5 * row["se"] < abs(row["change"]) / 5
    common = today.use.values > 2e-4
    assert 0.9 < ((change.use.values - truth)[common] / change.se.values[common]).std() < 1.25
    assert "food" in repr(change) and len(change.plot().axes) == len(today.plot().axes) == 2


def test_use_within_a_time_follows_the_chain():
    """Two steps from a start: the mean of the first step's map and of the second's."""
    model = model_of(w.FOOD, 0)
    found = gs.space_use(model, within="2h", start=w.MIDDLE, n_tracks=40_000, seed=1).use
    squared = (found.x - w.MIDDLE[0]) ** 2 + (found.y - w.MIDDLE[1]) ** 2
    one_step = 4 * 5 * 40**2
    assert float((found * squared).sum()) == pytest.approx(1.5 * one_step + CELL**2 / 6, rel=0.015)


def test_corridors_count_what_geometry_says():
    """A step of length l in any direction enters 4 l / (pi c) cells of side c, on average."""
    found = gs.space_use(model_of(w.FOOD, 0), within="1h", start=w.MIDDLE, n_tracks=40_000, seed=1)
    assert float(found.corridors.sum()) == pytest.approx(4 * 160 / np.pi / CELL, rel=0.015)


@given(st.integers(0, 2**32))
def test_crossed_cells_match_shapely(seed):
    path = np.random.default_rng(seed).uniform(0, 6, (1, 2, 2))
    ends, crossed = np.zeros((2, 1, 6, 6), np.uint32)
    tally(
        (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 6.0, 6.0, 0.0, 0.0),
        path,
        np.ones((1, path.shape[1] - 1), bool),
        np.zeros(1, int),
        ends,
        crossed,
    )
    rows, columns = np.indices((6, 6))
    cells = shapely.box(columns, rows, columns + 1, rows + 1)
    first, last = (shapely.contains_xy(cells, *fix) for fix in path[0])
    assert (crossed[0] == (shapely.intersects(cells, shapely.LineString(path[0])) & ~first)).all()
    assert (ends[0] == last).all()


def test_islands_never_converge(monkeypatch):
    islands = w.FOOD.copy()
    islands[:, 20:100] = np.nan
    monkeypatch.setattr(use_run, "USUAL_STEPS", 20_000)
    monkeypatch.setattr(use_run, "PATIENCE", 100_000)
    with pytest.raises(gs.InputError, match="not converged"):
        gs.utilization(model_of(islands), seed=1)
    assert "NOT CONVERGED" in repr(gs.space_use(model_of(islands), n_steps=400, seed=1))


def test_run_doubles_until_it_converges_in_a_domain(monkeypatch):
    monkeypatch.setattr(use_run, "USUAL_STEPS", 800)
    monkeypatch.setattr(walk, "SMALL_JOB", 1)
    disc, seen = w.frame(shapely.Point(w.MIDDLE).buffer(700)), []
    found = gs.space_use(model_of(w.FOOD), domain=disc.to_crs(4326), seed=1, progress=seen.append)
    assert found.converged and found.n_steps > 400
    assert seen == sorted(seen) and seen[-1] == 1
    far = np.hypot(found.use.x - w.MIDDLE[0], found.use.y - w.MIDDLE[1]) > 700 + CELL
    assert found.use.where(far).sum() == 0


def test_long_run_holds_dated_layers_at_one_date():
    model = gs.make_model({"green": 1}, {"green": w.seasons(1)}, shape=4, scale=150)
    for time, sign in ("2020-01-01", 1), ("2020-01-02", -1):
        use = gs.utilization(model, time=time, n_steps=2000, seed=1)
        assert sign * (use.values * w.OTHER).sum() > 0.7


@pytest.mark.parametrize(
    "options, message",
    [
        ({"start": START}, "no start"),
        ({"within": "10min"}, "less than a step"),
        ({"within": "5d", "n_steps": 3}, "leave out n_steps"),
        ({"n_steps": 10**8}, "limit of"),
        ({"cell": 0.1}, "larger cell="),
        ({"domain": w.fences()}, "takes polygons"),
        ({"landscape": {"food": w.fences()}}, "Pass domain="),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.utilization(model_of(FOOD), **options)


def test_unlike_runs_are_not_compared(today):
    with pytest.raises(gs.InputError, match="same within="):
        gs.space_use(model_of(FOOD), within="2h", n_tracks=16).change_from(today)
    with pytest.raises(gs.InputError, match="same domain= and cell="):
        gs.space_use(model_of(FOOD), n_steps=400, cell=60).change_from(today)
