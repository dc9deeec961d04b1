"""Choosing between two positions at one time."""

import numpy as np

from geossf.tracks.fixes import Fixes


def one_at_a_time(fixes: Fixes) -> Fixes:
    """Leave out fixes that share their animal and time with another."""
    clash = fixes.same_time | np.roll(fixes.same_time, -1)
    return fixes.without(clash, "fixes that share their time with another position")
