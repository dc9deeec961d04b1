"""A plain map of use, which is refused where it would mislead."""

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
from geossf.core.durations import Duration
from geossf.core.errors import InputError
from geossf.models.results.fit import Fit
from geossf.simulation.individuals import Animals
from geossf.simulation.starts import Places
from geossf.simulation.use_run import UseRun, unconverged

if TYPE_CHECKING:
    from distributed import Client
    from xarray import DataArray


def utilization(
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
) -> "DataArray":
    """The share of its time that an animal spends in each cell.

    This is `space_use(model, ...).use`. A long run that has not converged is an error here, as a
    plain map could not say so. So is a resident's own use, with no `start`, from a model whose
    animals would roam far beyond its range: that model needs `home_`.

    Parameters
    ----------
    model, within, start, time, domain, animal, home, state, landscape, exclude, values, every
        As in `space_use`.
    uncertainty, cell, n_tracks, n_steps, seed, client, progress
        As in `space_use`.

    Returns
    -------
    DataArray
        A map that sums to 1.

    Examples
    --------
    >>> import geossf as gs
    >>> model = gs.make_model({"forest": 1}, "sample_rasters", shape=2, scale=150, every="4h")
    >>> use = gs.utilization(model, start=(499_400, 6_906_300), within="2d", n_tracks=32, seed=1)
    >>> round(float(use.sum()), 6)
    1.0
    """
    run = UseRun(**locals())
    run.refuse_roaming()
    result = run.result()
    if not result.converged:
        raise InputError(f"{unconverged(result)} space_use(...) gives the maps as they are.")
    return result.use
