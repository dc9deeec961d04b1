"""How loops are compiled and spread over the cores.

Loops release the GIL and run on a thread pool. That compiles several times faster than numba's
own `parallel=True`, and is safe to call from users' threads and forked processes.
"""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_worker = threading.local()


class _Announcer(event.Listener):
    """Says, once, why a first run is slow. numba tells it nothing of loops from its cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            logging.getLogger(__name__).warning("Compiling for this machine. It is done only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a loop with strict floating-point rules."""
    return numba.njit(**_OPTIONS)(function)


def vectorised(function: Callable[..., Any]) -> Any:
    """Compile a loop whose sums may be reordered, which lets them use SIMD. NaN still works."""
    return numba.njit(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into each loop that calls it."""
    return numba.njit(fastmath={"contract"}, forceinline=True, **_OPTIONS)(function)


def in_threads(loop: Callable[..., None], size: int, *args: Any, grain: int = 20_000) -> None:
    """Run `loop(start, stop, *args)` over `range(size)`, in parts of at least `grain` items.

    Each item must write only its own outputs, so that the result is the same for any number of
    threads. The environment variable `NUMBA_NUM_THREADS` sets that number.
    """
    parts = min(THREADS, size // grain)
    if parts < 2 or getattr(_worker, "busy", False):
        loop(0, size, *args)
        return
    first, *rest = pairwise(size * part // parts for part in range(parts + 1))
    futures = [_pool(os.getpid()).submit(loop, *span, *args) for span in rest]
    loop(*first, *args)
    for future in futures:
        future.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    # A worker that waited on its own pool could deadlock, so nested calls run in place.
    return ThreadPoolExecutor(THREADS, "geossf", lambda: setattr(_worker, "busy", True))
