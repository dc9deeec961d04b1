"""The movement terms of a model: which to add, and which are each animal's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from geossf.availability.choices import Choices
from geossf.availability.controls import FEWEST_STEPS, STEPS_FOR_OWN_KERNEL
from geossf.availability.distributions import Distribution
from geossf.core.errors import listing
from geossf.models.design.coding import Coder
from geossf.models.design.data import ModelData
from geossf.models.design.design import Design
from geossf.models.design.loadings import loadings, probes
from geossf.models.design.program import evaluate
from geossf.models.design.sharing import KernelContrast, Sharing
from geossf.models.formula.expressions import Tree, names_in, product
from geossf.models.formula.terms import Formula
from geossf.numerics.compiled import Bools, Floats, Ints

Families = Sequence[type[Distribution]]


def with_movement_terms(formula: Formula, families: Families, coder: Coder) -> Formula:
    """The formula with those of the distributions' terms that its main effects do not amount to."""
    for family in families:
        mains = [
            tree
            for term in formula.terms
            if len(term.factors) == 1 and names_in(*term.key) == [family.variable]
            for _, tree in coder.parts(term.factors[0])
        ]
        held = _amounts(mains, family, coder.data) != 0
        for k, term in enumerate(family.terms):
            more = np.column_stack([held, np.arange(len(held)) == k])
            if _rank(more) > _rank(held):
                formula, held = formula.plus([term]), more
    return formula


def share_movement(design: Design, families: Families, varying: Bools, data: ModelData) -> Sharing:
    """Give each animal its own coefficient for the terms that its tentative kernel has absorbed.

    Adjustments to different kernels show no difference between animals. So where the model compares
    animals on such a term, in an interaction or as one of the `varying` columns, their tentative
    parameters enter as an offset.
    """
    choices, animals = data.choices, data.animals
    if len(animals) == 1:
        return Sharing.everything(1, len(design.columns))
    steps = data.census.used[animals]
    pooled = steps < STEPS_FOR_OWN_KERNEL
    if choices.kernels:
        pooled = np.array([choices.kernels[choices.animals[k]].pooled for k in animals])
    block = np.unique(np.where(pooled, -1, np.arange(len(steps))), return_inverse=True)[1]
    free = np.bincount(block, steps) >= FEWEST_STEPS

    own = design.home_columns & ~varying
    offset = np.zeros((len(steps), len(own)))
    contrasts: list[KernelContrast] = []
    for family in families:
        pure, amounts = _kernel_amounts(design, family, data)
        if amounts[:, ~pure | varying].any():
            offset += kernel_offset(design, family, varying, data, animals)
        found = list(_contrasts(design, amounts, pure & ~varying, free[block] & ~pooled))
        tied = (~pure | varying) & ~np.isin(np.arange(len(own)), [k for c in found for k in c[0]])
        own |= pure & amounts.any(axis=0) & ~amounts[amounts[:, tied].any(axis=1)].any(axis=0)
        contrasts += [each for each in found if own[each.columns[0]]]
    for each in contrasts:
        own[each.columns] = True
    if not free.any():  # nobody has enough steps alone, so they adjust their kernels together
        return replace(Sharing.everything(*offset.shape), offset=offset)
    return Sharing(own, block, free, offset, tuple(contrasts))


def kernel_offset(
    design: Design, family: type[Distribution], varying: Bools, data: ModelData, animals: Ints
) -> Floats:
    """The coefficients that turn each animal's tentative kernel into the mean one.

    They are 0 for the terms on which animals are not compared.
    """
    pure, amounts = _kernel_amounts(design, family, data)
    compared = amounts[:, ~pure | varying].any(axis=1)
    columns = pure & amounts[compared].any(axis=0)
    offset = np.zeros((len(animals), len(pure)))
    if columns.any():
        tentative = [_tentative(family, animal, data.choices).natural() for animal in animals]
        natural = np.array([[each[term] for term in family.terms] for each in tentative])
        gaps = (natural.mean(axis=0) - natural) * compared
        offset[:, columns] = gaps @ np.linalg.pinv(amounts[:, columns]).T
    return offset


