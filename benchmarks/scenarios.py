"""The coverage of a scenario's interval, which `uncertainty=True` makes a confidence interval.

Usage: python benchmarks/scenarios.py [STUDIES]

Animals with a home select food. The scenario takes the food from one side of their range.
"""

import logging
import sys

import numpy as np
import pandas as pd
from harness import report

import geossf as gs
from tests import truth
from tests.simulation import worlds

RUN = {"start": worlds.MIDDLE, "within": "100h"}
ZONE = worlds.frame(worlds.box(0, -1800, 1800, 1800))
LAND = worlds.landscape()
EASTERN = np.arange(worlds.SIZE) >= worlds.SIZE / 2
POORER = LAND.replace(food=truth.grid(worlds.FOOD - EASTERN))


def change(model, **options):
    """In the share of use on the poorer side. The runs share no seed."""
    before, after = (gs.space_use(model, landscape=x, **RUN, **options) for x in (LAND, POORER))
    return after.change_from(before).table(ZONE).iloc[-1]


def main(studies):
    model = gs.make_model({"food": 0.4, "I(home_^2)": -3e-6}, LAND, **worlds.KERNEL)
    true = change(model, home=worlds.MIDDLE, n_tracks=64_000)["change"]
    for animals, steps, term in (1, 600, "food"), (6, 150, "food"), (6, 150, "(0 + food | id_)"):
        rows = []
        for seed in range(studies):
            track = gs.simulate(
                model, home=worlds.MIDDLE, n_tracks=animals, n_steps=steps, seed=seed
            )
            study = gs.steps(track, every="1h")
            fit = gs.fit_issa(f"{term} + I(home_^2)", study, LAND, home=worlds.MIDDLE)
            rows.append(change(fit, n_tracks=4_800, uncertainty=True))
        found, what = pd.DataFrame(rows), f"{animals} of {steps} steps, {term}"
        errors, widths = abs(found["change"] - true), found["upper"] - found["change"]
        report(f"{what}: coverage", (errors < widths).mean(), at_least=0.9)
        report(f"{what}: width over the ideal", widths.median() / errors.quantile(0.95))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
