"""What becomes of `home_` for an animal that it repels.

Attraction goes on beyond the data, to bring back a track that strays. But an animal or a state with
no home gets a slope of either sign, and a square that repels would fling it across the map. A
stated place, such as a release site, may truly repel, so that is held level beyond the greatest
distance that was available. The middle of the animal's own fixes cannot, so that is left out.
"""

import numpy as np

from geossf.availability.homes import HOME
from geossf.models.design.design import Design
from geossf.models.design.homing import cases, columns_with_home, repels
from geossf.models.formula.expressions import Tree, product, substituted
from geossf.numerics.compiled import Floats


def levelling_trees(design: Design, trees: list[Tree], from_track: bool) -> list[Tree]:
    """For each case, and each of the design's trees that has `home_`, what holds it level."""
    if not (columns := columns_with_home(design)):
        return []
    level: Tree = ("min", ("var", HOME), ("const", design.extents[HOME].high))
    if from_track:
        level = ("const", design.covariates[HOME].typical)
    gaps = [("sub", substituted(trees[k], {("var", HOME): level}), trees[k]) for k in columns]
    in_case = [[("is", *pair) for pair in case.items()] for case in cases(design)]
    return [product([gap, *factors]) for factors in in_case for gap in gaps]


def levelled(design: Design, b: Floats) -> Floats:
    """Rows of coefficients, followed by those of `levelling_trees`: zero unless they repel."""
    if not (columns := columns_with_home(design)):
        return b
    in_force = repels(design, b)[..., None] * b[..., None, columns]
    return np.concatenate([b, in_force.reshape(*b.shape[:-1], -1)], axis=-1)
