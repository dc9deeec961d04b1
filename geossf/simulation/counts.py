"""What is kept of many tracks: counts on a grid, and sums of what their fixes met."""

from collections.abc import Mapping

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
            shares = enumerate(layer.categories or ())
            found |= {f"{name}[{c}]": (values == k) + 0 * values for k, c in shares} or {
                name: values
            }
    return found


class Counts:
    """Sums over the steps of tracks, each of which has a `group`."""

    def __init__(self, grid: Grid, group: Ints) -> None:
        self.grid, self.group = grid, group
        self.ends, self.crossed = np.zeros((2, GROUPS, grid.height, grid.width), np.uint32)
        self.moments: dict[str, Floats] = {}
        """By measure: the count, sum and sum of squares, for each half of each track."""
        self._origins: dict[str, float] = {}

    def add(self, stretch: Floats, measures: dict[str, Floats], half: int) -> None:
        tally(self.grid.frame, stretch, self.group, self.ends, self.crossed)
        for name, values in measures.items():
            values = values.reshape(len(stretch), -1)
            # Sums of squares about zero would lose a small range far from it to rounding.
            origin = self._origins.setdefault(name, float(np.nan_to_num(values[0, 0])))
            sums = self.moments.setdefault(name, np.zeros((3, 2, len(self.group))))
            known, values = ~np.isnan(values), np.nan_to_num(values - origin)
            sums[:, half] += known.sum(axis=1), values.sum(axis=1), (values**2).sum(axis=1)

    def means(self) -> dict[str, Floats]:
        """Each measure's mean in each group."""
        means: dict[str, Floats] = {}
        for name, sums in self.moments.items():
            count, total = (np.bincount(self.group, each) for each in sums[:2].sum(axis=1))
            means[name] = self._origins[name] + total / np.where(count, count, np.nan)
        return means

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
