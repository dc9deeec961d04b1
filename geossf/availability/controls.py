"""Control steps: where an animal could have gone instead."""

from dataclasses import replace
from functools import cache
from math import gcd
from numbers import Integral
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from geossf.availability.choices import Choices
from geossf.availability.distributions import Distribution, Kernel, family
from geossf.dropped import Dropped, log
from geossf.errors import InputError, listing, unknown
from geossf.landscape.masks import Mask
from geossf.numerics.compiled import Bools, Floats, Ints, in_threads
from geossf.numerics.controls import QUANTILES, draw
from geossf.tracks.stepping import as_steps

STEPS_FOR_OWN_KERNEL = 30
FEWEST_STEPS = 10
MOST_CONTROLS = 10_000
MOST_ROWS = 200_000_000
_VARYING = ["sl_", "ta_", "x2_", "y2_"]


def control_steps(
    steps: gpd.GeoDataFrame,
    n: int = 54,
    *,
    lengths: str = "gamma",
    angles: str = "vonmises",
    method: str = "lattice",
    exclude: Any = None,
    seed: int | None = None,
) -> Choices:
    """Give each step `n` controls, from a tentative kernel fitted to its animal.

    Parameters
    ----------
    steps
        Steps, as `steps` makes them.
    n
        Controls for each step. A lattice is at its best with 12, 20, 33, 54, 88 or 143.
    lengths
        "gamma", "exponential", "halfnormal", "lognormal", or a plugin's name.
    angles
        "vonmises", "uniform", or a plugin's name. Unless angles are uniform, a step with no
        turning angle (the first of a burst) is left out.
    method
        "lattice" spreads the controls evenly over the kernel's quantiles, on a lattice through
        the observed step, and draws nothing. "random" draws them independently.
    exclude
        Polygons, or a layer that is non-zero where no step can end. Controls that end there are
        removed, and so is a step that does.
    seed
        For `method="random"`.
    """
    steps = as_steps(steps)
    _check_options(n, method, len(steps))
    dropped = Dropped.before(steps)
    strata = _in_order(steps)
    angle_family = family(angles, "ta_")
    usable = strata["ta_"].notna().to_numpy() | (not angle_family.terms)
    dropped.add("steps with no turning angle (first of a burst)", (~usable).sum(), routine=True)
    if usable.sum() < FEWEST_STEPS:
        raise InputError(
            f"Too few steps: {usable.sum()} of the {len(steps)} can be used, and a kernel needs "
            f"{FEWEST_STEPS}. A step has a turning angle only if another comes just before it. "
            "Try another `every`, a wider `tolerance`, or angles='uniform'."
        )
    animal, names = pd.factorize(strata["id_"])
    kernels = _fit_kernels(strata, animal, usable, family(lengths, "sl_"), angle_family)
    strata, animal = strata[usable].reset_index(drop=True), animal[usable]

    out = _draw(strata, animal, kernels, _shifts(n, method, len(strata), seed))
    case = np.zeros((len(strata), n + 1), bool)
    case[:, 0] = True
    rows = {"case_": case.ravel()} | dict(zip(_VARYING, out.reshape(4, -1), strict=True))
    present = np.bincount(animal, minlength=len(names)) > 0
    by_name = {str(names[k]): kernels[k] for k in np.flatnonzero(present)}
    mask = None if exclude is None else Mask(exclude)
    choices = Choices(
        strata.drop(columns=_VARYING),
        np.arange(len(strata) + 1) * (n + 1),
        rows,
        steps.crs,
        method,
        by_name,
        dropped,
        _notes(by_name, list(names[~present])),
        setting=StepSetting(steps, lengths, angles, method, mask, seed),
    )
    return choices if mask is None else _without(choices, mask)


class StepSetting(NamedTuple):
    """Steps, and how their controls were made."""

    steps: gpd.GeoDataFrame
    lengths: str
    angles: str
    method: str
    exclude: Mask | None
    seed: int | None

    def choices(self, n: int) -> Choices:
        return control_steps(n=n, **self._asdict())


