"""Drawing a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from pyproj import CRS

from geossf.plots.style import literal

MOST_PIXELS = 2_000  # along a side; no screen or page shows more


def draw_map(
    axes: Any,
    values: Any,
    *,
    title: str | None = None,
    label: str | None = None,
    categories: Sequence[str] | None = None,
    cmap: Any = "viridis",
    norm: Any = None,
) -> Any:
    """Draw a north-up DataArray (y, x) that has a CRS, and return the image.

    Numbers get a colour bar, headed by `label`. With `categories`, the values are indices into
    them, and get a legend. Missing cells are left blank.
    """
    west, south, east, north = values.rio.bounds()
    every = -(-max(values.shape) // MOST_PIXELS)
    colours = {"cmap": cmap, "norm": norm}
    if categories:
        palette = colormaps["tab10" if len(categories) <= 10 else "tab20"]
        listed = [palette(i % palette.N) for i in range(len(categories))]
        colours = {"cmap": ListedColormap(listed), "vmin": -0.5, "vmax": len(listed) - 0.5}
    cells = values.values[::every, ::every]
    image = axes.imshow(
        cells, extent=(west, east, south, north), interpolation="nearest", **colours
    )
    if categories:
        shown = np.unique(cells[~np.isnan(cells)]).astype(int)[:20]
        patches = [Patch(color=listed[i]) for i in shown]
        names = [literal(categories[i]) for i in shown]
        axes.legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    else:
        axes.figure.colorbar(
            image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=literal(label or "")
        )
    frame_map(axes, CRS.from_user_input(values.rio.crs), title)
    return image


def frame_map(axes: Any, crs: CRS, title: str | None = None) -> None:
    """Give the axes of a map its true shape, and ticks in kilometres or degrees."""
    if crs.is_geographic:
        axes.set(xlabel="longitude", ylabel="latitude")
        axes.set_aspect(1 / np.cos(np.radians(np.mean(axes.get_ylim()))))
        per_unit = 1.0
    else:
        axes.set(xlabel="x (km)", ylabel="y (km)", aspect=1)
        per_unit = crs.axis_info[0].unit_conversion_factor / 1000
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value * per_unit:.8g}"))
    if title:
        axes.set_title(literal(title))
