"""Drawing a map."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from pyproj import CRS, Geod, Transformer

from geossf.plots.style import ALARM, heading, literal

MOST_PIXELS = 2_000  # along a side; no screen or page shows more
_OUTLINES = ("#1a1a1a", "#c51b7d", "#6a3d9a", "#e08214", "#2166ac")
_MARKED = {"new": "solid", "removed": "dotted", "excluded": "dashed", "domain": "dashdot"}


class Backdrop(NamedTuple):
    """What a map shows and says besides its own cells."""

    features: Mapping[str, Any]
    """GeoSeries in the map's CRS."""
    title: str = ""
    footnote: str = ""
    coordinates: bool = True
    marked: Mapping[tuple[str, str], Any] = {}
    """Shapes to draw boldly, by what they are (new, removed, excluded or domain) and by layer."""

    def anonymous(self) -> "Backdrop":
        """Without coordinates, and without points, which may be dens or nests."""
        features, marked = _without_points(self.features), _without_points(self.marked)
        return self._replace(features=features, marked=marked, coordinates=False)


def _without_points(layers: Mapping[Any, Any]) -> dict[Any, Any]:
    return {k: v for k, v in layers.items() if shapely.get_dimensions(v.array).min()}


def draw_map(
    axes: Any,
    values: Any,
    *,
    title: str | None = None,
    label: str | None = None,
    categories: Sequence[str] | None = None,
    cmap: Any = "viridis",
    norm: Any = None,
    coordinates: bool = True,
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
        names = [literal(categories[i], 20, 1) for i in shown]
        size = "medium" if len(names) <= 10 else "x-small"
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        axes.legend(patches, names, **place, frameon=False, fontsize=size)
    else:
        below, above = (cells < image.norm.vmin).any(), (cells > image.norm.vmax).any()
        extend = ("neither", "min", "max", "both")[below + 2 * above]
        tall = max(0.4 * (east - west) / (north - south), 1)  # beside a map that is a thin strip
        bar = axes.inset_axes((1.04, (1 - tall) / 2, 0.04, tall))
        axes.figure.colorbar(image, cax=bar, label=literal(label or "", 45), extend=extend)
    frame_map(axes, CRS.from_user_input(values.rio.crs), title, coordinates)
    return image


def frame_map(axes: Any, crs: CRS, title: str | None = None, coordinates: bool = True) -> None:
    """Give a map its true shape, a scale bar, and axes in kilometres.

    They count from the map's own corner if its CRS is not true to scale, or without `coordinates`.
    """
    limits = axes.get_xlim(), axes.get_ylim()
    metres = _metres_per_unit(crs, *limits)
    unit = crs.axis_info[0].unit_conversion_factor
    own = coordinates and crs.is_projected and np.allclose(metres, unit, rtol=0.02)
    sides = np.ptp(limits, axis=1) * metres
    names = ("Easting (km)", "Northing (km)") if own else ("km east", "km north")
    for k, axis in enumerate((axes.xaxis, axes.yaxis)):
        ticks = _Kilometres(0, unit) if own else _Kilometres(limits[k][0], metres[k])
        share = sides[k] / sides.max()
        ticks.set_params(nbins=int(np.ceil(5 * share)), min_n_ticks=1 + (share > 0.3))
        axis.set(major_locator=ticks, major_formatter=FuncFormatter(ticks.label))
        axis.set_label_text(names[k])
    axes.set_aspect(1 if own else metres[1] / metres[0])
    axes.get_figure().set_layout_engine("compressed")  # which allows for a fixed shape
    scale_bar(axes, metres[0])
    if title:
        tallest = axes.get_figure().get_figheight() / axes.get_gridspec().nrows - 1
        heading(axes, title, widest=tallest * sides[0] / sides[1] + 1)


def draw_features(axes: Any, backdrop: Backdrop) -> None:
    """Draw a backdrop's shapes as points, lines and outlines."""
    for k, (name, features) in enumerate(backdrop.features.items()):
        _draw_shapes(axes, features, name, _OUTLINES[k % len(_OUTLINES)])
    for (what, name), features in backdrop.marked.items():
        colour = ALARM if name else "0.3"
        _draw_shapes(axes, features, f"{what} {name}", colour, _MARKED[what])


def _draw_shapes(axes: Any, features: Any, name: str, colour: str, bold: Any = None) -> None:
    """`bold` is the style of line for shapes that are to stand out."""
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    shapes = shapely.get_parts(np.asarray(features.array))
    shapes = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
    shapes = shapely.get_parts(shapely.clip_by_rect(shapes, west, south, east, north))
    style: dict[str, Any] = {"color": colour, "label": literal(name, 20, 1)}
    lines = shapes[shapely.get_dimensions(shapes) == 1]
    if len(lines):
        xy, owner = shapely.get_coordinates(lines, return_index=True)
        paths = np.split(xy, np.flatnonzero(np.diff(owner)) + 1)
        width = (0.9 if len(paths) < 200 else 0.35) * (1.8 if bold else 1)
        style |= {"linewidth": width, "linestyle": bold or "solid"}
        axes.add_collection(LineCollection(paths, **style), autolim=False)
    elif len(shapes):
        x, y = shapely.get_coordinates(shapes).T
        style["markersize"] = (4 if len(x) < 200 else 1.6) * (1.8 if bold else 1)
        style |= {"marker": "X" if bold == "dotted" else "^", "markeredgewidth": 0}
        axes.plot(x, y, linestyle="", scalex=False, scaley=False, **style)


class _Kilometres(MaxNLocator):
    """Ticks at round kilometres from an origin."""

    def __init__(self, origin: float, metres_per_unit: float) -> None:
        super().__init__(steps=[1, 2, 5, 10])
        self.origin, self.per_unit = origin, metres_per_unit / 1000

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = ((each - self.origin) * self.per_unit for each in (vmin, vmax))
        return np.asarray(super().tick_values(low, high)) / self.per_unit + self.origin

    def label(self, value: float, _: Any = None) -> str:
        return f"{round((value - self.origin) * self.per_unit, 5) + 0:.8g}"


def _metres_per_unit(crs: CRS, x: tuple[float, float], y: tuple[float, float]) -> np.ndarray:
    """The length on the ground of a unit of x, and of y, at the middle of a map."""
    steps = np.array([x[1] - x[0], y[1] - y[0]]) / 1000
    xs, ys = np.mean(x) + np.array([0, steps[0], 0]), np.mean(y) + np.array([0, 0, steps[1]])
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(xs, ys)
    return Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2] / abs(steps)


def scale_bar(axes: Any, metres_per_unit: float) -> None:
    """A bar of a round length, given the metres on the ground in a unit of x."""
    most = np.ptp(axes.get_xlim()) * metres_per_unit / 4
    power = 10 ** np.floor(np.log10(most))
    metres = max(digit * power for digit in (1, 2, 5) if digit * power <= most)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    size = {"size": metres / metres_per_unit, "size_vertical": np.ptp(axes.get_ylim()) / 200}
    bar = AnchoredSizeBar(
        axes.transData, label=label, loc="lower right", pad=0.3, borderpad=0.4, **size
    )
    bar.patch.set(linewidth=0, alpha=0.8)
    axes.add_artist(bar)
