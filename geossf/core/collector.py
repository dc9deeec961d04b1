"""Pausing the garbage collector, whose searches are wasted while lasting objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause it, and leave it as it was."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # count them as old, or each younger search would pass them
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
