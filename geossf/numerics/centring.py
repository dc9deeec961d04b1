"""Loops over strata that prepare a design matrix for the likelihood, and look for trouble in it."""

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Bools, Floats, Ints, compiled, vectorised


@vectorised
def centre(
    first: int,
    last: int,
    X: Floats,
    case: Bools,
    weight: Floats,
    offsets: Ints,
    parts: Ints,
    signs: Ints,
) -> None:
    """Subtract from each term its mean over the stratum's used rows, in place.

    Rows that are neither used nor available become zero. `signs[part, term]` counts the available
    rows below the used mean, those above it, and the rows whose value is not finite.
    """
    for part in range(first, last):
        for s in range(parts[part], parts[part + 1]):
            begin, end = uint64(offsets[s]), uint64(offsets[s + 1])
            anchor, used = begin, 0
            for i in range(begin, end):
                used += case[i]
            while used and not case[anchor]:
                anchor += uint64(1)
            for term in range(len(X)):
                mean = X[term, anchor]
                if used > 1:  # about one of its own values, so that a constant centres to exactly 0
                    total = 0.0
                    for i in range(begin, end):
                        total += X[term, i] - mean if case[i] else 0.0
                    mean += total / used
                for i in range(begin, end):
                    X[term, i] -= mean
        begin, end = uint64(offsets[parts[part]]), uint64(offsets[parts[part + 1]])
        for term in range(len(X)):
            below = above = broken = 0
            for i in range(begin, end):
                available = weight[i] > 0
                value = X[term, i] if available | case[i] else 0.0
                X[term, i] = value
                below += available & (value < 0)
                above += available & (value > 0)
                broken += not abs(value) < np.inf
            signs[part, term, 0], signs[part, term, 1], signs[part, term, 2] = below, above, broken


@compiled
def count(marked: Bools, offsets: Ints) -> Ints:
    """The number of marked rows in each stratum."""
    counts = np.zeros(len(offsets) - 1, np.int64)
    for s in range(len(counts)):
        total = 0
        for i in range(uint64(offsets[s]), uint64(offsets[s + 1])):
            total += marked[i]
        counts[s] = total
    return counts


@compiled
def varies(values: Floats, keep: Bools, offsets: Ints) -> bool:
    """Whether the kept values differ within any stratum."""
    for s in range(len(offsets) - 1):
        seen = -1
        for i in range(offsets[s], offsets[s + 1]):
            if keep[i]:
                if seen >= 0 and values[i] != values[seen]:
                    return True
                seen = i
    return False


@compiled
def contests(
    codes: Ints, classes: int, case: Bools, weight: Floats, offsets: Ints
) -> tuple[Bools, Bools]:
    """For each class, whether it was ever chosen over another, and another ever over it."""
    won, lost = np.zeros(classes, np.bool_), np.zeros(classes, np.bool_)
    chosen, offered = np.zeros(classes, np.bool_), np.zeros(classes, np.bool_)
    for s in range(len(offsets) - 1):
        chosen[:], offered[:] = False, False
        for i in range(offsets[s], offsets[s + 1]):
            if case[i]:
                chosen[codes[i]] = True
            if weight[i] > 0:
                offered[codes[i]] = True
        n_chosen, n_offered = chosen.sum(), offered.sum()
        for k in range(classes):
            won[k] |= chosen[k] and n_offered > offered[k]
            lost[k] |= offered[k] and n_chosen > chosen[k]
    return won, lost


@vectorised
def mean_and_sd(values: Floats) -> tuple[float, float]:
    """In double precision, whatever that of the values, and without a temporary copy."""
    mean = squares = 0.0
    for i in range(len(values)):
        mean += values[i]
    mean /= len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    return mean, np.sqrt(squares / (len(values) - 1))
