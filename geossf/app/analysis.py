"""One described analysis, from files to results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

import geossf as gs
from geossf.app.analysis_file import as_record, as_toml, read_analysis
from geossf.app.inputs import open_landscape, read_data, scenario_landscape
from geossf.app.options import checked, taken_by
from geossf.app.simulating import simulated_from
from geossf.app.specification import STEP_MODELS, Specification, Validation
from geossf.app.terminal import Reporter
from geossf.availability.distributions import family
from geossf.core import plugins
from geossf.core.dropped import log, quietly
from geossf.core.durations import microseconds
from geossf.core.errors import FitError, InputError
from geossf.core.files import located
from geossf.landscape.landscape import Landscape
from geossf.models.formula.terms import parse_formula
from geossf.models.results.fit import Fit
from geossf.output import provenance
from geossf.output.folder import check_free, results_folder
from geossf.output.maps import selection_maps
from geossf.output.report.page import write_report
from geossf.output.results import ALWAYS, Results

_NOT_THE_FITTERS = "kind", "formula", "candidates", "by_animal", "save_centres"  # keys of [model]


def run(spec: Specification, out: Path, progress: Reporter, client: Any = None) -> Results:
    """Do all that the specification asks, and write the results folder."""
    check_free(out, ALWAYS)
    land = open_landscape(spec)
    scenario = scenario_landscape(land, spec.simulation.scenario if spec.simulation else None)
    _check_words(spec)

    progress("Reading the track", 0.05)
    track, data = read_data(spec, land)

    progress("Fitting the model", 0.15)
    results = _fitted(spec, track, data, land or None, client)
    if land:
        progress("Mapping selection", 0.3)
        with _optional("the selection map", results):
            results.maps = list(selection_maps(results.fit, track))
    if spec.simulation:  # before the checks, so that nobody waits for them to hear of a refusal
        part = _part(progress, 0.35, 0.6)
        results.simulated = simulated_from(results.fit, spec.simulation, scenario, part, client)
    if spec.validation:
        _validate(spec.validation, results, _part(progress, 0.6, 0.85), client)

    progress("Writing the results", 0.85)
    results.fit = replace(results.fit, provenance=_provenance(spec, results.fit, scenario, out))
    with results_folder(out) as draft:
        results.write(draft, out, centres=spec.model.save_centres)
        (draft / "analysis.toml").write_text(as_toml(spec, out), encoding="utf-8")
        write_report(results, draft / "report.html", **spec.report.options())
    return results


def validate(
    folder: Path, options: dict[str, Any], progress: Reporter, client: Any = None
) -> Results:
    """Repeat the analysis of a results folder with every check, if its inputs are as they were."""
    spec = read_analysis(folder / "analysis.toml")
    recorded = gs.load_fit(folder / "model.json").provenance.get("inputs", {})
    present = [path for name in recorded if (path := located(name, folder)).is_file()]
    now = provenance.checksums(present, folder)
    if altered := [name for name in recorded if now.get(name) != recorded[name]]:
        raise InputError(
            f"{altered[0]} has changed since the model in {folder} was fitted. Fit it again."
        )
    if spec.model.method == "random" and spec.model.seed is None:
        raise InputError(
            "The model was fitted on random points with no seed, so cannot be repeated."
        )
    wanted = spec.validation or Validation()
    checks = checked(Validation, wanted.options() | options)
    return run(spec.model_copy(update={"validation": checks}), folder, progress, client)


def _check_words(spec: Specification) -> None:
    """Find the mistakes that need no data, before any long work."""
    model = spec.model
    options = model.options(*_NOT_THE_FITTERS)
    for key in options.keys() - taken_by(getattr(gs, f"fit_{model.kind}"), options).keys():
        raise InputError(f"model.{key} does not apply to this {model.kind} model.")
    for formula in (model.formula, *(model.candidates or {}).values()):
        parse_formula(formula)
    for name, variable in ((model.lengths, "sl_"), (model.angles, "ta_")):
        if name:
            family(name, variable)
    for key, duration in (spec.steps.options() if spec.steps else {}).items():
        microseconds(duration, key)
    if spec.domain and spec.domain.name:
        plugins.load("domains", spec.domain.name)


def _fitted(
    spec: Specification,
    track: gpd.GeoDataFrame | None,
    data: pd.DataFrame,
    land: Landscape | None,
    client: Any,
) -> Results:
    model = spec.model
    steps = data if track is not None and model.kind in STEP_MODELS else None
    fitter = getattr(gs, f"fit_{model.kind}")
    options = model.options(*_NOT_THE_FITTERS)
    if client is not None and model.kind != "rspf":
        options["client"] = client
    if spec.domain:
        options["domain"] = spec.domain.options()
    if model.candidates:
        formulas = {"main": model.formula} | model.candidates
        if len(formulas) == len(model.candidates):
            raise InputError("model.candidates cannot hold 'main', which is model.formula.")
        fits = gs.fit_candidates(formulas, data, land, fit=fitter, **options)
        results = Results(fits["main"], track, steps, checks={"comparison": gs.compare(fits)})
    else:
        results = Results(fitter(model.formula, data, land, **options), track, steps)

    if model.by_animal:
        results.fit = results.fit.by_animal(client=client)
    if results.fit.estimates.variation is not None:
        results.animals = results.fit
    elif _can_be_fitted_alone(results.fit) and model.kind != "rspf":
        with _optional("each animal's own fit", results), quietly():
            results.animals = results.fit.by_animal(client=client)
    return results


def _can_be_fitted_alone(fit: Fit) -> bool:
    """Whether it has several animals, and no states or smooths, which they must share."""
    return len(fit.study.animals) > 1 and fit.n_states == 1 and not fit.design.smooths


def _validate(wanted: Validation, results: Results, progress: Reporter, client: Any) -> None:
    names = ["stability", "cross_validate", "calibration", "check_simulation"]
    if results.fit.kind != "issa":
        names.remove("check_simulation")
    for k, name in enumerate(names):
        if not getattr(wanted, name):
            continue
        check = getattr(gs, name)
        options = wanted.options("n") if name == "stability" else wanted.options()  # another n
        progress(f"Checking: {name}", k / len(names))
        with _optional(name, results):
            results.checks[name] = check(
                results.fit, **taken_by(check, options | {"client": client})
            )


def _part(progress: Reporter, start: float, stop: float) -> Reporter:
    return lambda doing, done: progress(doing, start + done * (stop - start))


def _provenance(
    spec: Specification, fit: Fit, scenario: Landscape | None, out: Path
) -> dict[str, Any]:
    sections = [s.options() for s in (spec.track, spec.clean, spec.domain, spec.model) if s]
    recipes = [layer.recipe() for layer in (fit.landscape or {}).values()]
    described = spec.layers or {}  # which name legends too
    recipes += [described[name].recipe() for name in fit.landscape or () if name in described]
    if scenario and spec.simulation:
        recipes += [scenario[name].recipe() for name in spec.simulation.scenario or ()]
    options = as_record(spec, out)
    for table, key in (("simulation", "start"), ("simulation", "home"), ("validation", "home")):
        options.get(table, {}).pop(key, None)  # a saved model holds no positions
    return {
        "versions": provenance.versions(),
        "options": options,
        "inputs": provenance.checksums(provenance.paths_in([*sections, *recipes]), out),
    }


@contextmanager
def _optional(what: str, results: Results) -> Iterator[None]:
    """A part that this model may not allow. The fit is kept, and the reason is reported."""
    try:
        yield
    except (InputError, FitError) as error:
        results.notes.append(f"Skipped {what}. {error}")
        log.warning(results.notes[-1])