def families_with_own_terms(formula: Formula, added: Families, data: ModelData) -> Families:
    """The distributions whose terms are each animal's own, given those that an iSSA has `added`."""
    choices = data.choices
    if choices.method != "table":
        return [type(part) for kernel in [*choices.kernels.values()][:1] for part in kernel.parts]
    if not added or len(choices.animals) == 1:
        return []
    if "id_" not in choices.rows and not formula.group and _follow_each_other(choices):
        data.note(
            f"The values of {formula.cluster} follow each other in time, so they are taken as "
            "parts of one animal's track, with one kernel. If they are animals, call the column "
            "id_."
        )
        return []
    return added


def _follow_each_other(choices: Choices) -> bool:
    if "t1_" not in choices.strata:
        return False
    spans = choices.strata.groupby("id_")["t1_"].agg(["min", "max"]).sort_values("min")
    return bool((spans["min"].array[1:] > spans["max"].array[:-1]).all())


def _tentative(family: type[Distribution], animal: int, choices: Choices) -> Distribution:
    """An animal's tentative distribution. Where a table does not say, its controls show it."""
    if choices.kernels:
        parts = choices.kernels[choices.animals[animal]].parts
        return next(part for part in parts if part.variable == family.variable)
    rows = slice(*choices.offsets[np.searchsorted(choices.animal, [animal, animal + 1])])
    values = np.asarray(choices.rows[family.variable][rows], float)[~choices.case[rows]]
    return family.fit(values[np.isfinite(values)])


def _contrasts(
    design: Design, amounts: Floats, bases: Bools, alone: Bools
) -> Iterator[KernelContrast]:
    """Each of the `bases` with its products with animals' properties, such as `sl_:sex`.

    The animals that have coefficients `alone` must tell those columns apart.
    """
    known = {n: c.variable(c.by_animal) for n, c in design.covariates.items() if c.by_animal}
    if not known:
        return
    personal = [design.split(tree)[1] for tree in design.trees]
    for base in np.flatnonzero(bases & amounts.any(axis=0)):
        multiples = amounts[:, base] @ amounts / (amounts[:, base] @ amounts[:, base])
        alike = abs(amounts - np.outer(amounts[:, base], multiples)).max(axis=0) < 1e-9 * abs(
            multiples
        )
        if not (others := [k for k in np.flatnonzero(alike) if personal[k]]):
            continue
        columns = np.array([base, *others])
        values = evaluate([product(personal[k]) for k in columns], known, len(alone))
        properties = values.T * multiples[columns]
        if alone.any() and np.linalg.matrix_rank(properties[alone]) == len(columns):
            yield KernelContrast(columns, properties)


def _kernel_amounts(
    design: Design, family: type[Distribution], data: ModelData
) -> tuple[Bools, Floats]:
    """The columns of the family's variable alone, and how much of each term any column holds."""
    pure = np.array([names_in(tree) == [family.variable] for tree in design.trees], bool)
    moving = [_movement_factor(tree, family.variable, design) for tree in design.trees]
    return pure, _amounts(moving, family, data)


def held_note(sharing: Sharing, animals: list[str]) -> str | None:
    held = [name for name, b in zip(animals, sharing.block, strict=True) if not sharing.free[b]]
    if not held or not sharing.own.any():
        return None
    return (
        f"Too few steps to correct the tentative kernel of {listing(held)}, so it stands as it is."
    )


def _movement_factor(tree: Tree, variable: str, design: Design) -> Tree:
    """The function of `variable` that a column is, apart from properties of the animal; or 0."""
    changing = product(design.split(tree)[0])
    return changing if names_in(changing) == [variable] else ("const", 0.0)


def _amounts(trees: list[Tree], family: type[Distribution], data: ModelData) -> Floats:
    if not family.terms or not names_in(*trees):
        return np.zeros((len(family.terms), len(trees)))
    values = probes(family.variable, *data.span(family.variable))
    return loadings(trees, family.terms, family.variable, values, {})[0]


def _rank(matrix: Bools) -> int:
    return int(np.linalg.matrix_rank(matrix.astype(float))) if matrix.size else 0
