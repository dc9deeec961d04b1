"""From a formula and choices to a likelihood that can be maximised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geossf.availability.choices import Choices
from geossf.availability.distributions import Distribution
from geossf.errors import FitError, InputError, listing
from geossf.landscape.landscape import Landscape
from geossf.models.estimation.likelihood import Likelihood
from geossf.models.estimation.solver import Sharing
from geossf.models.preparation.classes import remove_separated, settle_classes
from geossf.models.preparation.coding import Coder, Parts, level_of, not_finite
from geossf.models.preparation.covariates import full_name, gather
from geossf.models.preparation.data import ModelData
from geossf.models.preparation.sharing import held_note, share_movement, with_movement_terms
from geossf.models.terms.design import Column, Covariate, Design
from geossf.models.terms.expressions import Tree, names_in
from geossf.models.terms.formula import Formula
from geossf.models.terms.program import Variable
from geossf.numerics.centring import count
from geossf.numerics.compiled import Ints


@dataclass(frozen=True)
class Problem:
    formula: Formula
    data: ModelData
    design: Design
    likelihood: Likelihood
    sharing: Sharing
    animals: list[str]
    """Those that have any used row left."""
    signs: Ints
    """For each animal and column, how many available rows are below and above the used ones."""
    random: list[list[int]]
    """The columns with random slopes, in sets that are correlated."""
    learned: dict[Tree, Parts]


def prepare(
    formula: Formula,
    choices: Choices,
    land: Landscape | None,
    families: Sequence[type[Distribution]] = (),
    learned: Mapping[Tree, Parts] | None = None,
) -> Problem:
    """Sample, screen and code. The terms of `families` are added where the formula lacks them."""
    formula = formula.renamed(lambda name: full_name(name, choices, land))
    _refuse_codes_as_numbers(formula, choices, land)
    names = [*formula.variables, *(family.variable for family in families if family.terms)]
    data = ModelData.complete(choices, gather(dict.fromkeys(names), choices, land))
    _require_domains_on_layers(data)
    _require_enough(data, len(formula.terms))
    settle_classes(formula, data)
    coder = Coder(data, learned)
    formula = with_movement_terms(formula, families, coder)
    columns = coder.columns(formula)
    _require_enough(data, len(columns))

    guards = [("mul", level_of(*each), ("const", 0.0)) for each in data.levels.items()]
    while True:
        if not columns:
            raise FitError(f"The formula '{formula.text}' has no term that can be estimated.")
        animals, animal = _animals(data)
        X = data.matrix([column.tree for column in columns])
        likelihood, signs = Likelihood.of(X, data.case, data.weight, choices.offsets, animal)
        if not (hopeless := _screen(columns, signs.sum(axis=0), data)):
            break
        columns = [column for column in columns if column not in hopeless]
        guards += hopeless.values()
        del X, likelihood  # before the next is built

    design = Design(tuple(columns), _covariates(data, animal), tuple(guards))
    if lost := [name for name in choices.animals if name not in animals]:
        data.note(f"No {choices.units[0]} are left of {listing(lost)}.")
    random = _random(formula, design)
    sharing = Sharing.everything(len(animals), len(columns))
    if choices.kernels and choices.method != "table":
        kernels = [choices.kernels[name] for name in animals]
        steps = np.bincount(animal, likelihood.used)
        varying = np.isin(np.arange(len(columns)), [k for each in random for k in each])
        sharing = share_movement(design, kernels, steps, varying, data)
        if note := held_note(sharing, animals):
            data.note(note)
    return Problem(
        formula, data, design, likelihood, sharing, animals, signs, random, coder.learned
    )


def _random(formula: Formula, design: Design) -> list[list[int]]:
    key = {term.name: term.key for term in formula.terms}
    sets = [{term.key for term in terms} for terms in formula.random]
    found = [[k for k, c in enumerate(design.columns) if key[c.term] in each] for each in sets]
    return [columns for columns in found if columns]


def _refuse_codes_as_numbers(formula: Formula, choices: Choices, land: Landscape | None) -> None:
    for tree in formula.trees:
        found = land.resolve(tree[1]) if land is not None and tree[0] == "var" else None
        if land is not None and found and land[found[0]].ambiguous:
            in_formula = f"write factor({tree[1]}), or " * (found[1] in (None, "start", "end"))
            raise InputError(
                f"The layer '{found[0]}' holds a few whole numbers and has no labels, so they may "
                f"be codes of classes. If so, {in_formula}label them with "
                "layers.raster(path, categories={1: 'forest', ...}). If they are amounts, say so "
                "with layers.raster(path, categories=False)."
            )


def _require_domains_on_layers(data: ModelData) -> None:
    choices = data.choices
    if not choices.stand_for_areas or data.keep.all():
        return
    animal, offered = choices.per_row(choices.animal), choices.weight * ~choices.case
    known = np.bincount(animal, offered * data.keep) / np.bincount(animal, offered)
    names = np.array(choices.animals)
    if (known == 0).any():
        raise InputError(
            f"The layers have no values in the domain of {listing(names[known == 0])}, or at its "
            "fixes. Print the landscape to see its extent."
        )
    if (partial := known < 0.9).any():
        shares = listing(
            f"{n} ({k:.0%})" for n, k in zip(names[partial], known[partial], strict=True)
        )
        data.note(f"The layers cover only part of the domain of {shares}. The rest is left out.")


def _require_enough(data: ModelData, coefficients: int) -> None:
    if (used := int(data.case.sum())) <= coefficients:
        lost = "".join(f" Left out {n:,} {why}." for why, n in data.dropped.items())
        raise InputError(
            f"Too few {data.choices.units[0]}: {used} for {coefficients} coefficients.{lost}"
        )


def _animals(data: ModelData) -> tuple[list[str], Ints]:
    """The animals that have rows left, and each stratum's index among them."""
    choices = data.choices
    left = np.flatnonzero(np.bincount(choices.animal, count(data.case, choices.offsets)))
    # Strata with no rows add nothing, so they can count as a neighbour's.
    index = np.searchsorted(left, choices.animal).clip(max=len(left) - 1)
    return [choices.animals[k] for k in left], index


