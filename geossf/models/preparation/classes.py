"""Which classes a model can estimate, and which of them is the reference."""

import numpy as np
import pandas as pd

from geossf.errors import FitError, InputError, listing, unknown
from geossf.models.preparation.data import ModelData
from geossf.models.terms.expressions import Tree, class_label, nodes
from geossf.models.terms.formula import Formula
from geossf.numerics.centring import contests
from geossf.numerics.compiled import Ints

MOST_CLASSES = 500


class MissedClass(FitError):
    """A class has fixes in it and no available point, which a finer grid may mend."""


def settle_classes(formula: Formula, data: ModelData) -> None:
    """Fill in `data.levels`, after removing the rows of classes that are separated."""
    factors: dict[str, Tree] = {}
    for tree in sorted(formula.trees, reverse=True):  # so that factor(x, ...) overrides a bare x
        labelled = tree[0] == "var" and tree[1] in data.variables and data.variables[tree[1]][1]
        if tree[0] == "factor" or labelled:
            factors[tree[1]] = tree
    for node in (node for tree in formula.trees for node in nodes(tree)):
        if node[0] == "is" and node[2] not in (labels := _coded(node[1], data)[1]):
            raise unknown(f"class of {node[1]} called", node[2], labels)

    coded = {name: _coded(name, data) for name in factors}
    contested = [name for name in factors if data.varies(("var", name))]
    # Removing one class can leave another without a rival, so repeat until nothing changes.
    while any(_remove_separated(name, *coded[name], data) for name in contested):
        pass
    for name, tree in factors.items():
        data.levels[name] = _levels(tree, *coded[name], data, name in contested)


def _coded(name: str, data: ModelData) -> tuple[Ints, tuple[str, ...]]:
    """Each row's index into the variable's labels. Rows that are not kept have any index."""
    if name not in data.variables:
        raise InputError(f"{name} holds the share of each class, so use it as it is.")
    values, labels, per_stratum = data.variables[name]
    if labels is None:
        codes, found = pd.factorize(values, sort=True)
        labels = tuple(class_label(value) for value in found[: MOST_CLASSES + 1])
    else:
        codes = np.fmax(values, 0)
    if len(labels) > MOST_CLASSES:
        raise InputError(f"{name} has more than {MOST_CLASSES} classes. Is it a number?")
    codes = codes.clip(0).astype(np.int16)
    return data.choices.per_row(codes) if per_stratum else codes, labels


def _remove_separated(name: str, codes: Ints, labels: tuple[str, ...], data: ModelData) -> bool:
    """Remove the classes that always lose or, if there are none, those that always win."""
    won, lost = contests(codes, len(labels), data.case, data.weight, data.choices.offsets)
    for k in np.flatnonzero(won & ~lost):
        _require_offered(f"{name}[{labels[k]}]", codes == k, data)
    losers = lost & ~won
    how = "available but never chosen" if losers.any() else "chosen whenever it was available"
    separated = np.flatnonzero(losers if losers.any() else won & ~lost)
    for k in separated:
        remove_separated(f"{name}[{labels[k]}]", codes == k, how, data)
    return bool(len(separated))


def remove_separated(term: str, rows: np.ndarray, how: str, data: ModelData) -> None:
    """Leave out the rows that would send a coefficient to infinity, unless they are the study."""
    _require_offered(term, rows, data)
    before = data.case.sum()
    data.remove(rows, f"in {term}, which is separated")
    if data.case.sum() < before / 2:
        raise FitError(
            f"{term} separates the used {data.choices.units[0]} from the "
            f"{data.choices.units[1]}, so its coefficient is infinite. Remove it from the formula."
        )
    data.separated.append(term)
    data.note(
        f"{term} is separated: it was {how}, so it has no finite coefficient. Its rows are left "
        "out, and the other terms are estimated without them."
    )


def _require_offered(term: str, rows: np.ndarray, data: ModelData) -> None:
    """Fixes are never left out for want of available points."""
    cases = data.choices.case[rows & data.keep]
    if data.choices.units[0] == "fixes" and cases.size and cases.all():
        raise MissedClass(
            f"{term} holds fixes but no available point, so its coefficient would be infinite. "
            "Use more points, or merge the class with another."
        )


def _levels(
    tree: Tree, codes: Ints, labels: tuple[str, ...], data: ModelData, contested: bool
) -> tuple[str, ...]:
    name = tree[1]
    first, complete = (tree[2][1:], tree[3]) if tree[0] == "factor" else ((), False)
    for label in first:
        if label not in labels:
            raise unknown(f"class of {name} called", label, labels)
    uses = np.bincount(codes[data.case], minlength=len(labels))
    # A class that is still offered has been used, now that the separated ones are gone.
    present = [label for label, count in zip(labels, uses, strict=True) if count]
    if complete and (rest := [label for label in present if label not in first]):
        raise InputError(f"The levels of {name} must list all its classes. Add: {listing(rest)}.")
    ordered = [*first, *(label for label in labels if label not in first)]

    fit_reference = uses > 0
    if contested:
        offsets = data.choices.offsets
        fit_reference = contests(codes, len(labels), data.case, data.weight, offsets)[0]
    if not fit_reference[labels.index(ordered[0])]:
        reference = labels[np.argmax(uses * (1 + fit_reference * uses.max()))]
        data.note(
            f"The reference class of {name} is '{reference}', the most used, because "
            f"'{ordered[0]}' cannot be compared with the others."
        )
        ordered.insert(0, reference)
    return tuple(label for label in dict.fromkeys(ordered) if label in present)
