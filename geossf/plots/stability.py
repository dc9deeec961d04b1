"""Coefficients against the number of controls or points, or against the domain."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geossf.plots.held_out import ALARM
from geossf.plots.style import ACCENT, MUTED, literal, panels

_AXES = {"controls": "Controls a step", "points": "Available points an animal", "domain": ""}


def coefficient_paths(table: pd.DataFrame, varied: str, own: Any, flips: list[str]) -> Figure:
    """A panel for each `term`, with its `estimate lower upper` for each value of `varied`."""
    terms, levels = table["term"].unique(), table[varied].unique()
    rows = -(-len(terms) // 3)
    figure, grid = panels(rows, -(-len(terms) // rows), size=(3.3, 2.8))
    for axes in grid.flat[len(terms) :]:
        axes.remove()
    domains = varied == "domain"
    x = np.arange(len(levels)) if domains else np.log(levels.astype(float))
    labels = [literal(textwrap.fill(each, 18)) if domains else f"{each:,}" for each in levels]
    for axes, term in zip(grid.flat, terms, strict=False):
        each = table[table["term"] == term]
        colour = ALARM if term in flips else ACCENT
        axes.vlines(x, each["lower"], each["upper"], color=colour, linewidth=1.5)
        axes.plot(x, each["estimate"], "o" if domains else "o-", color=colour, mfc="white")
        axes.plot(x[levels == own], each["estimate"][each[varied] == own], "o", color=colour)
        if domains or axes.get_ylim()[0] < 0 < axes.get_ylim()[1]:
            axes.axhline(0, color=MUTED, linewidth=0.8)
        slant = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 20 else {}
        axes.set_xticks(x, labels, **slant)
        axes.margins(x=0.12)
        axes.set_xlabel(_AXES[varied])
        title = literal(term) + (": sign flips" if term in flips else "")
        axes.set_title(title, loc="left", fontsize="medium")
    figure.supylabel("Coefficient, 95% interval", fontsize="medium")
    return figure
