"""Choosing fixes at a regular interval."""

import numpy as np

from geossf.numerics.compiled import Bools, Ints, compiled


@compiled
def regular_bursts(times: Ints, first: Bools, every: int, tolerance: int) -> Ints:
    """The burst of each fix, counted from 1, or 0 for a fix that is passed over.

    `times` rise within each track, and `first` marks where a track starts. From each kept fix
    the next is the one closest to `every` later, the earlier if two are as close. With none in
    `tolerance`, a new burst is sought from the very next fix. A fix that joins no other is a
    burst by itself, unless it is too close to a kept one.
    """
    size = len(times)
    bursts = np.zeros(size, np.int64)
    count, kept, alone, here = 0, -1, False, 0
    while here < size:
        if first[here]:
            kept = -1
        target = times[here] + every
        best, miss = -1, tolerance + 1
        for later in range(here + 1, size):
            if first[later] or times[later] - target >= miss:
                break
            if abs(times[later] - target) < miss:
                best, miss = later, abs(times[later] - target)
        crowded = kept >= 0 and times[here] - times[kept] < every - tolerance
        if not bursts[here] and (best >= 0 or not crowded):
            if crowded and alone:
                bursts[kept] = 0  # a lone fix gives way to a burst
            else:
                count += 1
            bursts[here], kept, alone = count, here, True
        if best >= 0:
            bursts[best], kept, alone = count, best, False
        here = max(best, here + 1)
    return bursts
