"""Sampling a landscape, beside terra and shapely. Needs R with terra."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from harness import best_time, peak_gib, report, run_r

import geossf as gs
from geossf.landscape.places import Points, Segments

CRS, WEST, NORTH = "EPSG:32633", 250_000, 6_500_000
MANY = 5_000_000
SIDE, CELL = 2_000, 30
HUGE = 50_000
TERRA_LINES, SHAPELY_PLACES = 1_000, 500_000  # the slower peers are compared by rate

TERRA = """
suppressMessages(library(terra)); folder <- commandArgs(TRUE)[1]
r <- rast(file.path(folder, "z.tif")); invisible(set.values(r))
ends <- matrix(readBin(file.path(folder, "ends"), "double", 2e7), ncol = 4)
xy <- ends[, 3:4]
few <- ends[seq_len(as.integer(commandArgs(TRUE)[2])), ]; id <- seq_len(nrow(few))
g <- rbind(cbind(id, 1, few[, 1:2]), cbind(id, 1, few[, 3:4]))
lines <- vect(g[order(g[, 1]), ], "lines", crs = crs(r))
least <- function(work) min(replicate(2, system.time(work())[["elapsed"]]))
cat(least(function() extract(r, xy)), least(function() extract(r, lines, mean)),
    format(mean(extract(r, xy)[[1]]), digits = 12))
"""


def create(path, side, cell, **options):
    transform = Affine(cell, 0, WEST, 0, -cell, NORTH)
    return rasterio.open(path, "w", "GTiff", side, side, 1, CRS, transform, **options)


def scattered_steps(rng, count):
    """Rows of x1, y1, x2 and y2, in no order: steps of 400 m, all over the raster."""
    start = WEST + 1j * NORTH + [1, -1j] @ rng.uniform(4_000, SIDE * CELL - 4_000, (2, count))
    lengths = rng.gamma(2, 200, count).clip(max=3_900)
    end = start + lengths * np.exp(2j * np.pi * rng.random(count))
    return np.array([start.real, start.imag, end.real, end.imag])


def as_segments(ends):
    return Segments(Points(*ends[:2], CRS), Points(*ends[2:], CRS))


def against_terra(folder, rng, ends):
    with create(folder / "z.tif", SIDE, CELL, dtype="float32") as file:
        file.write(rng.random((1, SIDE, SIDE), np.float32))
    ends.tofile(folder / "ends")
    points, lines, mean = map(float, run_r(TERRA, folder, TERRA_LINES).split())
    land, steps = gs.Landscape(folder), as_segments(ends)
    assert np.isclose(land.at(["z"], steps.end)["z"].mean(dtype=float), mean, rtol=1e-9)
    ours = best_time(lambda: land.at(["z"], steps.end))
    report("Points, times as fast as terra::extract", points / ours, at_least=5)
    ours = best_time(lambda: land.along(["z"], steps), 3) / MANY
    report("Means along steps, times terra's rate", lines / TERRA_LINES / ours, at_least=200)


def against_shapely(rng, ends):
    headings = rng.uniform(0, 7, (2_000, 1)) + rng.normal(0, 0.2, (2_000, 30)).cumsum(axis=1)
    bends = 50 * np.stack([np.cos(headings), np.sin(headings)], axis=-1).cumsum(axis=1)
    roads = gpd.GeoSeries(shapely.linestrings(scattered_steps(rng, 2_000)[:2].T[:, None] + bends))
    roads = roads.set_crs(CRS)
    land = gs.Landscape({"near": gs.layers.distance(roads), "over": gs.layers.crossings(roads)})
    steps, tree = as_segments(ends), shapely.STRtree(roads.values)
    # shapely is given its geometries ready made, and only says which roads a step meets.
    few = ends[:, :SHAPELY_PLACES].T
    points, lines = shapely.points(few[:, 2:]), shapely.linestrings(few.reshape(-1, 2, 2))

    def nearest():
        return tree.query_nearest(points, return_distance=True, all_matches=False)[1]

    def crossed():
        return tree.query(lines, predicate="intersects")[0]

    assert np.allclose(land.at(["near"], steps.end[: len(few)])["near"], nearest())
    counts = land.along(["over"], steps[: len(few)])["over"]
    assert np.array_equal(np.flatnonzero(counts), np.unique(crossed()))
    for what, theirs, ours in [
        ("Distance", nearest, lambda: land.at(["near"], steps.end)),
        ("Crossings", crossed, lambda: land.along(["over"], steps)),
    ]:
        ratio = best_time(theirs, 1) / len(few) / (best_time(ours, 1) / MANY)
        report(f"{what}, times the rate of shapely's STRtree", ratio, at_least=2)


def fit_over_huge_raster(path):
    """An iSSA of 100 animals with 1,000 steps each, spread over all of it."""
    rng = np.random.default_rng(1)
    homes = rng.uniform(20_000, HUGE * 10 - 20_000, (2, 100, 1))
    x, y = (homes + rng.normal(0, 300, (2, 100, 1_002)).cumsum(axis=2)).reshape(2, -1)
    animal, hour = np.divmod(np.arange(len(x)), 1_002)
    times = pd.to_datetime(hour, unit="h", origin="2020-01-01", utc=True)
    table = pd.DataFrame({"id": animal, "time": times, "x": WEST + x, "y": NORTH - y})
    steps = gs.steps(gs.read_track(table, crs=CRS), every="1h")
    assert gs.fit_issa("huge_end + huge_along", steps, path).nobs > 99_000


def on_a_huge_raster(folder, rng):
    strip = np.tile(rng.integers(0, 3_000, (1, 512, 20), np.int16), HUGE // 20)
    options = {"dtype": "int16", "tiled": True, "compress": "zstd", "zstd_level": 1}
    with create(folder / "huge.tif", HUGE, 10, **options) as file:
        for top in range(0, HUGE, 512):
            file.write(strip[:, : HUGE - top], window=((top, min(top + 512, HUGE)), (0, HUGE)))
    code = f"import landscape; landscape.fit_over_huge_raster({str(folder / 'huge.tif')!r})"
    report("100,000 steps on 50,000 x 50,000 cells, peak GiB", peak_gib(code), at_most=1.5)


def main(parts):
    rng = np.random.default_rng(0)
    ends = scattered_steps(rng, MANY)
    with TemporaryDirectory() as folder:
        if "terra" in parts:
            against_terra(Path(folder), rng, ends)
        if "shapely" in parts:
            against_shapely(rng, ends)
        if "huge" in parts:
            on_a_huge_raster(Path(folder), rng)


if __name__ == "__main__":
    main(sys.argv[1:] or ["terra", "shapely", "huge"])
