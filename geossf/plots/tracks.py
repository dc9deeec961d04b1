"""Where animals were, and how often they were located."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geossf.plots.style import literal, panels

_INTERVALS = {
    **{"1 s": 1, "10 s": 10, "1 min": 60, "5 min": 300, "15 min": 900, "1 h": 3600},
    **{"2 h": 7200, "4 h": 14_400, "8 h": 28_800, "1 d": 86_400, "7 d": 604_800},
    **{"30 d": 2_592_000, "1 y": 31_557_600},
}
_MOST_NAMES = 30


def plot_tracks(fixes: pd.DataFrame) -> Figure:
    """A map, a timeline and the intervals, from `id`, `time`, `lon` and `lat` in track order."""
    animals = list(fixes.groupby("id", sort=False))
    figure, axes = panels(2, 2, size=(5.5, 3.0))
    grid = axes[0, 0].get_gridspec()
    axes[1, 0].remove()
    place, timeline, intervals = axes[0, 0], axes[0, 1], axes[1, 1]
    place.set_subplotspec(grid[:, 0])
    intervals.sharex(timeline)
    dots = {"linestyle": "", "markeredgewidth": 0, "rasterized": True}
    size = float(np.clip(150 / np.sqrt(len(fixes)), 1.5, 5))
    for row, (_, track) in enumerate(animals):
        colour = colormaps["tab10"](row % 10)
        place.plot(track["lon"], track["lat"], color=colour, lw=0.4, alpha=0.5, rasterized=True)
        place.plot(track["lon"], track["lat"], "o", color=colour, ms=size, **dots)
        timeline.plot(track["time"], np.full(len(track), row), "s", color=colour, ms=4, **dots)
        gaps = track["time"].diff().dt.total_seconds()
        intervals.plot(track["time"], gaps.where(gaps > 0), "o", color=colour, ms=size, **dots)

    _label_map(place, fixes["lat"].median())
    named = range(0, len(animals), -(-len(animals) // _MOST_NAMES))
    timeline.set_yticks(named, [literal(animals[row][0])[:24] for row in named])
    timeline.tick_params(axis="y", length=0, labelsize=10 if len(named) <= 15 else 6)
    timeline.set(ylim=(len(animals) - 0.5, -0.5), title="Fixes through time")
    _label_intervals(intervals)
    return figure


def _label_map(axes: Any, latitude: float) -> None:
    axes.set_aspect(1 / max(np.cos(np.radians(latitude)), 0.05), adjustable="datalim")
    axes.set(title="Tracks", xlabel="Longitude", ylabel="Latitude")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda lon, _: f"{(lon + 180) % 360 - 180:.8g}°"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda lat, _: f"{lat:.8g}°"))


def _label_intervals(axes: Any) -> None:
    extent = axes.dataLim.intervaly if np.isfinite(axes.dataLim.intervaly).all() else (60, 86_400)
    low, high = extent[0] / 2.5, extent[1] * 2.5
    ticks = {name: seconds for name, seconds in _INTERVALS.items() if low <= seconds <= high}
    if high / low > 3000:  # too close to read
        ticks = {name: seconds for name, seconds in ticks.items() if name not in ("2 h", "8 h")}
    axes.set(ylim=(low, high), yscale="log", title="Time since the last fix")
    axes.set_yticks(list(ticks.values()), list(ticks))
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