def _screen(columns: list[Column], signs: Ints, data: ModelData) -> dict[Column, Tree]:
    """The columns that have no estimate, each with a guard that is zero where it does no harm."""
    hopeless = {}
    for column, (below, above, broken) in zip(columns, signs, strict=True):
        if broken:
            values = data.matrix([column.tree])[0][data.keep]
            reason = not_finite(values)
            raise InputError(f"In the formula, at '{column.name}': {reason}")
        if below and above:
            continue
        values = data.matrix([column.tree])[0]
        used = values[data.case]
        base = float(used[0]) if np.ptp(used) == 0 else 0.0
        if below or above:
            always = (base == 0) == (np.ptp(used) > 0)
            how = "always at its extreme in what was chosen" if always else "never chosen"
            remove_separated(column.name, values != base, how, data)
        elif column.classes or data.separated:
            data.note(f"{column.name} is left out: no choice was made between it and another.")
        else:
            raise FitError(
                f"{column.name} is constant in each stratum, so it cannot explain a choice. "
                f"Do {listing(names_in(column.tree))} vary where the animals are?"
            )
        hopeless[column] = ("sub", column.tree, ("const", base))
    return hopeless


def _covariates(data: ModelData, animal: Ints) -> dict[str, Covariate]:
    used, strata = data.used()
    firsts = np.searchsorted(animal[strata], np.arange(animal[-1] + 1))
    covariates = {}
    for name, variable in used.items():
        levels = data.levels.get(name, variable.categories)
        values = _in_order_of(levels, variable)
        labelled, varies = variable.categories is not None, data.varies(("var", name))
        typical = 0.0 if labelled else float(levels[0]) if levels else float(values.mean())
        own = len(firsts) > 1 and not varies and (values == values[firsts][animal[strata]]).all()
        by_animal = tuple(values[firsts].tolist()) if own else None
        low, high = float(values.min()), float(values.max())
        covariates[name] = Covariate(typical, low, high, varies, levels, labelled, by_animal)
    return covariates


def _in_order_of(levels: tuple[str, ...] | None, variable: Variable) -> np.ndarray:
    """A labelled variable's values as indices into `levels`."""
    if levels is None or variable.categories is None:
        return variable.values
    position = [levels.index(label) if label in levels else -1 for label in variable.categories]
    return np.array(position, float)[variable.values.astype(int)]
