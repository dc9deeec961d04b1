"""What a user should be told of a simulation: where it is not what they may take it for."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from geossf.core.errors import InputError, listing
from geossf.core.text import number
from geossf.landscape.places import Points
from geossf.landscape.scenarios import changed_layers
from geossf.models.design.program import Variable
from geossf.models.results.extrapolation import Outside
from geossf.models.results.prediction import repelled
from geossf.numerics.compiled import Floats, Ints
from geossf.simulation.packing import as_times
from geossf.simulation.scenario import Scenario

SAMPLE = 20_000  # fixes that are looked at
_MOST_CELLS = 1_000_000
_USUAL_BEYOND = 0.01  # of fixes; even those of a true model pass the ends of the data now and then


def cautions(scenario: Scenario, animals: Ints, fixes: Floats) -> list[str]:
    """Of tracks of these animals. `fixes` is a sample of theirs: rows of x, y and seconds."""
    notes = [repelled(scenario.model, animals), _unread(scenario), _beyond(scenario, fixes)]
    return [note for note in (*notes, *_new_gaps(scenario, fixes[0, 2])) if note]


def sample_of(paths: Floats, seconds: Floats, size: float) -> Floats:
    """About so many fixes of `paths[track, fix]`, at these times, for `cautions`."""
    chosen = np.random.default_rng(0).integers(seconds.size, size=min(int(size) + 1, seconds.size))
    at = np.unravel_index(chosen, seconds.shape)
    return np.column_stack([paths[at][:, :2], seconds[at]])


def _unread(scenario: Scenario) -> str | None:
    model = scenario.model
    fitted_on = model.source and model.source.landscape
    changed = changed_layers(fitted_on or {}, scenario.land or {})
    if changed and not changed_layers(model.landscape or {}, scenario.land or {}):
        return f"The scenario changes only {listing(changed)}, which the model does not read."
    return None


def _beyond(scenario: Scenario, fixes: Floats) -> str | None:
    """How much of the simulation rests on values that the model was not fitted on."""
    design, x, y = scenario.model.design, *fixes[:, :2].T.copy()
    points, variables = Points(x, y, scenario.crs, as_times(fixes[:, 2])), dict(scenario.given)
    for name, source in scenario.sources.items():
        if name in design.extents and source.where in ("start", "end"):
            variables[name] = Variable(source.sample(points, points, 0))
    outside = Outside(design, (len(fixes),))
    outside.mark(slice(None), variables, np.ones(len(fixes), bool))
    return outside.in_words("simulated use") if outside.cells.mean() > _USUAL_BEYOND else None


def _new_gaps(scenario: Scenario, seconds: float) -> Iterator[str]:
    """NoData in a scenario's raster closes an area, which its maker may not have meant."""
    own = scenario.model.landscape
    if own is None or scenario.extent is None:
        return
    for name in changed_layers(own, scenario.layers):
        with suppress(InputError):  # the old file may be gone, and that is why it is replaced
            grid = scenario.grid(scenario.bounds, _MOST_CELLS)
            points = grid.centres(as_times(seconds))
            before, after = (np.isnan(each[name].at(points)) for each in (own, scenario.layers))
            if area := (after & ~before).sum() * np.prod(grid.cell_size) / 1e6:
                yield (
                    f"The scenario's {name} has no value in {number(area, 2)} km² where the "
                    "model's had one, so animals never go there. If that is not meant, check its "
                    "NoData value."
                )
