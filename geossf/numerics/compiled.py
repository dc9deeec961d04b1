"""How loops are compiled. They release the GIL, so that `core.threads` can run them at once.

A loop takes what it calls by `from geossf.numerics.NAME import ...`, which the cache follows.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from geossf.core.collector import collector_paused
from geossf.numerics.cache import cache_for

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a loop with strict floating-point rules, unless numba's `options` relax them."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    loop = numba.njit(**options)(function)
    loop._cache = cache_for(function)
    loop.compile = collector_paused()(loop.compile)  # its searches would add a tenth
    return loop


def vectorised(function: Callable[..., Any]) -> Any:
    """Compile a loop whose sums may be reordered, which lets them use SIMD. NaN still works."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})


def pasted(function: Callable[..., Any]) -> Any:
    """Compile a function only as part of its caller, or all that it calls is compiled twice."""
    return compiled(function, inline="always")


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into each loop that calls it."""
    return compiled(function, fastmath={"contract"}, forceinline=True)