@cache
def lattice(size: int) -> Floats:
    """The shifts `(i, i g) / size` of a rank-1 lattice, with the `g` that spreads it best.

    That is the `g` of least worst-case error for smooth periodic functions. Of `g` and its mirror
    image `size - g`, the larger is taken, as in the Fibonacci pairs.
    """
    i = np.arange(size)
    roughness = 1 + 2 * np.pi**2 * ((i / size) ** 2 - i / size + 1 / 6)
    coprime = [g for g in range(size // 2, size) if gcd(g, size) == 1]
    best = min(coprime, key=lambda g: np.round(roughness @ roughness[i * g % size] / size, 12))
    return np.stack([i, i * best % size]) / size


def _check_options(n: int, method: str, steps: int) -> None:
    if method not in ("lattice", "random"):
        raise unknown("method", method, ["lattice", "random"])
    if not isinstance(n, Integral) or not 1 <= n <= MOST_CONTROLS:
        raise InputError(f"n is the number of controls a step, 1 to {MOST_CONTROLS:,}; got {n!r}.")
    if steps * (n + 1) > MOST_ROWS:
        raise InputError(
            f"{steps:,} steps with {n:,} controls each pass the limit of {MOST_ROWS:,} rows. "
            "Use fewer controls: on a lattice, 33 are usually enough."
        )


def _in_order(steps: gpd.GeoDataFrame) -> pd.DataFrame:
    """The steps as a plain table, by animal and time."""
    table = pd.DataFrame(steps).drop(columns=steps.geometry.name)
    order = np.lexsort(
        (table["t1_"].to_numpy("datetime64[us]"), pd.factorize(table["id_"], sort=True)[0])
    )
    return table.take(order) if (np.diff(order) < 0).any() else table


def _fit_kernels(
    steps: pd.DataFrame,
    animal: Ints,
    usable: Bools,
    lengths: type[Distribution],
    angles: type[Distribution],
) -> list[Kernel]:
    """Each animal's own kernel, or that of all animals where it has too few steps."""
    length, turn = steps["sl_"].to_numpy(float), steps["ta_"].to_numpy(float)

    def fit(rows: slice, whose: str, pooled: bool = False) -> Kernel:
        if np.ptp(length[rows]) < 1e-4 * length[rows].mean():
            raise InputError(f"Every step of {whose} is equally long, so no kernel fits them.")
        turns = turn[rows][~np.isnan(turn[rows])]
        return Kernel(lengths.fit(length[rows]), angles.fit(turns), pooled)

    enough = np.bincount(animal, usable) >= STEPS_FOR_OWN_KERNEL
    bounds = np.searchsorted(animal, np.arange(len(enough) + 1))
    pooled = cache(lambda: fit(slice(None), "these animals", pooled=len(enough) > 1))
    return [
        fit(slice(start, stop), f"animal {steps['id_'].iat[start]}") if own else pooled()
        for own, start, stop in zip(enough, bounds, bounds[1:], strict=False)
    ]


def _shifts(n: int, method: str, steps: int, seed: int | None) -> Floats:
    if method == "lattice":
        return lattice(int(n) + 1)[np.newaxis]
    return np.random.default_rng(seed).random((steps, 2, n + 1))


def _draw(strata: pd.DataFrame, animal: Ints, kernels: list[Kernel], shifts: Floats) -> Floats:
    """The length, turn and end of each step (first) and of its controls."""
    length, turn, x2, y2, x1, y1 = (strata[c].to_numpy(float) for c in (*_VARYING, "x1_", "y1_"))
    known_turn = np.nan_to_num(turn)  # uniform turns are the same from any heading
    observed = np.empty((len(strata), 5))
    observed[:, :3] = np.column_stack([x1, y1, np.arctan2(y2 - y1, x2 - x1) - known_turn])
    tables = np.empty((2 * len(kernels), len(QUANTILES)))
    bounds = np.searchsorted(animal, np.arange(len(kernels) + 1))
    for k, kernel in enumerate(kernels):
        own = slice(bounds[k], bounds[k + 1])
        observed[own, 3] = kernel.lengths.cdf(length[own])
        observed[own, 4] = kernel.angles.cdf(known_turn[own])
        tables[2 * k] = np.log(np.maximum(kernel.lengths.ppf(QUANTILES), 1e-100))
        tables[2 * k + 1] = kernel.angles.ppf(QUANTILES)

    out = np.empty((4, len(strata), shifts.shape[2]))
    in_threads(draw, len(strata), animal, observed, shifts, tables, out, grain=500)
    out[:, :, 0] = length, turn, x2, y2
    out[1, np.isnan(turn)] = np.nan
    return out


def _notes(kernels: dict[str, Kernel], lost: list[str]) -> tuple[str, ...]:
    notes = []
    if pooled := [name for name, kernel in kernels.items() if kernel.pooled]:
        notes.append(
            f"The tentative kernel is pooled over all animals for those with fewer than "
            f"{STEPS_FOR_OWN_KERNEL} steps: {listing(pooled)}."
        )
    if lost:
        notes.append(f"No step has a turning angle for {listing(lost)}, who are left out.")
    for note in notes:
        log.warning(note)
    return tuple(notes)


def _without(choices: Choices, exclude: Mask) -> Choices:
    everything = np.ones(len(choices.case), bool)
    excluded = exclude.excluded(choices.destinations(timed=exclude.dated))
    keep = choices.surviving(everything, excluded, "that end in an excluded area", choices.dropped)
    if not keep.any():
        raise InputError("exclude= leaves no step. It should mark where animals cannot go.")
    return replace(choices.take(keep), exclude=exclude)
