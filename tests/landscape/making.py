"""Small rasters, features and places for the tests."""

import geopandas as gpd
import numpy as np
import rasterio
import xarray as xr
from affine import Affine

from geossf.landscape.landscape import Landscape
from geossf.landscape.places import Points, Segments

UTM = "EPSG:32633"
WEST, NORTH = 500_000.0, 6_000_000.0
NORTH_UP = Affine(10, 0, WEST, 0, -10, NORTH)


def write(path, values, transform=NORTH_UP, crs=UTM, *, about=(), mask=None, **profile):
    """A GeoTIFF. `about` sets attributes such as scales and descriptions."""
    bands = np.reshape(values, (-1, *np.shape(values)[-2:]))
    count, height, width = bands.shape
    profile = {
        "driver": "GTiff",
        "dtype": bands.dtype,
        "transform": transform,
        "crs": crs,
    } | profile
    with rasterio.open(path, "w", count=count, height=height, width=width, **profile) as file:
        file.write(bands)
        for name, value in dict(about).items():
            setattr(file, name, value)
        if mask is not None:
            file.write_mask(mask)
    return path


def array(values, transform=NORTH_UP, crs=UTM, time=None):
    import rioxarray  # noqa: F401

    values = np.asarray(values)
    coords = {} if time is None else {"time": np.array(time, "datetime64[ns]")}
    coords["y"] = transform.f + transform.e * (np.arange(values.shape[-2]) + 0.5)
    coords["x"] = transform.c + transform.a * (np.arange(values.shape[-1]) + 0.5)
    made = xr.DataArray(values, coords, list(coords))
    return made.rio.write_crs(crs, inplace=True) if crs else made


def features(*shapes, crs=UTM, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def cells(columns, rows, transform=NORTH_UP, crs=UTM, t=None):
    """Points at positions on a grid."""
    a, b, x0, d, e, y0 = tuple(transform)[:6]
    columns, rows = np.atleast_1d(*np.broadcast_arrays(columns, rows))
    t = None if t is None else np.broadcast_to(np.array(t, "datetime64[s]"), columns.shape)
    return Points(x0 + a * columns + b * rows, y0 + d * columns + e * rows, crs, t)


def centres(shape, transform=NORTH_UP, crs=UTM):
    rows, columns = np.indices(shape).reshape(2, -1) + 0.5
    return cells(columns, rows, transform, crs)


def lines(ends, crs=UTM):
    """Segments from rows of x1, y1, x2, y2."""
    x1, y1, x2, y2 = np.reshape(ends, (-1, 4)).T
    return Segments(Points(x1, y1, crs), Points(x2, y2, crs))


def at(layer, points):
    return Landscape({"layer": layer}).at(["layer"], points)["layer"]


def along(layer, segments, statistic="along"):
    return Landscape({"layer": layer}).along(["layer"], segments, statistic)["layer"]
