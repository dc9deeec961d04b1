"""Classes that a model has no estimate for, which its animals never enter."""

import re

import numpy as np

from geossf.core.dropped import log
from geossf.core.errors import InputError, listing
from geossf.core.names import decode
from geossf.landscape.layer import Layer
from geossf.models.formula.expressions import class_label
from geossf.numerics.compiled import Floats
from geossf.simulation.packing import as_times
from geossf.simulation.scenario import Scenario

_LABEL = re.compile(r"\[(.*?)\]")  # in the name of a term, which may be a product
_MOST_CELLS = 4_000_000
_OPEN_REACH = 50_000.0  # metres around the start that are searched, where there is no edge


def check_classes(scenario: Scenario, start: Floats) -> None:
    """Refuse a class that another landscape brings, as it would quietly act as a wall."""
    model, own = scenario.model, scenario.model.landscape
    separated = {each for term in model.study.separated for each in _LABEL.findall(term)[:1]}
    for name, known in _known_classes(scenario).items():
        layer = scenario.layers[name]
        if layer.categories and {*layer.categories} <= known:
            continue
        unknown = _present(scenario, layer, start) - known
        new = unknown - separated
        if new and own is not None and name in own:
            new = set() if own[name] is layer else new - _present(scenario, own[name], start)
        if new:
            raise InputError(
                f"The layer '{name}' has the class {listing(sorted(new))}, for which the model has "
                f"no estimate. Recode it as one of {listing(sorted(known), 30)} or, if animals "
                "cannot go there, as NoData."
            )
        if unknown:
            log.warning(
                "Animals never enter %s of %s: the model has no estimate there.",
                listing(sorted(unknown)),
                name,
            )


def _known_classes(scenario: Scenario) -> dict[str, set[str]]:
    """For each layer of classes, those that every term that reads it has seen."""
    covariates, known = scenario.model.design.covariates, dict[str, set[str]]()
    for name, source in scenario.sources.items():
        if source.of_time or name not in covariates:
            continue
        stem = decode(name).stem
        shares = [
            each.label for each in map(decode, covariates) if each.stem == stem and each.label
        ]
        if labels := {*(covariates[name].levels or shares)}:
            known[source.name] = known.get(source.name, labels) & labels
    return known


def _present(scenario: Scenario, layer: Layer, start: Floats) -> set[str]:
    if layer.categories and not layer.grid:
        return {*layer.categories}
    around = np.append(start[:2] - _OPEN_REACH, start[:2] + _OPEN_REACH)
    grid = scenario.grid(scenario.bounds if scenario.extent else around, _MOST_CELLS)
    codes = np.unique(layer.at(grid.centres(as_times(start[3]))))
    codes = codes[~np.isnan(codes)]
    return {layer.categories[int(k)] if layer.categories else class_label(k) for k in codes}
