"""Simulated tracks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geossf.availability.centres import HomeLike
from geossf.core.arguments import (
    LandscapeLike,
    MaskLike,
    Moment,
    PolygonsLike,
    Progress,
    whole_number,
)
from geossf.core.dropped import log
from geossf.core.durations import Duration
from geossf.core.errors import InputError
from geossf.models.results.fit import Fit
from geossf.numerics.compiled import Ints
from geossf.simulation.cautions import SAMPLE, cautions, sample_of
from geossf.simulation.classes import check_classes
from geossf.simulation.individuals import Animals, animal_indices, draw_individuals, is_new
from geossf.simulation.packing import as_times
from geossf.simulation.scenario import Scenario
from geossf.simulation.starts import Places, make_starts, read_places
from geossf.simulation.walk import Walk
from geossf.tracks.fixes import built, instants

if TYPE_CHECKING:
    from distributed import Client

MOST_FIXES = 20_000_000
MOST_TRACKS = 1_000_000


def simulate(
    model: Fit,
    *,
    n_steps: int = 1000,
    n_tracks: int | None = None,
    start: Places | None = None,
    heading: float | None = None,
    time: Moment | None = None,
    animal: Animals | None = None,
    home: HomeLike | None = None,
    landscape: LandscapeLike | None = None,
    domain: PolygonsLike | None = None,
    exclude: MaskLike | None = None,
    values: Mapping[str, float | str] | None = None,
    every: Duration | None = None,
    uncertainty: bool = False,
    seed: int | None = None,
    client: "Client | None" = None,
    progress: Progress = None,
) -> gpd.GeoDataFrame:
    """Draw tracks from an integrated step selection model.

    No step ends in NoData, an excluded area, a class with no estimate, or off the map.

    Parameters
    ----------
    model
        From `fit_issa`, `load_fit` or `make_model`.
    n_steps, n_tracks
        The steps in each track, and the tracks in all. By default there is one track for each
        animal from each start. The limit is 20 million fixes.
    start
        `(x, y)` in the model's CRS, a list of such pairs, or a GeoDataFrame of points. Tracks
        take them in turn. Fixes whose `id_` are the model's animals start those animals, at their
        `t_`. By default a track starts where and when its animal's data do or, for a loaded or
        stated model, at a random place on the map, or near its home.
    heading
        The direction of the step before the first, in radians counter-clockwise from east.
    time
        When tracks start (UTC), as in "2020-06-21 12:00".
    animal
        A name or a list of names; by default all the model's animals in turn. "new" draws each
        track's slopes from the population of a mixed or two-stage model.
    home
        For a model with `home_`, other centres than its own: `(x, y)`, or points with `id_` if
        each animal has one, and a column named after a layer of time if they change with it.
    landscape
        Another landscape, such as `land.replace(forest=cleared)`.
    domain
        Polygons that animals do not leave. By default the edge is that of the rasters.
    exclude
        Where no step can end, besides what the fit excluded. As in `control_steps`.
    values
        Covariates to hold fixed, as in `{"temperature_start": 10}`.
    every
        The duration of a step, for a model that was fitted to a table without times.
    uncertainty
        Whether each track draws its own coefficients, by their standard errors.
    seed
        The same seed gives the same tracks, on any number of threads or workers.
    client
        A `dask.distributed.Client`, whose workers then share the tracks of a large job.
    progress
        Called with the fraction done.

    Returns
    -------
    GeoDataFrame
        Fixes: `id_` (the track), `t_`, `animal_` (whose kernel it has) and `geometry`. Each track
        has `n_steps + 1`, of which the first is its start. With behavioural states, `state_` is
        that of the step which starts at the fix, and a track's last fix repeats the one before.

    Examples
    --------
    >>> import geossf as gs
    >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150, every="4h")
    >>> tracks = gs.simulate(model, n_steps=10, n_tracks=2, seed=1)
    >>> tracks.groupby("id_").size().to_dict()
    {'sim1': 11, 'sim2': 11}
    """
    scenario = Scenario(model, landscape, exclude, values, domain, home)
    rng = np.random.default_rng(seed)
    interval = scenario.every(every)
    n_steps = whole_number(n_steps, "n_steps", 1, MOST_FIXES - 1)
    cycle = animals_in_turn(scenario, animal, start)
    n_tracks = len(cycle) if n_tracks is None else n_tracks
    n_tracks = whole_number(n_tracks, "n_tracks", 1, MOST_TRACKS)
    if n_tracks * (n_steps + 1) > MOST_FIXES:
        raise InputError(
            f"{n_tracks:,} tracks of {n_steps:,} steps pass the limit of {MOST_FIXES:,} fixes. "
            "Simulate them in parts, or map them with utilization, which keeps no fixes."
        )
    animals = np.resize(cycle, n_tracks)
    individuals = draw_individuals(
        scenario, animals, rng, new=is_new(model, animal), uncertain=uncertainty
    )
    starts = make_starts(scenario, animals, start, time, heading, rng)
    check_classes(scenario, starts[0])
    walk = Walk(scenario, starts, interval, n_steps, n_tracks * n_steps, client)
    paths = walk.paths(walk.walkers(individuals, starts, rng), n_steps, progress)
    log.info("Steps took %.0f candidates each, for an error of %.1g.", walk.candidates, walk.error)

    track = np.repeat(np.arange(n_tracks), n_steps + 1)
    seconds = starts[:, 3, None] + interval * np.arange(n_steps + 1)
    for note in cautions(scenario, individuals, sample_of(paths, seconds[:, :-1], SAMPLE)):
        log.warning(note)
    names = pd.Index([f"sim{k:0{len(str(n_tracks))}}" for k in range(1, n_tracks + 1)])
    times = as_times(seconds).ravel()
    columns = {"id_": names.take(track), "t_": instants(times.view(np.int64))}
    columns["animal_"] = pd.Index(list(model.kernels)).take(animals[track])
    if scenario.states > 1:
        # As in fit.states(), a state belongs to a step and so to the fix at which it starts.
        columns["state_"] = np.append(paths[:, 1:, 4], paths[:, -1:, 4], 1).ravel().astype(int) + 1
    points = built(shapely.points, paths[:, :, :2].reshape(-1, 2))
    return gpd.GeoDataFrame(columns, geometry=gpd.array.GeometryArray(points, crs=scenario.crs))


def animals_in_turn(scenario: Scenario, animal: Any, start: Any) -> Ints:
    """The animal of each track in one round, in which tracks take the starts in turn."""
    model = scenario.model
    places = 1 if start is None else len(read_places(scenario, start))
    named = animal is None and isinstance(start, gpd.GeoDataFrame) and "id_" in start
    if named and start["id_"].astype(str).isin(model.study.animals).all():
        return animal_indices(model, start["id_"])
    return np.repeat(animal_indices(model, animal), places)
