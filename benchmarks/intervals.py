"""Bias, and the coverage of 95% intervals, over simulated studies with known truth.

Usage: python benchmarks/intervals.py [STUDIES] [NAME ...]
"""

import logging
import sys
from collections import defaultdict

import numpy as np
from harness import report

import geossf as gs
from tests import truth

FORMULA = "food + sl_:forest_start"
SLOWING = -0.008


class Tally:
    def __init__(self):
        self.rows = defaultdict(list)

    def add(self, name, true, estimate, lower, upper):
        self.rows[name] += np.column_stack(
            np.broadcast_arrays(true, estimate, lower, upper)
        ).tolist()

    def terms(self, fit, prefix="", **true):
        table = fit.table().set_index("term")
        for term, value in true.items():
            self.add(prefix + term, value, *table.loc[term, ["estimate", "lower", "upper"]])

    def kernels(self, fit, **true):
        table = fit.movement(forest_start=0)
        for name, value in true.items():
            self.add(name, value, *(table[name + end] for end in ("", "_lower", "_upper")))

    def show(self, least=0.92, most=0.98):
        for name, rows in self.rows.items():
            true, estimate, lower, upper = np.array(rows).T
            covered = np.mean((lower <= true) & (true <= upper))
            report(f"  {name}: coverage", covered, at_least=least, at_most=most)
            error = estimate - true
            report(
                f"  {name}: bias, in SDs of the estimate",
                error.mean() / error.std(),
                at_least=-0.2,
                at_most=0.2,
            )


def one_animal(seeds):
    tally, kernel = Tally(), {"shape": 2.0, "scale": 60.0, "kappa": 0.5}
    for seed in seeds:
        fit = gs.fit_issa(FORMULA, *truth.study(seed, food=0.5, slowing=SLOWING, **kernel))
        tally.terms(fit, **{"food": 0.5, "sl_:forest_start": SLOWING})
        tally.kernels(fit, **kernel)
    tally.show()


def eight_animals(seeds):
    """Kernels and slopes differ, and ranges hold from 10% to 90% forest."""
    tally = Tally()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        kernel = {
            "shape": rng.uniform(1.2, 3, 8),
            "scale": rng.uniform(40, 90, 8),
            "kappa": rng.uniform(-0.3, 1.2, 8),
        }
        own = {
            "food": rng.normal(0.5, 0.2, 8),
            "cover": np.linspace(0.1, 0.9, 8),
            "slowing": SLOWING,
        }
        fit = gs.fit_issa(FORMULA, *truth.study(seed, 8, 500, **own, **kernel))
        tally.terms(fit, **{"food": 0.5, "sl_:forest_start": SLOWING})
        tally.kernels(fit, **kernel)
    tally.show()


def autocorrelated_rsf(seeds):
    """A local Gibbs walk, fitted on its true domain."""
    tally = Tally()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        food, wet = (truth.field(rng, (100, 100), 12).clip(-2.5, 2.5) for _ in range(2))
        land = {"food": truth.grid(food), "wet": truth.grid(wet)}
        for animals, fixes in (1, 4000), (6, 1000):
            walks = [
                truth.gibbs_walk(np.exp(0.6 * food - 0.3 * wet), fixes, 200.0, rng.integers(2**31))
                for _ in range(animals)
            ]
            fit = gs.fit_rsf(
                "food + wet", truth.fixes(dict(enumerate(walks))), land, domain=truth.extent(food)
            )
            tally.terms(fit, f"{animals} animal(s), ", food=0.6, wet=-0.3)
    tally.show()


def populations(seeds):
    """x1 varies about 0.6, x2 varies about 0, and x3 does not vary. Animals have unequal steps."""
    for animals in 6, 15, 40:
        varying, constant, rejected = Tally(), Tally(), []
        for seed in seeds:
            rng = np.random.default_rng([seed, animals])
            slopes = rng.normal([0.6, 0, 0.3], [0.4, 0.3, 0], (animals, 3))
            table = truth.choice_table(rng, slopes, rng.integers(40, 400, animals))
            pooled = gs.fit_ssf("x1 + x2 + x3", table)
            mixed = gs.fit_ssf("x3 + (0 + x1 + x2 || id_)", table)
            for route, fit in ("mixed, ", mixed), ("two-stage, ", pooled.by_animal()):
                varying.terms(fit, route, x1=0.6, x2=0)
                constant.terms(fit, route, x3=0.3)
            rejected.append(
                gs.compare([pooled, gs.fit_ssf("x1 + x3", table)]).tests()["p"][0] < 0.05
            )
        print(f" {animals} animals; every fit converged")
        varying.show(least=0.91)
        constant.show(most=1)
        report(
            "  compare rejects a term with no mean effect",
            np.mean(rejected),
            at_least=0.025,
            at_most=0.075,
        )


if __name__ == "__main__":
    logging.getLogger("geossf").setLevel(logging.ERROR)
    studies, *names = sys.argv[1:] or [500]
    for name in names or ["one_animal", "eight_animals", "autocorrelated_rsf", "populations"]:
        print(f"{name}, {studies} studies")
        globals()[name](range(int(studies)))
