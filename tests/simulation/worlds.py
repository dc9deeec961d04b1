"""Small landscapes, and a step density that is written out without geossf."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy import stats

import geossf as gs
from sample_rasters.walker import field
from tests.truth import CELL, CRS, NORTH, WEST, grid

SIZE = 120
MIDDLE = np.array([WEST + SIZE * CELL / 2 + 7, NORTH - SIZE * CELL / 2 - 11])
KERNEL = {"shape": 2.0, "scale": 60.0, "kappa": 0.5}
LABELS = {0: "grass", 1: "scrub", 2: "wood"}

_rng = np.random.default_rng(3)
FOOD, OTHER, PATCHES = (field(_rng, (SIZE, SIZE), 12) for _ in range(3))
FOREST, COVER = (PATCHES > 0).astype(float), np.digitize(OTHER, [-0.5, 0.5]).astype(float)


def frame(*shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=CRS)


def box(west, south, east, north):
    """From metres about the middle of the map."""
    return shapely.box(*(MIDDLE + np.array([west, south])), *(MIDDLE + np.array([east, north])))


def fences():
    return frame(*(box(-k, -k, k, k).exterior for k in range(200, 1800, 300)))


def seasons(days=40, count=12, match=None):
    """A layer whose sign flips from each date to the next."""
    dates = pd.date_range("2020-01-01", periods=count, freq=f"{days}D")
    stack = xr.concat([grid(OTHER * (-1) ** k) for k in range(count)], pd.Index(dates, name="time"))
    return gs.layers.series(stack, match=match)


def landscape(**more):
    cover = gs.layers.raster(grid(COVER), categories=LABELS)
    return gs.Landscape({"food": grid(FOOD), "forest": grid(FOREST), "cover": cover} | more)


def cells_of(track):
    """The rows and columns of fixes."""
    return ((NORTH - track.geometry.y) // CELL).astype(int), (
        (track.geometry.x - WEST) // CELL
    ).astype(int)


def brute_force(appeal, start, heading, shape, scale, kappa, size=1500):
    """Each cell's chance, from even quantiles of length and even directions."""
    edges = stats.norm.cdf(np.linspace(-6, 6, size + 1))
    lengths = stats.gamma.ppf((edges[1:] + edges[:-1]) / 2, shape, scale=scale)[:, None]
    # Each ring is turned by the golden ratio, so that the points do not line up with the cells.
    turns = (np.arange(size) + np.arange(size)[:, None] * 0.618034 % 1) * 2 * np.pi / size
    x, y = (
        start[0] + lengths * np.cos(heading + turns),
        start[1] + lengths * np.sin(heading + turns),
    )
    weights = np.diff(edges)[:, None] * np.exp(kappa * np.cos(turns))
    bins = [np.arange(side + 1) * CELL for side in appeal.shape]
    mass = np.histogram2d((NORTH - y).ravel(), (x - WEST).ravel(), bins, weights=weights.ravel())[0]
    mass *= np.nan_to_num(np.exp(appeal))
    return mass / mass.sum()


def on_whole_map(part):
    return part.reindex_like(grid(FOOD), method="nearest", tolerance=1, fill_value=0).values


def chi_square_p(counts, chances):
    """Of counts against chances, with the rare cells pooled."""
    expected = chances * counts.sum()
    common = expected >= 10
    counts, expected = (np.append(v[common], v[~common].sum()) for v in (counts, expected))
    return stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), len(counts) - 1)
