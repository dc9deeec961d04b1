"""Where, when and facing which way tracks begin: rows of x, y, heading and seconds since 1970."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geossf.availability.homes import HOME
from geossf.core.crs import crs_name, crs_of, project
from geossf.core.errors import InputError, listing
from geossf.landscape.dates import as_time
from geossf.landscape.places import Points
from geossf.models.results.ranges import observed_steps
from geossf.numerics.compiled import Floats, Ints
from geossf.simulation.packing import as_times
from geossf.simulation.scenario import Scenario
from geossf.tracks.fixes import utc_times

Places: TypeAlias = (
    Sequence[float] | Sequence[Sequence[float]] | shapely.Point | gpd.GeoDataFrame | gpd.GeoSeries
)
_ANY_TIME = pd.Timestamp("2000-01-01", tz="UTC")


def seconds_of(times: Any) -> Floats:
    return utc_times(pd.Series(times)).to_numpy("datetime64[us]").view(np.int64) / 1e6


def read_places(scenario: Scenario, start: Any) -> Floats:
    """Rows of x and y in the model's CRS."""
    if isinstance(start, gpd.GeoDataFrame | gpd.GeoSeries):
        shapes = start.geometry.array
        if not len(start) or (shapely.get_type_id(shapes) != 0).any() or shapes.is_empty.any():
            raise InputError("start= needs points, at least one. For areas, use their .centroid.")
        xy = shapely.get_coordinates(np.asarray(shapes))
        return xy if crs_of(shapes) == scenario.crs else project(xy, crs_of(shapes), scenario.crs)
    try:
        xy = np.array(start.coords if isinstance(start, shapely.Point) else start, float, ndmin=2)
    except (TypeError, ValueError):
        xy = np.empty((0, 0))
    if xy.shape[1:] != (2,) or not len(xy) or not np.isfinite(xy).all():
        raise InputError(
            f"start= is (x, y) in {crs_name(scenario.crs)}, a list of such pairs, or a "
            f"GeoDataFrame of points; got {start!r}."
        )
    return xy


def make_starts(
    scenario: Scenario, animal: Ints, start: Any, time: Any, heading: Any, rng: Any
) -> Floats:
    """A start for each track, from the rows of `start` in turn.

    With no `start`, each begins where its animal did or, if that is not known, at random.
    """
    starts, first = np.empty((len(animal), 4)), None
    if (steps := observed_steps(scenario.model)) is not None:
        # A fix that both ends a used step and starts one has every covariate.
        after_a_gap = (steps["x1_"] != steps["x2_"].shift()).to_numpy()
        first = steps.iloc[np.argsort(after_a_gap, kind="stable")].drop_duplicates("id_")
        first = first.set_index("id_")
        first = first.loc[list(scenario.model.kernels)].iloc[animal]
    try:
        starts[:, 2] = np.nan if heading is None else float(heading)
    except (TypeError, ValueError):
        starts[:, 2] = np.inf
    if (abs(starts[:, 2]) > 2 * np.pi).any():
        raise InputError(f"heading= is in radians, counter-clockwise from east; got {heading!r}.")

    if time is None and isinstance(start, gpd.GeoDataFrame) and "t_" in start and len(start):
        starts[:, 3] = np.resize(seconds_of(start["t_"]), len(starts))
    elif time is None and start is None and first is not None:
        starts[:, 3] = seconds_of(first["t1_"])
    else:
        starts[:, 3] = read_time(time, scenario.timed)

    if scenario.land is not None:
        scenario.land.require_dates(scenario.dated, as_times(starts[:, 3]))

    if start is not None:
        starts[:, :2] = np.resize(read_places(scenario, start), (len(starts), 2))
    elif first is not None:
        starts[:, :2] = first[["x1_", "y1_"]]
    else:
        starts[:, :2] = random_starts(scenario, animal, starts[0, 3], rng)
    require_habitable(scenario, starts)
    if start is not None and not hasattr(start, "crs"):  # features have no edge to be beyond
        scenario.require_near(starts[:, :2], "start")
    return starts


def read_time(time: Any, needed_by: list[str]) -> float:
    if time is None and needed_by:
        raise InputError(
            f"The model changes with time, through {listing(needed_by)}. State when the "
            "animals start, as in time='2020-06-21 12:00' (UTC)."
        )
    return float(as_time(_ANY_TIME if time is None else time).astype(np.int64) / 1e6)


def random_starts(scenario: Scenario, animal: Ints, seconds: float, rng: Any) -> Floats:
    """A place for each track: anywhere on the map or, with a home, anywhere around that."""
    if scenario.homes is None:
        if scenario.extent is None:
            raise InputError(
                "No layer of the model has an edge, so say where to begin with start=."
            )
        box = np.reshape(scenario.extent.bounds, (2, 2))
        return _random_places(scenario, box, len(animal), seconds, rng)
    centres = scenario.centres(animal, np.full(len(animal), seconds))
    reach, places = scenario.model.design.covariates[HOME].typical, np.empty((len(animal), 2))
    for k in np.unique(animal):
        rows = np.flatnonzero(animal == k)
        box = centres[rows[0]] + np.array([[-reach], [reach]])
        places[rows] = _random_places(scenario, box, len(rows), seconds, rng)
    return places


def _random_places(scenario: Scenario, box: Floats, size: int, seconds: float, rng: Any) -> Floats:
    """Places drawn evenly from all that can be entered between two corners."""
    found = np.empty((0, 2))
    for _ in range(100):
        xy = rng.uniform(*box, (max(size, 10_000), 2))
        points = Points(xy[:, 0], xy[:, 1], scenario.crs, as_times(np.full(len(xy), seconds)))
        found = np.vstack([found, xy[scenario.habitable(points)]])
        if len(found) >= size:
            return found[:size]
    raise InputError(
        f"Next to nothing {'around the home' if scenario.homes else 'of the map'} can be entered: "
        "it is off the layers, NoData, excluded, outside the domain or of classes with no estimate."
    )


def require_habitable(scenario: Scenario, starts: Floats) -> None:
    points = Points(starts[:, 0], starts[:, 1], scenario.crs, as_times(starts[:, 3]))
    if (good := scenario.habitable(points)).all():
        return
    x, y = starts[good.argmin(), :2]
    why = "is in NoData, an excluded area or a class with no estimate, or outside the domain"
    if scenario.extent is not None:
        west, south, east, north = scenario.extent.bounds
        if not (west <= x <= east and south <= y <= north):
            why = (
                f"is off the map, which runs from x = {west:.0f} to {east:.0f} and y = "
                f"{south:.0f} to {north:.0f} in {crs_name(scenario.crs)}"
            )
    raise InputError(
        f"The start ({x:.10g}, {y:.10g}) {why}. Give another start=, as (x, y) in the model's "
        "CRS or as a GeoDataFrame in any."
    )
