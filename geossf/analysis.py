"""One described analysis, from files to results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import geossf as gs
from geossf.errors import InputError
from geossf.landscape.landscape import Landscape
from geossf.models.results.fit import Fit
from geossf.models.results.storage import as_json
from geossf.models.terms.formula import parse_formula
from geossf.output.folder import check_free, results_folder
from geossf.output.tables import write_csv
from geossf.specification import Specification

Progress = Callable[[str, float], None]
"""Told what is about to be done, and how much of the whole is done by then."""

RESULTS = ("coefficients.csv", "movement.csv", "model.json", "individuals.csv", "population.csv")


def run(spec: Specification, out: Path, progress: Progress) -> Fit:
    """Fit the model, and write the results folder."""
    check_free(out, RESULTS)
    parse_formula(spec.model.formula)
    land = open_landscape(spec.landscape, spec.layers)
    progress("Reading the track", 0.05)
    track = gs.read_track(**spec.track.options())
    progress("Making steps", 0.25)
    steps = gs.steps(track, **spec.steps.options())
    progress("Fitting the model", 0.35)
    fitter = {"issa": gs.fit_issa, "ssf": gs.fit_ssf}[spec.model.kind]
    fit = fitter(data=steps, landscape=land, **spec.model.options("kind", "by_animal"))
    if spec.model.by_animal:
        progress("Fitting each animal", 0.65)
        fit = fit.by_animal()
    progress("Writing the results", 0.9)
    with results_folder(out) as draft:
        write_csv(fit.table(), draft / "coefficients.csv")
        write_csv(fit.movement(), draft / "movement.csv")
        if fit.estimates.variation is not None:
            write_csv(fit.individuals, draft / "individuals.csv")
            write_csv(fit.population, draft / "population.csv")
        (draft / "model.json").write_text(as_json(fit, out), encoding="utf-8")
    return fit


def open_landscape(source: Path | None, layers: dict[str, dict[str, Any]]) -> Landscape:
    """The layers of a folder or file, and named ones that add to them or take their place."""
    if source is None and not layers:
        raise InputError("There are no layers. Give --layers FOLDER or --layer NAME=PATH.")
    found = {} if source is None else Landscape(source)
    return Landscape({**found, **Landscape.from_recipe(layers, Path())})
