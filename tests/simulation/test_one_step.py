"""The kernel map against brute force, and the sampler against the map."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geossf as gs
from geossf.simulation import walk
from geossf.simulation.redistribution import plot_kernel
from tests.simulation import worlds as w
from tests.truth import grid


def first_steps(model, n, **options):
    ends = gs.simulate(model, n_steps=1, n_tracks=n, seed=1, **options).iloc[1::2]
    counts = np.zeros((w.SIZE, w.SIZE))
    np.add.at(counts, w.cells_of(ends), 1)
    return counts


@pytest.mark.parametrize(
    "shape, scale, kappa", [(2, 60, 0.8), (0.3, 200, -0.5), (0.7, 8, 2), (9, 40, 30)]
)
def test_map_agrees_with_brute_force(shape, scale, kappa):
    size = 3000 if kappa > 10 else 1500  # a narrow kernel uses few of brute force's directions
    food = np.where(w.OTHER > 1, np.nan, w.FOOD)
    model = gs.make_model({"food": 1}, {"food": grid(food)}, shape=shape, scale=scale, kappa=kappa)
    parts = gs.redistribution_kernel(model, w.MIDDLE, heading=2.0, parts=True)
    truth = w.brute_force(food, w.MIDDLE, 2.0, shape, scale, kappa, size)
    assert abs(w.on_whole_map(parts["step"]) - truth).sum() / 2 < 0.001
    free = w.brute_force(0 * w.FOOD, w.MIDDLE, 2.0, shape, scale, kappa, size)
    assert abs(w.on_whole_map(parts["movement"]) - free).sum() / 2 < 0.001
    ratio = w.on_whole_map(parts["selection"])[truth > 1e-6] / np.exp(food[truth > 1e-6])
    assert np.ptp(ratio) < 1e-6 * ratio.mean()


def test_start_interaction_changes_the_kernel():
    land = {"forest": grid(np.ones_like(w.FOOD))}
    params = {"sl_:forest_start": -1 / 60, "log(sl_):forest_start": -1.4}
    kernel = gs.redistribution_kernel(gs.make_model(params, land, **w.KERNEL), w.MIDDLE)
    truth = w.brute_force(0 * w.FOOD, w.MIDDLE, 0, 0.6, 30, 0)
    assert abs(w.on_whole_map(kernel) - truth).sum() / 2 < 0.001


@pytest.mark.parametrize(
    "params, shape, heading",
    [
        ({"food": 0.7, "cover[wood]": 1, "sin(ta_)": 0.6}, 0.4, 1.0),
        ({"food_along": 1, "I(food_end - food_start):sl_": -0.002, "fence_along": -1}, 2, -2.0),
        ({"food": 0.5, "cos(ta_):sl_": 0.004, "cos(ta_):forest_end": 1}, 2, None),
    ],
)
def test_draws_agree_with_the_map(params, shape, heading):
    land = w.landscape(fence=gs.layers.crossings(w.fences()))
    model = gs.make_model(params, land, shape=shape, scale=50, kappa=0.5)
    chances = w.on_whole_map(gs.redistribution_kernel(model, w.MIDDLE, heading=heading))
    counts = first_steps(model, 40_000, start=w.MIDDLE, heading=heading)
    assert w.chi_square_p(counts, chances) > 0.001


def poorest_start():
    row, column = np.unravel_index(w.FOOD[30:-30, 30:-30].argmin(), (60, 60))
    cell = grid(w.FOOD)[row + 30, column + 30]
    return float(cell.x), float(cell.y)


def test_strong_selection_from_the_worst_start(monkeypatch):
    """Most steps then go far into the kernel's tail, which too few candidates miss."""
    model, start = gs.make_model({"food": 3}, w.landscape(), **w.KERNEL), poorest_start()
    truth = w.brute_force(3 * w.FOOD, start, 0, **w.KERNEL)
    monkeypatch.setattr(walk, "SMALL_JOB", 1)
    assert w.chi_square_p(first_steps(model, 30_000, start=start, heading=0), truth) > 0.001
    monkeypatch.setattr(walk, "TOLERANCE", np.inf)
    assert w.chi_square_p(first_steps(model, 30_000, start=start, heading=0), truth) < 1e-6


def test_a_hopeless_stretch_is_given_up_early(monkeypatch):
    needle = np.zeros_like(w.FOOD)
    needle[60, 64] = 1
    model = gs.make_model({"needle": 40}, {"needle": grid(needle)}, shape=2, scale=60)
    taken, advance = [], walk.advance

    def counted(first, last, *arguments):
        advance(first, last, *arguments)
        taken.append(arguments[-1][first:last, 1].sum())

    monkeypatch.setattr(walk, "advance", counted)
    monkeypatch.setattr(walk, "MOST_EFFORT", 4)
    with pytest.raises(gs.InputError, match="cannot be drawn accurately"):
        first_steps(model, 30_000, start=w.MIDDLE, heading=0)
    assert 0 < sum(taken) < 10_000


def test_measured_error_bounds_the_real_one(monkeypatch):
    """With one rare and very good cell, the error is the share of steps that fail to end there."""
    needle = np.zeros_like(w.FOOD)
    needle[60, 64] = 1
    model = gs.make_model({"needle": 5}, {"needle": grid(needle)}, shape=2, scale=60)
    truth = w.brute_force(5 * needle, w.MIDDLE, 0, 2, 60, 0)[60, 64]

    def run():
        found = gs.space_use(model, within="1h", start=w.MIDDLE, n_tracks=64_000, seed=1)
        return truth - float(found.use[60, 64]), found.sampler_error

    noise = 3 * np.sqrt(truth * (1 - truth) / 64_000)
    real, measured = run()
    assert abs(real) < noise and measured <= 0.001
    monkeypatch.setattr(walk, "TOLERANCE", np.inf)
    real, measured = run()
    assert 3 * noise < real < measured < 4 * real


@settings(max_examples=3)
@given(st.floats(0.2, 5), st.floats(2, 300), st.floats(-3, 3))
def test_any_map_is_a_distribution_off_the_excluded(shape, scale, slope):
    model = gs.make_model({"food": slope}, w.landscape(), shape=shape, scale=scale)
    kernel = gs.redistribution_kernel(model, w.MIDDLE, exclude=w.frame(w.box(20, -9e3, 9e3, 9e3)))
    assert float(kernel.sum()) == pytest.approx(1) and kernel.min() >= 0
    assert kernel.where(kernel.x > w.MIDDLE[0] + 35).sum() == 0
    assert kernel.rio.crs.to_epsg() == 32633


def test_plot_of_the_parts():
    model = gs.make_model({"food": 1}, w.landscape(), **w.KERNEL)
    parts = gs.redistribution_kernel(model, w.MIDDLE, parts=True, cell=60)
    assert parts["step"].rio.resolution() == (60, -60)
    assert [a.get_title("left") for a in plot_kernel(parts).axes] == [
        "Movement",
        "Selection",
        "Next step",
    ]
    with pytest.raises(gs.InputError, match="parts=True"):
        plot_kernel(parts["step"])
