"""A 95% kernel density polygon for 100,000 fixes, beside scipy's `gaussian_kde` on its grid."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from harness import best_time, report
from scipy.stats import gaussian_kde

import geossf as gs
from geossf.availability.domains.bandwidths import reference
from geossf.availability.domains.density import cell_size

FIXES = 100_000
TIMED_NODES = 500


def home_range():
    """Positions around five centres of activity."""
    rng = np.random.default_rng(0)
    centres = rng.normal((500_000, 5_000_000), 3000, (5, 2))
    return centres[rng.integers(5, size=FIXES)] + rng.normal(0, 800, (FIXES, 2))


def scipy_time(xy):
    """For the density alone, at only those nodes of the grid that lie within the fixes' extent.

    Every node costs scipy the same, so a sample of them is timed and scaled up.
    """
    cell = cell_size(xy, reference(xy))
    axes = (np.arange(along.min(), along.max(), cell) for along in xy.T)
    nodes = np.reshape(np.meshgrid(*axes), (2, -1))
    sample = np.random.default_rng(0).permutation(nodes, axis=1)[:, :TIMED_NODES]
    density = gaussian_kde(xy.T)
    return best_time(lambda: density(sample), 2) * nodes.shape[1] / TIMED_NODES


def main():
    xy = home_range()
    times = pd.date_range("2020-01-01", periods=FIXES, freq="15min", tz="UTC")
    track = gpd.GeoDataFrame({"id_": "F01", "t_": times}, geometry=shapely.points(xy), crs=32633)
    ours = best_time(lambda: gs.kde(track), 3)
    report("95% KDE of 100,000 fixes, seconds", ours)
    report(
        "  times as fast as gaussian_kde (scaled from a sample)", scipy_time(xy) / ours, at_least=20
    )
    others = {
        "95% KDE with the plug-in bandwidth": lambda: gs.kde(track, bandwidth="plugin"),
        "95% MCP": lambda: gs.mcp(track),
        "300 m buffer": lambda: gs.buffer(track, 300),
    }
    for name, work in others.items():
        report(f"{name}, seconds", best_time(work, 1))


if __name__ == "__main__":
    main()
