"""From a collar file to fixes."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geossf.dropped import Dropped
from geossf.errors import InputError
from geossf.tracks.fixes import Fixes, as_fixes
from geossf.tracks.projection import as_crs

__all__ = ["as_fixes", "read_track"]


def read_track(
    source: Any,
    *,
    id: str | None = None,
    time: str | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    tz: str | None = None,
    time_format: str | None = None,
    layer: str | None = None,
) -> gpd.GeoDataFrame:
    """Read fixes from a clean CSV file, a GIS file or a table."""
    name = "animal"
    if not isinstance(source, pd.DataFrame):
        name, plain = Path(source).stem, Path(source).suffix == ".csv"
        source = pd.read_csv(source) if plain else gpd.read_file(source, layer=layer)

    def find(given: str | None, names: str) -> str | None:
        return given or next((each for each in names.split() if each in source), None)

    id, time = find(id, "id_ id original_animal_id"), find(time, "t_ t time timestamp")
    if isinstance(source, gpd.GeoDataFrame):
        x = y = source.geometry.name
        xy, crs = shapely.get_coordinates(source.geometry), crs or source.crs
    else:
        x, y = find(x, "x_ x lon longitude"), find(y, "y_ y lat latitude")
        xy, crs = source[[x, y]].to_numpy(float), crs or (4326 if "lon" in str(x) else None)
    if crs is None:
        raise InputError("x and y have no CRS. State it with crs=.")
    times = pd.to_datetime(source[time], format=time_format)
    times = times if times.dt.tz else times.dt.tz_localize(tz or "UTC")
    ids = source[id] if id else pd.Series(name, index=source.index)
    table = pd.DataFrame(source).drop(columns=[id, time, x, y], errors="ignore")
    micro = times.to_numpy("datetime64[us]").view(np.int64)
    return Fixes.ordered(table, ids, micro, xy, as_crs(crs), Dropped()).in_metres().frame()
