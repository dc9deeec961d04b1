"""Finding the fixes that no animal could have reached in time."""

import numpy as np

from geossf.numerics.compiled import Bools, Floats, compiled

LONGEST_DETOUR = 1000


@compiled
def plausible_chain(seconds: Floats, places: Floats, max_speed: float) -> Bools:
    """The most fixes of one track that can be kept with no move faster than `max_speed`.

    Of equally many, those with the shortest path are kept. Unlike a filter that trusts the last
    fix it kept, this is not misled by a bad first fix, or by several bad fixes in a row. To keep
    the work linear, a jump that would cost more than `LONGEST_DETOUR` fixes is left as it is.
    """
    size = len(seconds)
    count = np.ones(size, np.int64)  # of the best chain that ends at each fix
    length = np.zeros(size)
    before = np.full(size, -1)
    leader = np.zeros(size, np.int64)  # where the best chain so far ends
    for here in range(1, size):
        top = leader[here - 1]
        if count[top] > LONGEST_DETOUR:
            count[here] = count[top] + 1 - LONGEST_DETOUR
            length[here], before[here] = length[top], top
        for last in range(here - 1, max(here - LONGEST_DETOUR - 2, -1), -1):
            if count[leader[last]] + 1 < count[here]:
                break
            squares = 0.0
            for axis in range(places.shape[1]):
                squares += (places[here, axis] - places[last, axis]) ** 2
            move = np.sqrt(squares)
            if move > max_speed * (seconds[here] - seconds[last]):
                continue
            if (count[last] + 1, -length[last] - move) > (count[here], -length[here]):
                count[here], length[here], before[here] = count[last] + 1, length[last] + move, last
        leader[here] = here if (count[here], -length[here]) > (count[top], -length[top]) else top
    kept = np.zeros(size, np.bool_)
    here = leader[-1]
    while here >= 0:
        kept[here] = True
        here = before[here]
    return kept
