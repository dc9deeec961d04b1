"""Whether `home_` draws an animal back from afar, or repels it."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from geossf.availability.homes import HOME
from geossf.core.errors import listing
from geossf.models.design.design import Covariate, Design
from geossf.models.design.program import Variable
from geossf.models.formula.expressions import names_in
from geossf.numerics.compiled import Bools, Floats

Given = Mapping[str, Variable]
_MOST_CASES, _PROBES = 32, 13


def columns_with_home(design: Design) -> list[int]:
    if HOME not in design.extents:  # a stated model means what it says
        return []
    return [k for k, tree in enumerate(design.trees) if HOME in names_in(tree)]


def cases(design: Design) -> list[dict[str, str]]:
    """Each combination of the classes that change the effect of `home_`, such as the seasons."""
    levels = {name: each.levels for name, each in _partners(design).items() if each.levels}
    if np.prod([*map(len, levels.values())]) > _MOST_CASES:
        return [{}]
    return [dict(zip(levels, labels, strict=True)) for labels in product(*levels.values())]


def slopes(design: Design, b: Floats, near: float, far: float, given: Given) -> Floats:
    """For rows of coefficients, the rise for each metre between two distances.

    The distances are in multiples of the greatest that was available. The last two axes are the
    `cases`, and the range of any numbers that change the effect and are not `given`.
    """
    columns, rises = columns_with_home(design), []
    metres = np.array([near, far]) * design.extents[HOME].high
    variables = {HOME: Variable(np.tile(metres, _PROBES))}
    for name, covariate in _partners(design).items():
        if not covariate.levels:
            span = np.linspace(covariate.low, covariate.high, _PROBES).repeat(2)
            variables[name] = given.get(name, Variable(span))
    for case in cases(design):
        classes = {name: design.covariates[name].encode(name, x) for name, x in case.items()}
        values = design.matrix(variables | classes, guarded=False)[columns]
        rises.append((values[:, 1::2] - values[:, ::2]) / np.diff(metres))
    return np.einsum("...k,ckp->...cp", b[..., columns], np.array(rises))


def turns_away(design: Design, b: Floats, given: Given) -> Bools:
    """In each case, whether the curve ever rises far beyond the data."""
    return np.any(slopes(design, b, 10, 20, given) > 0, axis=-1)


def repels(design: Design, b: Floats, given: Given) -> Bools:
    """In each case, whether the curve always rises, both over the data and far beyond them."""
    over, beyond = slopes(design, b, 0.001, 1, given), slopes(design, b, 10, 20, given)
    return np.all((over > 0) & (beyond > 0), axis=-1)


def repelled_note(
    design: Design, names: list[str], b: Floats, animals: list[int], given: Given
) -> str | None:
    """Which of some animals, with a row of `b` each, are repelled by the middle of their fixes."""
    if not columns_with_home(design):
        return None
    whom = []
    for animal, repelled in zip(animals, repels(design, b, given), strict=True):
        own = [k for k, case in enumerate(cases(design)) if _applies(design, case, animal)]
        when = [" and ".join(cases(design)[k].values()) for k in own if repelled[k]]
        if when:
            whom.append(names[animal] + f" ({', '.join(when)})" * (len(when) < len(own)))
    if not whom:
        return None
    return (
        f"home_ does not draw {listing(whom, 12)} back to the centre, as when an animal has no "
        "home or migrates within a season. A simulation then leaves home_ out."
    )


def _partners(design: Design) -> dict[str, Covariate]:
    """The covariates that change the effect of `home_`, and that a step cannot choose."""
    names = names_in(*(design.trees[k] for k in columns_with_home(design)))
    return {name: design.covariates[name] for name in names if not design.covariates[name].varies}


def _applies(design: Design, case: dict[str, str], animal: int) -> bool:
    """Whether a case agrees with an animal's own properties, such as its sex."""
    for name, label in case.items():
        covariate = design.covariates[name]
        if (own := covariate.by_animal) and own[animal] != covariate.encode(name, label).values[0]:
            return False
    return True
