"""The one likelihood: each stratum adds `sum(y eta) - n log sum(w exp(eta))`, with `eta = X b`.

`X` has a row for each term, and is centred on each stratum's used rows, so `sum(y eta)` is zero.
Strata are runs of its columns: stratum `s` is `offsets[s]:offsets[s + 1]`. Row indices are
unsigned because numba then skips its test for negative ones, which would rule out SIMD.
"""

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Floats, Ints, compiled, inlined, vectorised
from geossf.numerics.elementary import exp

TILE = 512  # rows that are worked on together, so that they stay in the fastest cache


@vectorised
def accumulate(
    first: int,
    last: int,
    X: Floats,
    weight: Floats,
    offsets: Ints,
    used: Floats,
    parts: Ints,
    beta: Floats,
    loglik: Floats,
    score: Floats,
    information: Floats,
    sparse: bool | None = None,
) -> None:
    """Add up the log-likelihood, score and information of parts `first` to `last`.

    Part `k` is strata `parts[k]:parts[k + 1]`, has the coefficients `beta[k]`, and adds to entry
    `k` of the outputs. `sparse=True` is faster for many terms that are mostly zero, as classes are,
    and is compiled only if it is asked for.
    """
    expected = scratch_for(offsets, parts[first], parts[last])
    means = np.empty((len(X), TILE))
    for part in range(first, last):
        low = parts[part]
        while low < parts[part + 1]:
            high = tile_end(offsets, low, parts[part + 1])
            loglik[part] += expect(X, weight, offsets, used, low, high, beta[part], expected, means)
            start, stop = offsets[low], offsets[high]
            for row in range(start, stop, TILE):
                size, shift = min(TILE, stop - row), row - start
                if sparse is None:
                    _add_products(X, row, size, expected, shift, 1.0, information[part])
                else:
                    _add_sparse_products(X, row, size, expected, shift, information[part])
            _add_products(means, np.int64(0), high - low, used, low, -1.0, information[part])
            for term in range(len(X)):
                total = 0.0  # summed in place, its order would depend on where the arrays lie
                for s in range(high - low):
                    total += used[low + s] * means[term, s]
                score[part, term] -= total
            low = high
        for j in range(len(X)):
            for k in range(j):
                information[part, k, j] = information[part, j, k]


@vectorised
def scratch_for(offsets: Ints, low: int, high: int) -> Floats:
    """Room for a value per row of any tile among strata `low` to `high`."""
    size = TILE
    for s in range(low, high):
        size = max(size, offsets[s + 1] - offsets[s])
    return np.empty(size)


@vectorised
def tile_end(offsets: Ints, low: int, limit: int) -> int:
    """Where the tile of whole strata that starts at stratum `low` ends."""
    high = low + 1
    while high < min(limit, low + TILE) and offsets[high + 1] - offsets[low] <= TILE:
        high += 1
    return high


@vectorised
def expect(
    X: Floats,
    weight: Floats,
    offsets: Ints,
    used: Floats,
    low: int,
    high: int,
    beta: Floats,
    expected: Floats,
    means: Floats,
) -> float:
    """The log-likelihood of strata `low` to `high`.

    Fills `expected` with each row's expected uses, and `means` with each stratum's expected terms.
    """
    start, size = uint64(offsets[low]), uint64(offsets[high] - offsets[low])
    project(X, start, size, beta, expected)
    for i in range(size):
        expected[i] = weight[start + i] * exp(expected[i])

    loglik = 0.0
    for s in range(low, high):
        begin, end = uint64(offsets[s]) - start, uint64(offsets[s + 1]) - start
        total = 0.0
        for i in range(begin, end):
            total += expected[i]
        share = 1 / total if used[s] > 0 else 0.0
        for term in range(0, len(X), 3):
            a, b, c = _three(term, len(X))
            of_a = of_b = of_c = 0.0
            for i in range(begin, end):
                of_a += expected[i] * X[a, start + i]
                of_b += expected[i] * X[b, start + i]
                of_c += expected[i] * X[c, start + i]
            means[a, s - low], means[b, s - low] = of_a * share, of_b * share
            means[c, s - low] = of_c * share
        share *= used[s]
        for i in range(begin, end):
            expected[i] *= share
        if used[s] > 0:
            loglik -= used[s] * np.log(total)
    return loglik


@vectorised
def project(X: Floats, start: uint64, size: uint64, beta: Floats, out: Floats) -> None:
    """`beta @ X[:, start:start + size]`, into `out`."""
    for i in range(size):
        out[i] = 0.0
    for term in range(0, len(X), 3):
        a, b, c = _three(term, len(X))
        of_a, of_b, of_c = beta[a], beta[b] * (b > a), beta[c] * (c > b)
        for i in range(size):
            out[i] += of_a * X[a, start + i] + of_b * X[b, start + i] + of_c * X[c, start + i]


@vectorised
def _add_products(
    X: Floats,
    start: int,
    size: int,
    weight: Floats,
    shift: int,
    sign: float,
    total: Floats,
) -> None:
    """Add `sign * sum(weight x x')` over `size` columns of `X` to the lower triangle of `total`."""
    at, count, weight_at = uint64(start), uint64(size), uint64(shift)
    for j in range(0, len(X), 3):
        a, b, c = _three(j, len(X))
        for k in range(0, j + 1, 3):
            d, e, f = _three(k, len(X))
            ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
            for i in range(at, at + count):
                w = weight[weight_at + i - at]
                xa, xb, xc = w * X[a, i], w * X[b, i], w * X[c, i]
                xd, xe, xf = X[d, i], X[e, i], X[f, i]
                ad, ae, af = ad + xa * xd, ae + xa * xe, af + xa * xf
                bd, be, bf = bd + xb * xd, be + xb * xe, bf + xb * xf
                cd, ce, cf = cd + xc * xd, ce + xc * xe, cf + xc * xf
            block = ad, ae, af, bd, be, bf, cd, ce, cf
            for row in range(c - a + 1):
                for column in range(f - d + 1):
                    total[j + row, k + column] += sign * block[3 * row + column]


@compiled
def _add_sparse_products(
    X: Floats, start: int, size: int, weight: Floats, shift: int, total: Floats
) -> None:
    """The same as `_add_products`, from the pairs of terms that are not zero in a column."""
    terms, count = np.empty((size, len(X)), np.int16), np.zeros(size, np.int64)
    for term in range(len(X)):
        for i in range(uint64(size)):
            if X[term, uint64(start) + i] != 0:
                terms[i, count[i]] = term
                count[i] += 1
    for i in range(size):
        for a in range(count[i]):
            weighted = weight[shift + i] * X[terms[i, a], start + i]
            for b in range(a + 1):
                total[terms[i, a], terms[i, b]] += weighted * X[terms[i, b], start + i]


@inlined
def _three(first: int, terms: int) -> tuple[int, int, int]:
    """Terms go three at a time, so that a value is loaded once for several sums.

    Past the end, the last term is repeated.
    """
    return first, min(first + 1, terms - 1), min(first + 2, terms - 1)
