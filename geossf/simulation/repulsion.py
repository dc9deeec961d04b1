"""What becomes of `home_` where it would repel.

Attraction goes on beyond the data, to bring back a track that strays. But a curve that rises out
there would fling the track across the map. From the greatest distance that was available, such a
curve goes on straight if it still falls there, and is otherwise held level.

A stated place, such as a release site, may truly repel. The middle of the animal's own fixes
cannot, so if that repels within the data too, it is left out.
"""

import numpy as np

from geossf.availability.homes import HOME
from geossf.models.design import homing
from geossf.models.design.design import Design
from geossf.models.formula.expressions import Tree, product, substituted
from geossf.numerics.compiled import Floats

_DISTANCE: Tree = ("var", HOME)


def levelling_trees(design: Design, trees: list[Tree]) -> list[Tree]:
    """For each case: what holds the trees with `home_` level beyond the data, what then takes them
    out within the data, and the metres beyond."""
    if not (columns := homing.columns_with_home(design)):
        return []
    within: Tree = ("min", _DISTANCE, ("const", design.extents[HOME].high))
    typical: Tree = ("const", design.covariates[HOME].typical)

    def gaps(new: Tree, old: Tree) -> list[Tree]:
        at = ([substituted(trees[k], {_DISTANCE: x}) for k in columns] for x in (new, old))
        return [("sub", *pair) for pair in zip(*at, strict=True)]

    own = [*gaps(within, _DISTANCE), *gaps(typical, within), ("sub", _DISTANCE, within)]
    in_case = [[("is", *pair) for pair in case.items()] for case in homing.cases(design)]
    return [product([tree, *factors]) for factors in in_case for tree in own]


def levelled(design: Design, b: Floats, from_track: bool, given: homing.Given) -> Floats:
    """Rows of coefficients, followed by those of `levelling_trees`, which are mostly zero."""
    if not (columns := homing.columns_with_home(design)):
        return b
    held = homing.turns_away(design, b, given)[..., None]
    left_out = homing.repels(design, b, given)[..., None] & from_track
    at_the_edge = homing.slopes(design, b, 0.9, 1, given).mean(axis=-1, keepdims=True)
    onward = at_the_edge.clip(max=0) * (held & ~left_out)
    own = b[..., None, columns]
    more = np.concatenate([held * own, left_out * own, onward], axis=-1)
    return np.concatenate([b, more.reshape(*b.shape[:-1], -1)], axis=-1)
