"""Where the next step ends, as a map."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from geossf.availability.centres import HomeLike
from geossf.availability.homes import HOME
from geossf.core.arguments import (
    LandscapeLike,
    MaskLike,
    Moment,
)
from geossf.core.durations import SECOND
from geossf.core.errors import InputError
from geossf.landscape.grid import Grid
from geossf.landscape.landscape import Landscape
from geossf.landscape.places import Points
from geossf.models.design.program import Variable, evaluate
from geossf.models.formula.expressions import names_in
from geossf.models.results.fit import Fit
from geossf.models.results.states import state_index
from geossf.models.results.switching import probabilities, stationary, transition_columns
from geossf.numerics.compiled import Floats
from geossf.simulation.classes import check_classes
from geossf.simulation.individuals import Animals, Individuals, animal_indices, draw_individuals
from geossf.simulation.packing import as_times
from geossf.simulation.proposals import (
    SHORTEST,
    improper,
    is_proper,
    log_lengths,
    longest,
    movement_columns,
)
from geossf.simulation.scenario import Scenario, is_movement, regridded
from geossf.simulation.starts import Places, make_starts, read_places

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray, Dataset

MOST_CELLS = 4_000_000
_NODES = 1_000_000  # about as many points as the cells are sampled at, in all
_LATTICE = 317_811, 196_418  # Fibonacci numbers: the points around the start, and their twist
_NEAR = 6  # cells; within this of the start, the integral is over lengths and directions
_TAIL = 1e-9  # of the movement kernel, which lies beyond the map
_HEADINGS = 24
_AT_ONCE = 200_000


def redistribution_kernel(
    model: Fit,
    start: Places,
    *,
    heading: float | None = None,
    time: Moment | None = None,
    animal: Animals | None = None,
    home: HomeLike | None = None,
    state: int | None = None,
    landscape: LandscapeLike | None = None,
    exclude: MaskLike | None = None,
    values: Mapping[str, float | str] | None = None,
    cell: float | None = None,
    parts: bool = False,
) -> "DataArray | Dataset":
    """The probability that the next step ends in each cell.

    The model's density is integrated over each cell, so steps may be shorter than one, and the
    gamma shape below 1. Nothing is drawn at random.

    Parameters
    ----------
    model, time, home, landscape, exclude, values
        As in `simulate`.
    start
        `(x, y)` in the model's CRS, or a GeoDataFrame of one point.
    heading
        The direction of the last step, in radians counter-clockwise from east. By default it is
        unknown, and turns favour no direction.
    animal
        A name or a list of names. Several animals, as by default, give the mean of their maps.
    state
        For a model with behavioural states, that of the step. By default, each counts by the share
        of time that an animal would spend in it, under the covariates of this start.
    cell
        The side of a cell in metres. By default, that of the finest layer.
    parts
        Whether to give the two factors of the map as well.

    Returns
    -------
    DataArray or Dataset
        A map of all that a step can reach, which sums to 1. With `parts`, a Dataset of three such
        maps, for `plot_kernel`: `step` is in proportion to `movement` times `selection`.

    Examples
    --------
    >>> import geossf as gs
    >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=50)
    >>> step = gs.redistribution_kernel(model, (499_400, 6_906_300), heading=0)
    >>> round(float(step.sum()), 6)
    1.0
    """
    from geossf.landscape.maps import empty_map  # brings in xarray

    scenario = Scenario(model, landscape, exclude, values, home=home)
    if len(read_places(scenario, start)) != 1:
        raise InputError("A redistribution kernel has one start. For several, use utilization.")
    individuals = draw_individuals(scenario, animal_indices(model, animal))
    (place,) = make_starts(scenario, individuals.animal[:1], start, time, heading, None)
    check_classes(scenario, place)
    x, y, facing, seconds = place
    origin = Points(np.array([x]), np.array([y]), scenario.crs, as_times([seconds]))
    here = scenario.sample(origin, origin, _duration(scenario))
    chances = _chances(scenario, individuals, here, state_index(model, state))
    track, behaviour = np.nonzero(chances)
    movers = list(
        zip(individuals.animal[track], individuals.coefficients[track, behaviour], strict=True)
    )
    if scenario.homes:  # of the farthest, which draws the longest steps
        centres = scenario.centres(individuals.animal, np.full(len(individuals.animal), seconds))
        here[HOME] = Variable(np.hypot(*(centres - (x, y)).T).max(keepdims=True))
    reach = max(_reach(scenario, here, *each) for each in movers)
    grid = scenario.grid([x - reach, y - reach, x + reach, y + reach], MOST_CELLS, cell)
    if grid.height * grid.width > 2 * MOST_CELLS:
        raise InputError(f"The map would have {grid.describe()}. Choose a larger cell=.")

    moving, stepping = _integrate(scenario, movers, origin, facing, grid)
    if not (stepping.sum(axis=1) > 0).all():
        raise InputError(
            f"An animal at ({x:.0f}, {y:.0f}) is trapped: all within reach is NoData, excluded or "
            "a class with no estimate, or the model has no estimate for that time."
        )
    moves = (chances * (1 - individuals.still))[track, behaviour]
    step, movement = (moves @ (m / m.sum(axis=1, keepdims=True)) for m in (stepping, moving))
    column, row = np.floor(grid.locate(origin)).astype(int)[:, 0]
    for each in step, movement:
        each[row * grid.width + column] += (chances * individuals.still).sum()
    selection = np.divide(step, movement, out=np.zeros_like(step), where=movement > 0)
    template = empty_map(grid)
    maps = {"movement": movement, "selection": selection / selection.sum(), "step": step}
    result = template.to_dataset(name="step").assign(
        {name: template.copy(data=each.reshape(template.shape)) for name, each in maps.items()}
    )
    return result.assign_attrs(start=(x, y), heading=facing) if parts else result["step"]


def plot_kernel(parts: "Dataset", landscape: LandscapeLike | None = None) -> "Figure":
    """The three maps of `redistribution_kernel(..., parts=True)`, side by side.

    Parameters
    ----------
    parts
        The Dataset of `movement`, `selection` and `step`.
    landscape
        Layers whose roads and other features are drawn too, such as the model's `landscape`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import geossf as gs
    >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=50)
    >>> figure = gs.plot_kernel(gs.redistribution_kernel(model, (499_400, 6_906_300), parts=True))
    """
    from geossf.landscape.overview import features_of
    from geossf.plots import simulated
    from geossf.plots.maps import Backdrop

    if not {"movement", "selection", "step"} <= {*getattr(parts, "data_vars", ())}:
        raise InputError("plot_kernel takes what redistribution_kernel(..., parts=True) gives.")
    layers = {} if landscape is None else Landscape(landscape)
    return simulated.kernel(parts, Backdrop(features_of(layers, parts.rio.crs)))


def _chances(
    scenario: Scenario, individuals: Individuals, here: dict[str, Variable], state: int | None
) -> Floats:
    """How much each animal counts in each behavioural state."""
    chances = np.ones(individuals.still.shape)
    if state is not None:
        chances[:] = np.arange(scenario.states) == state
    elif scenario.states > 1:
        for row, animal, logits in zip(
            chances, individuals.animal, individuals.logits, strict=True
        ):
            Z = transition_columns(scenario.model.design, scenario.fixed(animal) | here)
            row[:] = stationary(probabilities(logits, Z))[0]
    return chances / len(chances)


def _reach(scenario: Scenario, here: dict[str, Variable], animal: int, b: Floats) -> float:
    """A length that the movement kernel next to never passes, whatever the turn."""
    variables = scenario.fixed(animal) | here
    if not is_proper(scenario, variables, b):
        raise improper(list(scenario.model.kernels)[animal], " at this start")
    logs, reach = log_lengths(longest(scenario), scenario.min_length), 0.0
    for turn in 0.0, np.pi:
        columns = movement_columns(scenario, variables, np.exp(logs), np.full(len(logs), turn))
        heights = np.nan_to_num(scenario.slopes(b) @ columns + logs, nan=-np.inf)
        mass = np.cumsum(np.exp(heights - heights.max()) * np.gradient(logs))
        reach = max(reach, np.exp(logs[np.argmax(mass >= (1 - _TAIL) * mass[-1])]))
    return reach


def _integrate(
    scenario: Scenario, movers: list[tuple[int, Floats]], origin: Points, heading: float, grid: Grid
) -> Floats:
    """For movement alone and for the whole model, the weight of each cell for each of some
    animals, with their coefficients."""
    movers = [(animal, scenario.slopes(b)) for animal, b in movers]
    size, columns = grid.height * grid.width, len(scenario.trees)
    moving = np.array([is_movement(tree, scenario) for tree in scenario.trees])
    # Without a heading, turns matter only if they are tied to something else.
    tied = any("ta_" in names and len(names) > 1 for names in map(names_in, scenario.trees))
    any_turns = np.linspace(-np.pi, np.pi, _HEADINGS, endpoint=False) if tied else np.zeros(1)
    sums = np.zeros((2, len(movers), size))
    tops = np.full((2, len(movers)), -1e300)
    every = _duration(scenario)
    for lengths, directions, log_weights in _nodes(grid, origin.x[0], origin.y[0]):
        x, y = origin.x + lengths * np.cos(directions), origin.y + lengths * np.sin(directions)
        log_weights[lengths < scenario.min_length] = -np.inf
        ends = Points(x, y, grid.crs, origin.times().repeat(len(x)))
        column, row = np.floor(grid.locate(ends))
        cells = np.nan_to_num(row * grid.width + column, nan=size).astype(int)
        found = scenario.sample(origin, ends, every) | {"sl_": Variable(lengths)}
        if scenario.homes:
            seconds = origin.times().astype("datetime64[us]").view(np.int64) / SECOND
            animals = np.array([animal for animal, _ in movers])
            centres = scenario.centres(animals, seconds.repeat(len(animals)))
        known_turns = (directions - heading + np.pi) % (2 * np.pi) - np.pi
        for turns in any_turns[:, None] if np.isnan(heading) else [known_turns]:
            for k, (animal, b) in enumerate(movers):
                variables = scenario.fixed(animal) | found | {"ta_": Variable(turns)}
                if scenario.homes:
                    variables[HOME] = Variable(np.hypot(x - centres[k, 0], y - centres[k, 1]))
                X = evaluate([*scenario.trees, *scenario.guards], variables, len(x))
                whole = np.where((X[columns:] == 0).all(axis=0), b @ X[:columns], np.nan)
                for part, eta in enumerate([b[moving] @ X[:columns][moving], whole]):
                    eta = np.nan_to_num(eta + log_weights, nan=-np.inf)
                    top = max(tops[part, k], eta.max())
                    sums[part, k] *= np.exp(tops[part, k] - top)
                    sums[part, k] += np.bincount(cells, np.exp(eta - top), size + 1)[:size]
                    tops[part, k] = top
    return sums


def _duration(scenario: Scenario) -> float:
    """Of a step, if anything is read after its start. A ready table's model may not know it."""
    return scenario.every() if any(each.elapsed for each in scenario.sources.values()) else 0.0


