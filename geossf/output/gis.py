"""Layers and maps as GIS files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd


def write_layers(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    """A GeoPackage of these layers."""
    for name, table in layers.items():
        table.to_file(path, layer=name)


def write_map(values: Any, path: Path) -> None:
    """A Cloud-Optimised GeoTIFF of a DataArray."""
    values.astype("float32").rio.write_nodata(float("nan")).rio.to_raster(path, driver="COG")
