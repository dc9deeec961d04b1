"""Building the tree of boxes that `edges` searches."""

import numpy as np

from geossf.numerics.compiled import Floats

_LEAF = 8


def build_tree(edges: Floats) -> tuple[Floats, Floats]:
    """The boxes, and the edges sorted into their leaves."""
    levels = (max(len(edges) - 1, 0) // _LEAF).bit_length()
    size = -(-len(edges) // 2**levels) * 2**levels
    middles = np.resize(edges[:, :2] + edges[:, 2:4], (size, 2)).T.copy()
    order = np.arange(size)
    for level in range(levels):  # halve each node across its longer side
        nodes = order.reshape(2**level, -1)
        x, y = middles[0][nodes], middles[1][nodes]
        keys = np.where((np.ptp(x, axis=1) > np.ptp(y, axis=1))[:, None], x, y)
        order = np.take_along_axis(nodes, keys.argpartition(nodes.shape[1] // 2), axis=1).ravel()
    # Leaves are filled up with edges of NaN, in boxes that hold nothing.
    low, high = np.full((size, 2), np.inf), np.full((size, 2), -np.inf)
    low[: len(edges)] = np.minimum(edges[:, :2], edges[:, 2:4])
    high[: len(edges)] = np.maximum(edges[:, :2], edges[:, 2:4])
    low[: len(edges), 0] = edges[:, 4]
    low, high, boxes = low[order], high[order], np.zeros((2 ** (levels + 1), 4))
    for level in range(levels, -1, -1):
        low, high = low.reshape(2**level, -1, 2).min(1), high.reshape(2**level, -1, 2).max(1)
        boxes[2**level : 2 ** (level + 1)] = np.hstack([low, high])
    return boxes, np.vstack([edges, np.full((size - len(edges), 6), np.nan)])[order]
