"""What is kept of many tracks: counts on a grid, and sums of what their fixes met."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from geossf.landscape.grid import Grid
from geossf.landscape.layer import Layer, naming
from geossf.landscape.places import Points
from geossf.numerics.compiled import Floats, Ints
from geossf.numerics.tallies import tally

GROUPS = 16
"""Tracks are counted in independent groups, whose scatter gives the Monte Carlo error."""


def habitat_at(layers: Mapping[str, Layer], points: Points) -> dict[str, Floats]:
    """Each layer's value at points or, as `cover[forest]`, whether they are in each class."""
    found: dict[str, Floats] = {}
    for name, layer in layers.items():
        if "at" in layer.statistics:
            with naming(name):
                values = layer.at(points).astype(float)
            if not layer.categories:
                found[name] = values
            for code, label in enumerate(layer.categories or ()):
                found[f"{name}[{label}]"] = np.where(np.isnan(values), np.nan, values == code)
    return found


class Counts:
    """Sums over the steps of tracks, each of which has a `group`.

    Groups that are a multiple of `strata` apart hold the same animals, and differ only by chance.
    With a behavioural `state`, counted from 0, only the steps in it count.
    """

    def __init__(self, grid: Grid, group: Ints, strata: int = 1, state: int | None = None) -> None:
        self.grid, self.group, self.strata, self.state = grid, group, strata, state
        shape = 2, group.max() + 1, grid.height, grid.width
        self.ends, self.crossed = np.zeros(shape, np.uint32)
        self.moments: dict[str, Floats] = {}
        """By measure: the count, sum and sum of squares, for each half of each track."""
        self.sample: list[Floats] = []
        """Of the steps, as `cautions` takes them."""
        self._origins: dict[str, float] = {}

    def add(self, stretch: Floats, measures: dict[str, Floats], half: int) -> None:
        counted = (stretch[:, 1:, 4] == self.state) | (self.state is None)
        # A scenario's raster may reach a little past the map, which is on the model's own cells.
        low, high = np.reshape(self.grid.bounds, (2, 2))
        counted &= ((stretch[:, 1:, :2] >= low) & (stretch[:, 1:, :2] <= high)).all(axis=2)
        tally(self.grid.frame, stretch, counted, self.group, self.ends, self.crossed)
        for name, values in measures.items():
            values = values.reshape(len(stretch), -1)
            # Sums of squares about zero would lose a small range far from it to rounding.
            origin = self._origins.setdefault(name, float(np.nan_to_num(values[0, 0])))
            sums = self.moments.setdefault(name, np.zeros((3, 2, len(self.group))))
            known = ~np.isnan(values) & counted
            values = np.where(known, values - origin, 0)
            sums[:, half] += known.sum(axis=1), values.sum(axis=1), (values**2).sum(axis=1)

    @property
    def steps(self) -> Floats:
        """Of each group."""
        return np.bincount(self.group, self.moments["sl_"][0].sum(axis=0)).astype(float)

    def totals(self) -> dict[str, Floats]:
        """Each measure's sum in each group, as if no value were missing."""
        totals: dict[str, Floats] = {}
        for name, sums in self.moments.items():
            count, total = (np.bincount(self.group, each) for each in sums[:2].sum(axis=1))
            totals[name] = (self._origins[name] + total / np.maximum(count, 1)) * self.steps
        return totals

    def scatter(self, totals: Any) -> Floats:
        """Each group's part in the error of a mean per step: the root of the sum of squares."""
        steps = self.steps.reshape(-1, self.strata, *[1] * (totals.ndim - 1))
        alike = totals.reshape(-1, self.strata, *totals.shape[1:])
        residuals = alike - steps * (alike.sum(axis=0) / steps.sum(axis=0))
        return (
            residuals.reshape(totals.shape) / steps.sum() * np.sqrt(len(alike) / (len(alike) - 1))
        )

    def r_hat(self, kinds: int) -> float:
        """The greatest split R-hat of any measure.

        It compares halves of tracks that have the same model: every `kinds`-th track.
        """
        worst = 1.0
        for sums in self.moments.values():
            count, total, squares = sums.reshape(3, -1, kinds)
            mean = total / np.maximum(count, 1)
            within = (squares / np.maximum(count, 1) - mean**2).mean()
            if (between := mean.var(axis=0, ddof=1).mean()) > 1e-12 * (mean**2).mean():
                worst = max(worst, np.sqrt(1 + between / within) if within > 0 else np.inf)
        return float(worst)
