"""A map of selection, with the features behind it and the cells that lie beyond the data."""

from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from geossf.plots.maps import MOST_PIXELS, Backdrop, draw_features, draw_map
from geossf.plots.style import footnote, panels

_NO_DATA = "0.8"


def selection(
    values: Any, backdrop: Backdrop, fixes: Any = None, reach: float | None = None
) -> Figure:
    """A map of relative selection, of probability or of classes, according to its name.

    `fixes` is a GeoSeries in the map's CRS. Maps that are given one `log_reach` share a scale.
    """
    shape = np.clip(values.shape[0] / values.shape[1], 0.4, 1.4)
    side = min(5.2, 5.6 / shape)
    height = 1.2 + side * shape + 0.4 * bool(backdrop.title)
    figure, [[axes]] = panels(size=(side + 1.8, height))
    axes.set_facecolor(_NO_DATA)
    style, ticks = _colours(values, reach or log_reach(values))
    bar = draw_map(
        axes, values, title=backdrop.title, coordinates=backdrop.coordinates, **style
    ).colorbar
    bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
    bar.minorticks_off()
    draw_features(axes, backdrop)
    if fixes is not None:
        size = np.clip(150 / np.sqrt(len(fixes)), 0.7, 3)  # or thousands would hide the map
        dots = {
            "color": "black",
            "markersize": size,
            "markeredgewidth": 0,
            "label": "fixes",
            "rasterized": True,
        }
        axes.plot(fixes.x, fixes.y, ".", scalex=False, scaley=False, **dots)
    keys = axes.get_legend_handles_labels()[0]
    if "outside" in values.coords and values["outside"].any():
        keys.append(_hatch(axes, values))
    if values.isnull().any():
        keys.append(Patch(color=_NO_DATA, label="no data or no estimate"))
    if keys:
        figure.set_figheight(figure.get_figheight() + 0.2 * (len(keys) // 3))
        place: dict[str, Any] = {"loc": "outside upper center", "ncols": min(len(keys), 3)}
        figure.legend(handles=keys, **place, frameon=False, fontsize="small")
    return footnote(figure, backdrop.footnote)


def log_reach(values: Any) -> float:
    """How far from 1, on the log scale, nine in ten of the cells within the data lie."""
    every = max(values.shape) // 500 + 1
    values = values[::every, ::every]
    known = np.isfinite(values.values) & (values.values > 0)
    if "outside" in values.coords and (inside := known & ~values["outside"].values).any():
        known = inside
    reach = np.quantile(np.abs(np.log(values.values[known])), 0.9) if known.any() else 1.0
    return float(np.clip(reach, 0.05, np.log(100)))


def _colours(values: Any, reach: float) -> tuple[dict[str, Any], Any]:
    """How to colour a map, and the ticks of its colour bar."""
    if values.name == "probability":
        return {"label": "Probability of use", "norm": Normalize(0, 1)}, np.linspace(0, 1, 6)
    if values.name == "class":
        top = int(values.max())
        steps = BoundaryNorm(np.arange(top + 1) + 0.5, 256)
        style = {"label": "Class of equal area (1 = least selected)", "norm": steps}
        return style, np.unique(np.linspace(1, top, 10).round())
    # Equal ratios above and below 1 are coloured equally strongly.
    scale = LogNorm(np.exp(-reach), np.exp(reach))
    ticks = [float(f"{tick:.2g}") for tick in np.exp(np.linspace(-0.9, 0.9, 5) * reach)]
    return {"label": "Relative selection", "cmap": "BrBG", "norm": scale}, ticks


def _hatch(axes: Any, values: Any) -> Patch:
    """Stripe the cells that are `outside`, and return the key to that."""
    every = -(-max(values.shape) // MOST_PIXELS)
    outside = values["outside"].values[::every, ::every]
    # The stripes are an image, since outlining thousands of scattered cells is slow.
    side = np.linspace(0, 1, 700, endpoint=False)
    rows, columns = ((side * size).astype(int) for size in outside.shape)
    stripes = np.add.outer(np.arange(700), np.arange(700)) % 8 < 2
    veil = np.where(stripes[..., None], [60, 60, 60, 200], [255, 255, 255, 90]).astype(np.uint8)
    veil[~outside[np.ix_(rows, columns)]] = 0
    aspect = axes.get_aspect()
    axes.imshow(veil, extent=(*axes.get_xlim(), *axes.get_ylim()), aspect=aspect)
    return Patch(facecolor="white", edgecolor="0.25", hatch="////", label="beyond the data")
