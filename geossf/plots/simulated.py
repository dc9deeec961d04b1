"""Figures of simulated movement."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from geossf.plots.maps import Backdrop, draw_features, draw_map
from geossf.plots.style import (
    ACCENT,
    ALARM,
    MUTED,
    footnote,
    gallery,
    heading,
    literal,
    name_classes,
    panels,
)

_DART = Path([(1, 0), (-0.8, 0.7), (-0.35, 0), (-0.8, -0.7), (1, 0)], closed=True)


def kernel(parts: Any, backdrop: Backdrop) -> Figure:
    """The maps `movement`, `selection` and `step`, over where nearly all steps end."""
    parts = parts.isel(_holding(parts["step"] + parts["movement"], 0.995))
    titles = {"movement": "Movement", "selection": "Selection", "step": "Next step"}
    figure, [axes] = _maps(parts["step"], 3, 4.4)
    for each, (name, title) in zip(axes, titles.items(), strict=True):
        if name == "selection":
            _shares(each, parts[name] / parts[name].max(), title, "relative to the best cell", 1)
        else:
            _shares(each, 100 * parts[name], title, "% of steps")
    for each in axes if "start" in parts.attrs else ():
        # An arrowhead along the heading, or a dot if there is none.
        dart = MarkerStyle(_DART, transform=Affine2D().rotate(np.nan_to_num(parts.heading)))
        marker = {"marker": dart, "ms": 12} if np.isfinite(parts.heading) else {"marker": "o"}
        each.plot(*parts.start, color=ALARM, mec="white", ls="", label="start", zorder=3, **marker)
    return _finished(figure, backdrop)


def use(shares: Any, corridors: Any, isopleths: Any, title: str, backdrop: Backdrop) -> Figure:
    """Use for each km² with the outlines of `isopleths`, and corridors."""
    window = _holding(shares, 0.9999)
    figure, [[left, right]] = _maps(shares.isel(window), 2, 6.2)
    _shares(
        left,
        _per_km2(shares).isel(window),
        title,
        "% of fixes per km²",
        coordinates=backdrop.coordinates,
    )
    limits = {"xlim": left.get_xlim(), "ylim": left.get_ylim()}
    for row, colour in zip(isopleths.itertuples(), ("#7f2704", "#fd8d3c"), strict=True):
        rings = getattr(row.geometry.boundary, "geoms", [row.geometry.boundary])
        xy = np.vstack([[*ring.coords, (np.nan, np.nan)] for ring in rings])
        left.plot(*xy.T, color=colour, linewidth=0.8, label=f"{row.level:.0%} of use")
    left.set(**limits)
    _shares(
        right,
        100 * corridors.isel(window),
        "Corridors",
        "% of steps that enter the cell",
        coordinates=backdrop.coordinates,
    )
    return _finished(figure, backdrop)


def change(difference: Any, se: Any, backdrop: Backdrop) -> Figure:
    """A change in use for each km², and the same in standard errors."""
    window = _holding(se, 0.9999)
    difference, se = difference.isel(window), se.isel(window)
    figure, [[left, right]] = _maps(se, 2, 6.2)
    shown = _per_km2(difference).where(se > 0)
    norm = CenteredNorm(0, float(abs(shown.fillna(0)).quantile(0.999)) or 1)
    style: dict[str, Any] = {"cmap": "BrBG", "coordinates": backdrop.coordinates}
    draw_map(left, shown, title="Change in use", label="% of fixes per km²", norm=norm, **style)
    title, ratio = "Against Monte Carlo error", difference / se.where(se > 0)
    draw_map(right, ratio, title=title, label="standard errors", norm=CenteredNorm(0, 6), **style)
    return _finished(figure, backdrop)


def _finished(figure: Figure, backdrop: Backdrop) -> Figure:
    for axes in figure.axes:
        draw_features(axes, backdrop)
    for axes in figure.axes[1:]:
        axes.set(ylabel="", yticklabels=[])
    figure.get_layout_engine().set(w_pad=0.12)  # type: ignore[union-attr, call-arg]
    lines, names = figure.axes[0].get_legend_handles_labels()
    if lines:
        figure.set_figwidth(figure.get_figwidth() + 1.2)
        figure.legend(lines, names, loc="outside right center", frameon=False)
    if backdrop.title:
        figure.suptitle(literal(backdrop.title, 55), x=0.01, ha="left", fontweight="bold")
    return footnote(figure, backdrop.footnote)


def envelopes(curves: pd.DataFrame, p_values: pd.Series) -> Figure:
    """For each `check`, `observed` against `at`, over a band from `lower` to `upper`."""
    checks = list(curves.groupby("check", sort=False))
    figure, grid = gallery(len(checks), 3, (3.3, 2.8))
    for axes, (name, curve) in zip(grid, checks, strict=True):
        x, failed = curve["at"].to_list(), p_values[name] <= 0.05
        colour = ALARM if failed else ACCENT
        if labelled := isinstance(x[0], str):
            name_classes(axes, x)
            x = list(range(len(x)))
            axes.bar(
                x, curve["upper"] - curve["lower"], 0.5, curve["lower"], color=MUTED, alpha=0.3
            )
            axes.use_sticky_edges = False
        else:
            axes.fill_between(x, curve["lower"], curve["upper"], color=MUTED, alpha=0.3, lw=0)
        axes.plot(x, curve["simulated"], "_" if labelled else "-", color=MUTED, label="simulated")
        axes.plot(x, curve["observed"], "o" if labelled else ".-", color=colour, label="observed")
        axes.set(xlabel=curve["x_label"].iloc[0], ylabel=literal(curve["y_label"].iloc[0], 26))
        heading(axes, f"{name}: p = {p_values[name]:.2g}")
        if name == "displacement":
            axes.set_xscale("log")
    keys = grid[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside upper right", ncols=2, frameon=False)
    return figure


def _maps(like: Any, count: int, width: float) -> tuple[Figure, Any]:
    shape = np.clip(like.shape[0] / like.shape[1], 0.4, 1.5)
    side = min(width - 1.9, 4.6 / shape)
    return panels(1, count, size=(side + 1.9, 1.3 + side * shape))


def _shares(
    axes: Any, values: Any, title: str, label: str, power: float = 0.5, **style: Any
) -> None:
    values = values.where(values > 0)
    norm = PowerNorm(power, 0, float(values.quantile(0.999)))
    draw_map(axes, values, title=title, label=label, cmap="YlGnBu", norm=norm, **style)


def _per_km2(shares: Any) -> Any:
    return shares * 100e6 / abs(np.prod(shares.rio.resolution()))


def _holding(mass: Any, share: float) -> dict[str, slice]:
    """The rows and columns that hold nearly all of a map's total, and a margin."""
    window = {}
    for name, other in ("xy", "yx"):
        below = mass.sum(other).cumsum().values
        low, high = np.searchsorted(below, below[-1] * np.array([1 - share, 1 + share]) / 2)
        window[name] = slice(max(low - 2, 0), high + 3)
    return window
