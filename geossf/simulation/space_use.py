"""Where simulated animals spend their time: in the long run, or within a stated time."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from geossf.availability.centres import HomeLike
from geossf.core.arguments import (
    LandscapeLike,
    MaskLike,
    Moment,
    PolygonsLike,
    Progress,
)
from geossf.core.dropped import log
from geossf.core.durations import Duration
from geossf.models.results.fit import Fit
from geossf.simulation.individuals import Animals
from geossf.simulation.starts import Places
from geossf.simulation.use import SpaceUse
from geossf.simulation.use_run import UseRun, unconverged

if TYPE_CHECKING:
    from distributed import Client


def space_use(
    model: Fit,
    *,
    within: Duration | None = None,
    start: Places | None = None,
    time: Moment | None = None,
    domain: PolygonsLike | None = None,
    animal: Animals | None = None,
    home: HomeLike | None = None,
    state: int | None = None,
    landscape: LandscapeLike | None = None,
    exclude: MaskLike | None = None,
    values: Mapping[str, float | str] | None = None,
    every: Duration | None = None,
    uncertainty: bool = False,
    cell: float | None = None,
    n_tracks: int | None = None,
    n_steps: int | None = None,
    seed: int | None = None,
    client: "Client | None" = None,
    progress: Progress = None,
) -> SpaceUse:
    """Simulate many tracks, and map where they are and where they pass.

    Parameters
    ----------
    within
        A duration such as "30d", for use over that time from `start`. Without it, use is that of
        the long run, which has no start: tracks begin all over the map, and run until they agree.
    time
        When tracks start. In the long run, dated layers and `doy_` are held at this date.
    domain
        Polygons that animals do not leave. By default the edge is that of the rasters.
    state
        For a model with behavioural states, count only the steps in this one. By default, all.
    cell
        The side of the maps' cells in metres. By default it is the least multiple of the finest
        layer's that gives about 250,000 cells or fewer. Animals always see the layers as they are.
    n_tracks, n_steps
        How many tracks, rounded up so that all animals and starts have equally many; and for the
        long run their steps, of which the first half are not counted.
    model, start, animal, home, landscape, exclude, values, every
        As in `simulate`. Several animals count equally.
    uncertainty
        Whether each group of tracks draws its own coefficients. The tables' errors then include
        those of the fit.
    seed, client, progress
        As in `simulate`.

    Returns
    -------
    SpaceUse
        Maps of use, its error and corridors, with isopleths and a table of the habitat used.

    Examples
    --------
    >>> import geossf as gs
    >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150, every="4h")
    >>> result = gs.space_use(model, start=(499_400, 6_906_300), within="2d", n_tracks=32, seed=1)
    >>> result.n_steps, result.converged
    (12, True)
    """
    run = UseRun(**locals())
    if roams := run.roaming():
        log.warning("%s These maps show dispersal, and not a home range.", roams)
    result = run.result()
    if not result.converged:
        log.warning(unconverged(result))
    return result
