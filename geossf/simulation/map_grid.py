"""The cells on which simulated use is counted."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from geossf.core.errors import InputError
from geossf.landscape.grid import Grid
from geossf.landscape.layer import Layer
from geossf.simulation.scenario import Scenario

MOST_CELLS = 4_000_000
USUAL_CELLS = 250_000


def map_grid(scenario: Scenario, cell: float | None) -> Grid:
    if scenario.extent is None:
        raise InputError(
            "No layer of the model has an edge nearby, so animals could wander off any map. Pass "
            "domain=, the polygons that they stay in."
        )
    grid = scenario.grid(scenario.bounds, USUAL_CELLS, cell, _layers_of_the_grid(scenario))
    if grid.height * grid.width > MOST_CELLS:
        raise InputError(
            f"The map would have {grid.describe()}, and the most is {MOST_CELLS:,} cells. Choose a "
            "larger cell=, or a smaller domain=."
        )
    return grid


def _layers_of_the_grid(scenario: Scenario) -> Mapping[str, Layer]:
    """The model's own, if a scenario's cover the same ground, so that both maps share cells."""
    own, extent = scenario.model.landscape, scenario.extent
    if own is not None and extent is not None and own is not scenario.land:
        with suppress(InputError):  # an old file may be gone, or of another place
            layers = {name: own.get(name, layer) for name, layer in scenario.layers.items()}
            grid = scenario.grid(scenario.bounds, layers=layers)
            cell = max(*grid.cell_size, *extent.cell_size)
            if np.allclose(grid.bounds, extent.bounds, rtol=0, atol=cell):
                return layers
    return scenario.layers
