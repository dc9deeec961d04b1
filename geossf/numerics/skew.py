"""The likelihood's third derivatives, which the gradient of a Laplace approximation needs."""

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Floats, Ints, vectorised
from geossf.numerics.likelihood import TILE, expect, project, scratch_for, tile_end


@vectorised
def accumulate_skew(
    first: int,
    last: int,
    X: Floats,
    weight: Floats,
    offsets: Ints,
    used: Floats,
    parts: Ints,
    beta: Floats,
    directions: Floats,
    skew: Floats,
) -> None:
    """Add to `skew[k]` the gradient of `sum(d' I d)` over the rows `d` of `directions[k]`.

    `I` is the information of part `k`. The other arguments are as in `likelihood.accumulate`.
    """
    expected = scratch_for(offsets, parts[first], parts[last])
    projected, means = np.empty(len(expected)), np.empty((len(X), TILE))
    for part in range(first, last):
        low = parts[part]
        while low < parts[part + 1]:
            high = tile_end(offsets, low, parts[part + 1])
            expect(X, weight, offsets, used, low, high, beta[part], expected, means)
            start, size = uint64(offsets[low]), uint64(offsets[high] - offsets[low])
            squares = np.zeros(size)
            for k in range(directions.shape[1]):
                direction = directions[part, k]
                project(X, start, size, direction, projected)
                for s in range(low, high):
                    mean = 0.0
                    for term in range(len(X)):
                        mean += direction[term] * means[term, s - low]
                    for i in range(uint64(offsets[s]) - start, uint64(offsets[s + 1]) - start):
                        squares[i] += expected[i] * (projected[i] - mean) ** 2
            for s in range(low, high):
                total = 0.0
                for i in range(uint64(offsets[s]) - start, uint64(offsets[s + 1]) - start):
                    total += squares[i]
                for term in range(len(X)):
                    skew[part, term] -= total * means[term, s - low]
            for term in range(len(X)):
                total = 0.0
                for i in range(size):
                    total += squares[i] * X[term, start + i]
                skew[part, term] += total
            low = high
