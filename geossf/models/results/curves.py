"""What a fit says of its smooths and its estimated scales."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from geossf.core.blocks import Block, Table
from geossf.core.text import interval, number, p_text
from geossf.models.design.design import Smooth
from geossf.models.design.program import Variable, evaluate
from geossf.models.estimators.estimates import Scale
from geossf.models.formula.expressions import factors_of, substituted
from geossf.models.results.model import Model
from geossf.models.solvers.intervals import half_width
from geossf.numerics.compiled import Floats

_POINTS, _SHAPE_POINTS = 201, 49
_SIGNIFICANT = 0.05


def smooths(fit: Model) -> pd.DataFrame:
    table = pd.DataFrame(fit.estimates.smooths, columns=["term", "edf", "p"])
    table.loc[[fit.untestable[own].any() for own in fit.design.smooths.values()], "p"] = np.nan
    return table


def scales(fit: Model) -> pd.DataFrame:
    columns = ["term", "scale", "lower", "upper"]
    return pd.DataFrame([each[: len(columns)] for each in fit.estimates.scales], columns=columns)


def curve(fit: Model, smooth: Smooth) -> pd.DataFrame:
    """`x estimate lower upper`: a smooth over its knots, for one unit of what it is `by`.

    A curve that has no level of its own is given relative to its mean over the data.
    """
    x = np.linspace(*smooth.span, _POINTS)
    weights = _weights(fit, smooth, x)
    if not has_level(fit, smooth):
        weights -= _weights(fit, smooth, _inner_knots(fit, smooth)).mean(axis=1, keepdims=True)
    estimate, reach = fit.estimates.params @ weights, half_width(*fit.estimates.errors(weights))
    return pd.DataFrame(
        {"x": x, "estimate": estimate, "lower": estimate - reach, "upper": estimate + reach}
    )


def table_of_effects(fit: Model, like: Model) -> pd.DataFrame:
    """`fit.table()` with one row for a smooth: its rise from where `like` has it lowest to highest.

    Two fits of one model can be compared by it, whereas their wiggles mean little one by one.
    """
    table = fit.table()
    if not fit.estimates.tested or not fit.design.smooths:
        return table
    ours, rows = {smooth.name: smooth for smooth in fit.design.smooths}, []
    for smooth in (smooth for smooth in like.design.smooths if smooth.name in ours):
        x = _inner_knots(like, smooth)
        height = like.estimates.params @ _weights(like, smooth, x)
        rise = np.diff(_weights(fit, ours[smooth.name], x[[height.argmin(), height.argmax()]]))
        (estimate,), ((se,), (dof,)) = fit.estimates.params @ rise, fit.estimates.errors(rise)
        reach, variance = half_width(se, dof), rise.T @ fit.estimates.tested.model_covariance @ rise
        ends = estimate - reach, estimate + reach
        rows.append(
            [
                f"{smooth.name}, lowest to highest",
                estimate,
                se,
                *ends,
                np.nan,
                variance.item() ** 0.5,
            ]
        )
    smooths = pd.DataFrame(rows, columns=table.columns)
    return pd.concat([table[~fit.design.smooth_columns], smooths], ignore_index=True)


def _inner_knots(fit: Model, smooth: Smooth) -> Floats:
    """They lie at quantiles of the data, or evenly round a cycle."""
    wiggle = factors_of(fit.design.trees[fit.design.smooths[smooth][-1]])[0]
    knots = np.array(wiggle[2][1:])
    return knots[:-1] if smooth.cyclic else knots[1:-1] if len(knots) > 3 else knots


def has_level(fit: Model, smooth: Smooth) -> bool:
    """Whether a smooth stands in for the main effect of what it is `by`."""
    return any(fit.design.trees[k] == smooth.by for k in fit.design.smooths[smooth])


def _weights(fit: Model, smooth: Smooth, x: Floats) -> Floats:
    """For each `x`, the sum of coefficients that is the curve there."""
    own = fit.design.smooths[smooth]
    trees = (fit.design.trees[k] for k in own)
    shapes = [("const", 1.0) if tree == smooth.by else factors_of(tree)[0] for tree in trees]
    shapes = [substituted(shape, {smooth.x: ("var", "x")}) for shape in shapes]
    weights = np.zeros((len(fit.design.columns), len(x)))
    weights[own] = evaluate(shapes, {"x": Variable(x)}, len(x))
    return weights


def shape(fit: Model, smooth: Smooth, p: float) -> str:
    """A curve in words. They name only the rises and falls that are clear of its band."""
    if not p < _SIGNIFICANT:
        return "no clear effect" if p >= _SIGNIFICANT else "untested"
    x = np.linspace(*smooth.span, _SHAPE_POINTS)
    weights = _weights(fit, smooth, x)
    height = fit.estimates.params @ weights
    pairs = (weights[:, :, None] - weights[:, None]).reshape(len(weights), -1)
    above = fit.estimates.params @ pairs > half_width(*fit.estimates.errors(pairs))
    above = above.reshape(len(x), len(x))
    rises, falls = np.tril(above).any(), np.triu(above).any()
    top, bottom = int(height.argmax()), int(height.argmin())
    peak = above[top, :top].any() and above[top, top:].any()
    trough = above[:bottom, bottom].any() and above[bottom:, bottom].any()
    highest, lowest = number(x[top], 3), number(x[bottom], 3)
    if not rises and not falls:
        level = f"about {number(np.median(height), 2)}, with " * has_level(fit, smooth)
        return f"{level}no clear rise or fall"
    if smooth.cyclic or (rises and falls and peak == trough):
        return f"highest near {highest}, lowest near {lowest}"
    if peak or trough:
        return f"peaks near {highest}" if peak else f"lowest near {lowest}"
    way = "rises" if rises else "falls"
    by_the_middle = (height[len(x) // 2] - height[bottom if rises else top]) / np.ptp(height)
    if abs(by_the_middle) > 0.8:
        return f"{way}, then levels off"
    return f"level, then {way}" if abs(by_the_middle) < 0.2 else way


def smooth_blocks(fit: Model) -> Iterator[Block]:
    if not fit.estimates.smooths:
        return
    rows = [
        [term, f"{edf:.1f}", p_text(p), shape(fit, smooth, p)]
        for smooth, (term, edf, p) in zip(fit.design.smooths, smooths(fit).values, strict=True)
    ]
    yield Table(["Smooth", "edf", "p", "shape"], rows, left=(0, 3))
    yield (
        "edf is a curve's effective degrees of freedom: 1 is a straight line. p tests the whole "
        "curve, beyond what the other terms hold."
    )


def scale_blocks(fit: Model) -> Iterator[Block]:
    if not fit.estimates.scales:
        return
    rows = [[each.term, number(each.scale, 3), limits(each)] for each in fit.estimates.scales]
    yield Table(["Scale of effect", "estimate", "95% interval"], rows, left=(0, 2))
    yield (
        "A scale is a focal mean's radius in metres, or the distance at which a decay has fallen "
        "to 37%. All intervals, and these terms' p-values, allow for the search."
    )


def limits(scale: Scale) -> str:
    """The interval, or what little is known where it reaches an end of the search."""
    if np.isfinite([scale.lower, scale.upper]).all():
        return interval(scale.lower, scale.upper)
    if np.isfinite(scale.lower):
        return f"not identified: above {number(scale.lower, 3)}"
    if np.isfinite(scale.upper):
        return f"not identified: below {number(scale.upper, 3)}"
    return "not identified"
