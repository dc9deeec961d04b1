"""What a user should be told of a simulation: where it is not what they may take it for."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from geossf.core.errors import InputError, listing
from geossf.core.text import number
from geossf.landscape.layer import Layer
from geossf.landscape.places import Points
from geossf.landscape.scenarios import changed_layers
from geossf.models.design.homing import columns_with_home, repels
from geossf.models.design.program import Variable
from geossf.models.results.extrapolation import Outside
from geossf.models.results.prediction import repelled
from geossf.numerics.compiled import Floats
from geossf.simulation.individuals import Individuals
from geossf.simulation.packing import as_times
from geossf.simulation.scenario import Scenario

SAMPLE = 20_000  # steps that are looked at
_MOST_CELLS, _MOST_DATES = 1_000_000, 25
_USUAL_BEYOND = 0.01  # of fixes; even those of a true model pass the ends of the data now and then


def cautions(scenario: Scenario, individuals: Individuals, steps: Floats) -> list[str]:
    """Of the tracks of these individuals, given a `sample_of` their steps."""
    notes = [_homeless(scenario, individuals), _unread(scenario), _beyond(scenario, steps)]
    return [note for note in (*notes, *_new_gaps(scenario, steps[:, 4])) if note]


def sample_of(paths: Floats, seconds: Floats, size: float) -> Floats:
    """About so many steps of `paths[track, fix]`: rows of x1, y1, x2, y2 and the `seconds`."""
    chosen = np.random.default_rng(0).integers(seconds.size, size=min(int(size) + 1, seconds.size))
    track, step = np.unravel_index(chosen, seconds.shape)
    ends = paths[track, step, :2], paths[track, step + 1, :2]
    return np.column_stack([*ends, seconds[track, step]])


def _homeless(scenario: Scenario, individuals: Individuals) -> str | None:
    """Which animals `home_` repels or else, if their coefficients were drawn, how many tracks."""
    model, given = scenario.model, scenario.given
    if not (scenario.home_from_track and columns_with_home(model.design)):
        return None
    if note := repelled(model, individuals.animal, given):
        return note
    if share := repels(model.design, individuals.coefficients[:, -1], given).all(axis=-1).mean():
        return (
            f"In {number(100 * share, 2)}% of the tracks, the coefficients that were drawn give "
            "no attraction to home, so those tracks roam."
        )
    return None


def _unread(scenario: Scenario) -> str | None:
    model = scenario.model
    fitted_on = model.source and model.source.landscape
    changed = changed_layers(fitted_on or {}, scenario.land or {})
    if changed and not changed_layers(model.landscape or {}, scenario.land or {}):
        return f"The scenario changes only {listing(changed)}, which the model does not read."
    return None


def _beyond(scenario: Scenario, steps: Floats) -> str | None:
    """How much of the simulation rests on values that the model was not fitted on."""
    design, variables = scenario.model.design, dict(scenario.given)
    x1, y1, x2, y2, seconds = steps.T.copy()
    start, end = (Points(x, y, scenario.crs, as_times(seconds)) for x, y in ((x1, y1), (x2, y2)))
    for name, source in scenario.sources.items():
        if name in design.extents:
            variables[name] = Variable(source.sample(start, end, 0))
    outside = Outside(design, (len(steps),))
    outside.mark(slice(None), variables, np.ones(len(steps), bool))
    return outside.in_words("simulated use") if outside.cells.mean() > _USUAL_BEYOND else None


def _new_gaps(scenario: Scenario, seconds: Floats) -> Iterator[str]:
    """NoData in a scenario's raster closes an area, which its maker may not have meant."""
    own, land = scenario.model.landscape, scenario.land
    if own is None or land is None or scenario.extent is None:
        return
    for name in changed_layers(own, land):
        with suppress(InputError):  # the old file may be gone, and that is why it is replaced
            if area := _area_lost(scenario, own[name], land[name], seconds):
                yield (
                    f"The scenario's {name} has no value in {number(area / 1e6, 2)} km² where the "
                    "model's had one, so animals do not go there. If that is not meant, check its "
                    "NoData value."
                )


def _area_lost(scenario: Scenario, old: Layer, new: Layer, seconds: Floats) -> float:
    """The most square metres, at any of these times, in which only the old layer has a value."""
    dates = _MOST_DATES if old.dated or new.dated else 1
    times = as_times(np.unique(np.quantile(seconds, np.linspace(0, 1, dates))))
    grid = scenario.grid(scenario.bounds, _MOST_CELLS / len(times))
    lost = (np.isnan(new.at(at)) & ~np.isnan(old.at(at)) for at in map(grid.centres, times))
    return float(max(map(np.sum, lost)) * np.prod(grid.cell_size))
