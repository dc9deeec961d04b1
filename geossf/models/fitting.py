"""The path that every model takes, from choices to a `Fit`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geossf.availability.choices import Choices
from geossf.availability.homes import FROM_TRACK, HOME
from geossf.availability.rests import rests_note
from geossf.core.dropped import quietly
from geossf.core.names import decode, source_layer
from geossf.landscape.landscape import Landscape
from geossf.models.design.coding import Parts
from geossf.models.design.design import Design
from geossf.models.design.positions import with_full_names
from geossf.models.design.problem import Families, Problem, prepare
from geossf.models.design.scales import Search, at_scales, searches_of, with_layers
from geossf.models.estimators import scales
from geossf.models.estimators.routes import estimator_for, require_built
from geossf.models.formula.curves import SEARCHES
from geossf.models.formula.expressions import Tree
from geossf.models.formula.terms import Formula
from geossf.models.results.extrapolation import knowing_humps
from geossf.models.results.fit import Fit
from geossf.models.results.model import source_of
from geossf.models.results.prediction import repelled
from geossf.models.results.study import Inputs, Study
from geossf.models.solvers.ladder import ScaleProfile


def fit_choices(
    kind: str,
    formula: Formula,
    choices: Choices,
    land: Landscape | None,
    cov: str | None,
    families: Families = (),
    learned: Mapping[Tree, Parts] | None = None,
    client: Any = None,
) -> Fit:
    estimator = estimator_for(kind, formula)
    require_built(formula, estimator)
    prepared = partial(
        prepare,
        land=land,
        families=families,
        learned=learned,
        client=client,
        whole=estimator.one_shard,
    )
    written, estimate = formula, estimator.estimate
    if formula.has(*SEARCHES):
        formula, problem, searches, profiles = _at_best_scales(formula, choices, land, prepared)
        choices = problem.data.choices
        estimate = partial(scales.estimate, estimator, searches=searches, found=profiles)
    else:
        problem = prepared(formula, choices)
    from_track = HOME in formula.variables and choices.homes and choices.homes.from_track
    for note in [*formula.notes, FROM_TRACK] if from_track else formula.notes:
        problem.data.note(note)
    design, estimates = estimate(problem, cov)
    if formula.states == 1 and (rests := rests_note(choices)):
        problem.data.notes.append(rests)
    fit = Fit(
        kind=kind,
        formula=formula.text,
        design=knowing_humps(design, estimates),
        estimates=estimates,
        study=Study.of(problem, design=design),
        kernels={name: choices.kernels[name] for name in problem.animals if choices.kernels},
        dropped=problem.data.dropped,
        notes=problem.data.notes,
        landscape=layers_read(design, land),
        exclude=choices.exclude,
        homes=choices.homes if HOME in design.covariates else None,
        source=Inputs(
            written=written,
            formula=formula,
            choices=choices,
            landscape=land,
            families=families,
            cov=cov,
            used=np.concatenate(problem.matrices.shards.ask(getattr, "used")) > 0,
            learned=problem.learned,
        ),
    )
    if no_home := repelled(fit):
        problem.data.note(no_home)
    return fit


def _at_best_scales(
    formula: Formula, choices: Choices, land: Landscape | None, prepared: Callable[..., Problem]
) -> tuple[Formula, Problem, list[Search], list[ScaleProfile]]:
    """The formula with its scales stated, its problem, and how those scales were found."""
    formula = with_full_names(formula, choices, land)
    searches = searches_of(formula, land)
    rungs = [name for search in searches for name in search.variables(search.rungs)]
    choices = with_layers(choices, rungs, land)
    with quietly():
        middle = at_scales(formula, searches, [search.middle for search in searches])
        profiles = scales.profiles(prepared(middle, choices, also=rungs), searches)
    best = list(map(scales.best_scale, searches, profiles))
    formula = at_scales(formula, searches, best)
    pairs = zip(searches, best, strict=True)
    nearby = [name for search, scale in pairs for name in search.variables(search.around(scale))]
    choices = with_layers(choices, formula.variables, land)
    return formula, prepared(formula, choices, also=nearby), searches, profiles


def refit(fit: Fit, choices: Choices, *, search: bool = True) -> Fit:
    """The same model, with the same scaling and knots, on other choices.

    Without `search`, the radii and ranges that it estimated stay as they are too.
    """
    source = source_of(fit)
    choices = replace(choices, homes=source.choices.homes)
    arguments = source.landscape, source.cov, source.families, source.learned
    return fit_choices(fit.kind, source.written if search else source.formula, choices, *arguments)


def layers_read(design: Design, land: Landscape | None) -> Landscape | None:
    """The part of a landscape that a model keeps."""
    if land is None:
        return None
    names = [source_layer(decode(name, land).layer) for name in design.covariates]
    layers = {name: land[name] for name in names if name in land}
    return Landscape(layers) if layers else None