def _nodes(grid: Grid, x: float, y: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Lengths, directions and log weights that integrate a function of those two.

    Near the start they are a lattice in polar coordinates, which has no pole to miss. Further out
    they are points in the cells, whose area is divided by the length. The two blend smoothly.
    """
    radius = _NEAR * max(grid.cell_size)

    def far_share(lengths: Floats) -> Floats:
        t = np.clip(2 * lengths / radius - 1, 0, 1)
        return t * t * (3 - 2 * t)

    size, twist = _LATTICE
    edges = [np.geomspace(SHORTEST, 1e-5, 100), np.geomspace(1e-5, 0.05, 300)[1:]]
    logs = np.log(np.concatenate([*edges, np.linspace(0.05, 1, 700)[1:]]) * radius)
    along = (np.arange(size) + 0.5) / size * (len(logs) - 1)
    lengths = np.exp(np.interp(along, np.arange(len(logs)), logs))
    spans = np.diff(logs)[along.astype(int)] * (len(logs) - 1) * lengths * 2 * np.pi / size
    directions = 2 * np.pi * ((np.arange(size) * twist % size + 0.5) / size)
    yield lengths, directions, np.log(spans * (1 - far_share(lengths)))

    split = int(np.clip(np.sqrt(_NODES / (grid.height * grid.width)), 1, 40))
    fine = regridded(grid, (1, 1), 1 / split)
    count = grid.height * grid.width * split**2
    for first in range(0, count, _AT_ONCE):
        rows, columns = np.divmod(
            np.arange(first, min(first + _AT_ONCE, count)), grid.width * split
        )
        east, north = np.array(fine.coordinates(columns + 0.5, rows + 0.5)) - [[x], [y]]
        lengths = np.hypot(east, north)
        if (far := far_share(lengths) > 0).any():
            weights = np.prod(fine.cell_size) * far_share(lengths[far]) / lengths[far]
            yield lengths[far], np.arctan2(north, east)[far], np.log(weights)
