"""Simulating from a model, as the [simulation] table of an analysis asks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import geossf as gs
from geossf.app.inputs import scenario_landscape
from geossf.app.options import taken_by
from geossf.app.specification import Simulation
from geossf.app.terminal import Reporter
from geossf.core.errors import InputError
from geossf.core.names import decode
from geossf.landscape.landscape import Landscape
from geossf.models.results.fit import Fit
from geossf.output.folder import check_free, results_folder
from geossf.output.results import Simulated
from geossf.simulation.use import SpaceUse
from geossf.simulation.use_run import UseRun


def simulate(
    model: Path, wanted: Simulation, out: Path, progress: Reporter, client: Any = None
) -> Simulated:
    """Simulate from a saved model, and write a folder of tracks and maps."""
    check_free(out, ["simulation.gpkg"])
    if (out / "model.json").exists():
        raise InputError(f"{out} holds a fitted model. Give the simulation a folder of its own.")
    fit = gs.load_fit(model)
    read = {decode(name).stem.rpartition("_")[0] for name in fit.design.covariates}
    scenario = scenario_landscape(fit.landscape, wanted.scenario, read - set(fit.landscape or ()))
    simulated = simulated_from(fit, wanted, scenario, progress, client)
    with results_folder(out) as draft:
        simulated.write(draft)
    return simulated


def simulated_from(
    fit: Fit, wanted: Simulation, scenario: Landscape | None, progress: Reporter, client: Any
) -> Simulated:
    """Tracks and maps on the scenario's landscape, and their change from the model's own."""
    runs = 1 + wanted.utilization * (1 + (scenario is not None))

    def report(doing: str, run: int) -> Callable[[float], None]:
        return lambda done: progress(doing, (run + done) / runs)

    mapping = taken_by(gs.space_use, wanted.options("n_steps", "n_tracks")) | {"client": client}
    if not wanted.within:
        mapping.pop("start", None)  # the long run has none
    run = UseRun(fit, landscape=scenario, progress=report("Mapping use", 1), **mapping)
    if wanted.utilization:
        run.refuse_roaming()

    options = taken_by(gs.simulate, wanted.options()) | {"client": client}
    fixes = gs.simulate(fit, landscape=scenario, progress=report("Simulating tracks", 0), **options)
    if not wanted.utilization:
        return Simulated(fixes)
    use = _converged(run)
    if scenario is None or (len(scenario) > len(fit.landscape or ()) and fit.source is None):
        return Simulated(fixes, use)
    before = _converged(
        UseRun(fit, progress=report("Mapping use without the scenario", 2), **mapping)
    )
    return Simulated(fixes, use, use.change_from(before))


def _converged(run: UseRun) -> SpaceUse:
    if not (use := run.result()).converged:
        raise InputError("Long-run use has not converged. Map use within a stated time instead.")
    return use
