"""Coefficients, and the selection that they imply."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm, LogNorm, Normalize
from matplotlib.figure import Figure

from geossf.plots.maps import draw_map
from geossf.plots.style import ACCENT, MUTED, literal, panels


def coefficients(table: pd.DataFrame) -> Figure:
    """A dot and a bar for each row of `term estimate lower upper`."""
    figure, [[axes]] = panels(size=(6.5, 1.1 + 0.36 * len(table)))
    rows = np.arange(len(table))
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.hlines(rows, table["lower"], table["upper"], color=ACCENT, linewidth=2)
    axes.plot(table["estimate"], rows, "o", color=ACCENT)
    axes.set_yticks(rows, [literal(term) for term in table["term"]])
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel="Coefficient, with its 95% interval")
    return figure


def forest(individuals: pd.DataFrame, population: pd.DataFrame) -> Figure:
    """A panel for each `term` of `population`, with a bar for each `id_` of `individuals`."""
    animals = list(individuals["id_"].unique())
    across = min(len(population), 4)
    height = min(1.2 + 0.22 * (len(animals) + 1), 9)
    figure, grid = panels(-(-len(population) // across), across, size=(2.7, height))
    for axes in grid.flat[len(population) :]:
        axes.remove()
    below = len(animals) + max(0.5, len(animals) / 25)
    for axes, whole in zip(grid.flat, population.itertuples(), strict=False):
        each = individuals[individuals["term"] == whole.term].set_index("id_").reindex(animals)
        rows = np.arange(len(animals))
        axes.axvspan(whole.lower, whole.upper, color=ACCENT, alpha=0.12, linewidth=0)
        axes.hlines(rows, each["lower"], each["upper"], color=MUTED, linewidth=1.2)
        axes.plot(each["estimate"], rows, "o", color="0.25", markersize=3.5)
        axes.hlines(below, whole.lower, whole.upper, color=ACCENT, linewidth=2.5)
        axes.plot(whole.estimate, below, "D", color=ACCENT)
        if axes.get_xlim()[0] < 0 < axes.get_xlim()[1]:
            axes.axvline(0, color=MUTED, linewidth=0.8)
        named = rows if len(animals) <= 40 else rows[:0]
        axes.set_yticks([*named, below], [*(literal(animals[k]) for k in named), "population"])
        axes.tick_params(labelleft=axes in grid[:, 0])
        axes.locator_params(axis="x", nbins=3)
        axes.set_ylim(below + below - len(animals) + 0.3, -0.8)
        axes.set_title(literal(whole.term), loc="left", fontsize="medium")
    return figure


def ranking(table: pd.DataFrame, criterion: str) -> Figure:
    """A bar of length `delta` for each `model`."""
    figure, [[axes]] = panels(size=(7.5, 1.1 + 0.45 * len(table)))
    rows = np.arange(len(table))
    axes.bar_label(axes.barh(rows, table["delta"], 0.55, color=ACCENT), fmt="%.1f", padding=3)
    axes.set_yticks(rows, [literal(textwrap.fill(name, 45)) for name in table["model"]])
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=f"{criterion} above that of the best model")
    axes.margins(x=0.1)
    return figure


def response(table: pd.DataFrame, name: str, reference: str) -> Figure:
    """`log_rss`, from `lower` to `upper`, against the numbers or classes in `x`."""
    figure, [[axes]] = panels(size=(5.5, 3.8))
    axes.axhline(0, color=MUTED, linewidth=0.8)
    if table["x"].dtype.kind == "f":
        axes.fill_between(table["x"], table["lower"], table["upper"], color=ACCENT, alpha=0.2, lw=0)
        axes.plot(table["x"], table["log_rss"], color=ACCENT)
    else:
        places = np.arange(len(table))
        axes.vlines(places, table["lower"], table["upper"], color=ACCENT, linewidth=2)
        axes.plot(places, table["log_rss"], "o", color=ACCENT)
        tilt = {"rotation": 45, "ha": "right"} if len(table) > 5 else {}
        axes.set_xticks(places, [literal(label) for label in table["x"]], **tilt)
        axes.set_xlim(-0.5, len(table) - 0.5)
    axes.set(xlabel=literal(name), ylabel="log-RSS, with its 95% interval")
    axes.set_title(literal(f"Selection relative to {reference}"), loc="left", fontsize="medium")
    return figure


def selection(values: Any) -> Figure:
    """A map of relative selection, of probability or of classes, according to its name."""
    shape = np.clip(values.shape[0] / values.shape[1], 0.4, 1.5)
    figure, [[axes]] = panels(size=(7.0, 0.9 + 5.2 * shape))
    axes.set_facecolor("0.8")
    if values.name == "probability":
        draw_map(axes, values, label="Probability of use", norm=Normalize(0, 1))
    elif values.name == "class":
        top = int(values.max())
        steps = BoundaryNorm(np.arange(top + 1) + 0.5, 256)
        label = "Class of equal area (1 = least selected)"
        bar = draw_map(axes, values, label=label, norm=steps).colorbar
        bar.set_ticks(np.unique(np.linspace(1, top, 10).round()), labels=None)
        bar.minorticks_off()
    else:
        # Equal ratios above and below 1 are coloured equally strongly.
        known = values.values[np.isfinite(values.values) & (values.values > 0)]
        reach = max(np.quantile(np.abs(np.log(known)), 0.9), 0.05) if known.size else 1.0
        scale = LogNorm(np.exp(-reach), np.exp(reach))
        label = "Relative selection"
        bar = draw_map(axes, values, label=label, cmap="BrBG", norm=scale).colorbar
        ticks = [float(f"{tick:.2g}") for tick in np.exp(np.linspace(-0.9, 0.9, 5) * reach)]
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        bar.minorticks_off()
    return figure
