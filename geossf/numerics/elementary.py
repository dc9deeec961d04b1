"""exp, log, sine and cosine without calls or branches, so that loops over them use SIMD.

numba calls the C library once for each value, which takes several times as long. These agree
with it to about 1e-15 over the ranges that they state.
"""

import math

import numpy as np

from geossf.numerics.compiled import inlined

_LN2 = math.log(2)
_LARGEST_EXPONENT = 300.0  # leaves room to multiply the result by squares, and to sum it
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, from the highest power down.
_EXP = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH = tuple(1 / k for k in range(21, 0, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(21, 0, -2))
_COS = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(20, -1, -2))


@inlined
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    value = 0.0
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@inlined
def exp(x: float) -> float:
    """e to the power of a finite `x`, which is first clipped to ±300."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    doublings = np.floor(x * (1 / _LN2) + 0.5)
    power_of_two = np.int64((np.int64(np.int32(doublings)) + 1023) << 52).view(np.float64)
    return _polynomial(x - doublings * _LN2, _EXP) * power_of_two


@inlined
def log(x: float) -> float:
    """The natural logarithm; NaN unless `x` is positive and finite."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _SQRT_HALF_BITS) >> 52
    near_one = np.int64(bits - (doublings << 52)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    value = 2 * ratio * _polynomial(ratio * ratio, _ATANH) + np.int32(doublings) * _LN2
    return value if (x > 1e-300) & (x < np.inf) else np.nan


@inlined
def sincos(x: float) -> tuple[float, float]:
    """The sine and the cosine. The error grows with `x`, as that of `x` itself does."""
    half_turns = np.floor(x * (1 / np.pi) + 0.5)
    x -= half_turns * np.pi
    sign = 1 - 2 * (half_turns - 2 * np.floor(half_turns * 0.5))
    return sign * x * _polynomial(x * x, _SIN), sign * _polynomial(x * x, _COS)
