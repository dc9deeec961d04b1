"""Whether `home_` draws an animal back from afar, or repels it."""

from itertools import product

import numpy as np

from geossf.availability.homes import HOME
from geossf.core.errors import listing
from geossf.models.design.design import Design
from geossf.models.design.program import Variable
from geossf.models.formula.expressions import names_in
from geossf.numerics.compiled import Bools, Floats

_MOST_CASES = 32


def columns_with_home(design: Design) -> list[int]:
    if HOME not in design.extents:  # a stated model means what it says
        return []
    return [k for k, tree in enumerate(design.trees) if HOME in names_in(tree)]


def cases(design: Design) -> list[dict[str, str]]:
    """Each combination of the classes that change the effect of `home_`, such as the seasons."""
    partners = names_in(*(design.trees[k] for k in columns_with_home(design)))
    covariates = {name: design.covariates[name] for name in partners}
    levels = {
        name: each.levels for name, each in covariates.items() if each.levels and not each.varies
    }
    if np.prod([*map(len, levels.values())]) > _MOST_CASES:
        return [{}]
    return [dict(zip(levels, labels, strict=True)) for labels in product(*levels.values())]


def slopes(design: Design, b: Floats, near: float, far: float) -> Floats:
    """For rows of coefficients, the rise for each metre between two distances, in each of `cases`.

    The distances are in multiples of the greatest that was available.
    """
    columns, rises = columns_with_home(design), []
    metres = np.array([near, far]) * design.extents[HOME].high
    for case in cases(design):
        classes = {name: design.covariates[name].encode(name, x) for name, x in case.items()}
        values = design.matrix({HOME: Variable(metres)} | classes, guarded=False)[columns]
        rises.append(np.diff(values)[:, 0] / np.diff(metres))
    return b[..., columns] @ np.transpose(rises)


def turns_away(design: Design, b: Floats) -> Bools:
    """Whether the curve rises far beyond the data, as it may even if it falls within them."""
    return slopes(design, b, 10, 20) > 0


def repels(design: Design, b: Floats) -> Bools:
    """Whether it does, and the farthest place that was available beats the centre too."""
    return turns_away(design, b) & (slopes(design, b, 0.001, 1) > 0)


def repelled_note(design: Design, names: list[str], b: Floats, animals: list[int]) -> str | None:
    """Which of some animals, with a row of `b` each, are repelled by the middle of their fixes."""
    if not columns_with_home(design):
        return None
    whom = []
    for animal, repelled in zip(animals, repels(design, b), strict=True):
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


def _applies(design: Design, case: dict[str, str], animal: int) -> bool:
    """Whether a case agrees with an animal's own properties, such as its sex."""
    for name, label in case.items():
        covariate = design.covariates[name]
        if (own := covariate.by_animal) and own[animal] != covariate.encode(name, label).values[0]:
            return False
    return True
