"""The run of many tracks behind a map of use: within a stated time, or until they agree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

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
from geossf.core.durations import SECOND, Duration, microseconds, spelled
from geossf.core.errors import InputError, listing
from geossf.landscape.grid import Grid
from geossf.landscape.places import Points
from geossf.models.results.fit import Fit
from geossf.models.results.states import state_index
from geossf.numerics.compiled import Ints
from geossf.numerics.walking import Walkers
from geossf.simulation.cautions import SAMPLE, cautions, sample_of
from geossf.simulation.classes import check_classes
from geossf.simulation.counts import GROUPS, Counts, habitat_at
from geossf.simulation.individuals import (
    Animals,
    Individuals,
    animal_indices,
    draw_individuals,
    is_new,
)
from geossf.simulation.map_grid import map_grid
from geossf.simulation.packing import as_times
from geossf.simulation.roaming import roaming
from geossf.simulation.scenario import Scenario
from geossf.simulation.starts import Places, make_starts, random_starts, read_time
from geossf.simulation.tracks import MOST_TRACKS, animals_in_turn
from geossf.simulation.use import MOST_R_HAT, SpaceUse
from geossf.simulation.walk import Walk

if TYPE_CHECKING:
    from distributed import Client

MOST_STEPS = 1_000_000_000
USUAL_STEPS = 1_000_000  # counted, unless the user says how many
_YEAR = 365.25 * 86_400  # seconds
PATIENCE = 64_000_000  # the steps after which a run stops waiting for convergence


@dataclass(frozen=True)
class UseRun:
    """What `space_use` was asked for."""

    model: Fit
    within: Duration | None = None
    start: Places | None = None
    time: Moment | None = None
    domain: PolygonsLike | None = None
    animal: Animals | None = None
    home: HomeLike | None = None
    state: int | None = None
    landscape: LandscapeLike | None = None
    exclude: MaskLike | None = None
    values: Mapping[str, float | str] | None = None
    every: Duration | None = None
    uncertainty: bool = False
    cell: float | None = None
    n_tracks: int | None = None
    n_steps: int | None = None
    seed: int | None = None
    client: "Client | None" = None
    progress: Progress = None

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario(
            self.model, self.landscape, self.exclude, self.values, self.domain, self.home
        )

    @cached_property
    def interval(self) -> float:
        """The seconds that a step takes."""
        return self.scenario.every(self.every)

    @cached_property
    def duration(self) -> int | None:
        """`within`, in steps."""
        if self.within is None:
            return None
        return _steps_within(self.within, self.interval, self.n_steps)

    def roaming(self) -> str | None:
        """Why the maps would not show a resident's own use, if they would not."""
        if self.start is not None:
            return None
        return roaming(self.scenario, self.animal, self.interval, self.duration, self.time)

    def refuse_roaming(self) -> None:
        if roams := self.roaming():
            raise InputError(f"{roams} To map dispersal instead, state start= and within=.")

    def result(self) -> SpaceUse:
        grid, state = map_grid(self.scenario, self.cell), state_index(self.model, self.state)
        if self.n_tracks is not None:
            whole_number(self.n_tracks, "n_tracks", 1, MOST_TRACKS)
        rng = np.random.default_rng(self.seed)
        if self.duration is None:
            return self._long_run(grid, state, rng)
        return self._within(self.duration, grid, state, rng)

    def _within(
        self, n_steps: int, grid: Grid, state: int | None, rng: np.random.Generator
    ) -> SpaceUse:
        scenario = self.scenario
        cycle = animals_in_turn(scenario, self.animal, self.start)
        wanted = self.n_tracks or min(USUAL_STEPS // n_steps, 200_000)
        size = _rounded_up(wanted, GROUPS * len(cycle))
        _require_feasible(size, n_steps)
        group = np.arange(size) // len(cycle) % GROUPS
        individuals = self._individuals(np.resize(cycle, size), group, rng)
        starts = make_starts(scenario, individuals.animal, self.start, self.time, None, rng)
        check_classes(scenario, starts[0])
        walk = Walk(scenario, starts, self.interval, n_steps, size * n_steps, self.client)
        counts = Counts(grid, group, state=state)
        _count(walk, walk.walkers(individuals, starts, rng), 0, n_steps, counts, 0, self.progress)
        within = spelled(n_steps * self.interval * SECOND)
        result = SpaceUse(counts, n_steps, within, None, walk.error, scenario)
        days = np.unique(as_times(starts[:, 3]).astype("datetime64[D]"))
        when = f"starting {days[0]}" + f" to {days[-1]}" * (len(days) > 1)
        return self._described(result, individuals, when)

    def _long_run(self, grid: Grid, state: int | None, rng: np.random.Generator) -> SpaceUse:
        if self.start is not None:
            raise InputError(
                "The long run has no start. For use from there, add within='30d', say."
            )
        scenario, n_steps = self.scenario, self.n_steps
        # Convergence is judged among tracks with the same coefficients, so each kind has several.
        cycle = animal_indices(self.model, self.animal)
        kinds = len(cycle)
        if drawn := self.uncertainty or is_new(self.model, self.animal):
            # A group's errors of estimation show only if every group has the same animals.
            unit = GROUPS * len(cycle) if self.uncertainty else len(cycle)
            kinds = _rounded_up(max((self.n_tracks or 64) // 2, GROUPS), unit)
        size = _rounded_up(max(self.n_tracks or 0, GROUPS, 2 * kinds), kinds)
        if n_steps is not None:
            _require_feasible(size, whole_number(n_steps, "n_steps", 4, MOST_STEPS))
        copy, kind = np.divmod(np.arange(size), kinds)
        of_kind = np.arange(kinds) // (len(cycle) if self.uncertainty else 1) % GROUPS
        individuals = self._individuals(np.resize(cycle, kinds), of_kind, rng).take(kind)

        seconds = read_time(self.time, scenario.seasonal)
        places = random_starts(scenario, individuals.animal, seconds, rng)
        starts = np.hstack([places, np.tile([np.nan, seconds], (size, 1))])
        if self.time is None and scenario.timed:  # so that a run of any length is of the whole year
            starts[:, 3] += rng.permutation(size) * _YEAR / size
        check_classes(scenario, starts[0])
        planned = size * (n_steps or USUAL_STEPS)
        walk = Walk(scenario, starts, self.interval, None, planned, self.client)

        strata = 1 if drawn else min(kinds, GROUPS // 2)
        group = of_kind[kind] if drawn else copy % -(-GROUPS // strata) * strata + kind % strata
        blank = partial(Counts, grid, group, strata, state)
        walkers = walk.walkers(individuals, starts, rng)
        result = _until_converged(walk, walkers, blank, kinds, n_steps, self.progress)
        day = as_times(seconds).astype("datetime64[D]")
        when = "over the year" if self.time is None else f"as on {day}"
        return self._described(result, individuals, when)

    def _described(self, result: SpaceUse, individuals: Individuals, when: str) -> SpaceUse:
        """The result with its cautions, and words for whose use it is and, if it matters, when."""
        notes = cautions(self.scenario, individuals, np.vstack(result.counts.sample))
        for note in notes:
            log.warning(note)
        words = [when] if self.scenario.timed else []
        if is_new(self.model, self.animal):
            words.insert(0, "by new animals")
        elif self.animal is not None:
            words.insert(0, f"by {listing(np.ravel(self.animal), 3)}")
        return replace(result, notes=notes, uncertain=self.uncertainty, subject=" ".join(words))

    def _individuals(self, animal: Ints, group: Ints, rng: np.random.Generator) -> Individuals:
        new = is_new(self.model, self.animal)
        return draw_individuals(
            self.scenario, animal, rng, new=new, uncertain=self.uncertainty, group=group
        )


def _until_converged(
    walk: Walk,
    walkers: Walkers,
    blank: Callable[[], Counts],
    kinds: int,
    n_steps: int | None,
    progress: Progress,
) -> SpaceUse:
    """Count the second half of a run. Unless its length is given, double it until it converges."""
    quarter = -(-(n_steps or 2 * USUAL_STEPS // len(walkers.state)) // 4)
    done, shown = 0, 0.0

    def tell(steps: float) -> None:
        # Each doubling takes half of what is left of the bar, as the end is not known.
        nonlocal shown
        share = (done + steps) / (4 * quarter)
        if progress:
            progress(share if n_steps else (shown := max(shown, share * goal)))

    goal = 0.5
    for stretch in walk.stretches(walkers, 0, 2 * quarter):
        done += stretch.shape[1] - 1
        tell(0)
    while True:
        counts = blank()
        for half in range(2):
            _count(walk, walkers, done, quarter, counts, half, lambda f, n=quarter: tell(f * n))
            done += quarter
        r_hat = counts.r_hat(kinds)
        if n_steps or r_hat <= MOST_R_HAT or 2 * done * len(walkers.state) > PATIENCE:
            if progress:
                progress(1.0)
            return SpaceUse(counts, done, None, r_hat, walk.error, walk.scenario)
        quarter, goal = 2 * quarter, (1 + goal) / 2


def _count(
    walk: Walk, walkers: Walkers, done: int, n_steps: int, counts: Counts, half: int, progress: Any
) -> None:
    scenario, taken, began = walk.scenario, 0, walkers.state[:, 3].copy()
    for stretch in walk.stretches(walkers, done, n_steps):
        x, y, length = stretch[:, 1:, :3].reshape(-1, 3).T
        clock, dates = walk.times(began, taken + np.arange(stretch.shape[1] - 1))
        counts.sample.append(sample_of(stretch, clock, SAMPLE * len(clock.T) / n_steps))
        times = as_times(dates.ravel())
        habitat = habitat_at(scenario.layers, Points(x, y, scenario.crs, times))
        if scenario.states > 1 and counts.state is None:
            habitat |= {f"state_[{k + 1}]": stretch[:, 1:, 4] == k for k in range(scenario.states)}
        counts.add(stretch, {"x_": x, "y_": y, "sl_": length} | habitat, half)
        taken += stretch.shape[1] - 1
        if progress:
            progress(taken / n_steps)


def _steps_within(within: Any, interval: float, n_steps: int | None) -> int:
    if n_steps is not None:
        raise InputError("within= sets the number of steps, so leave out n_steps.")
    if (steps := int(microseconds(within, "within") / SECOND / interval + 0.01)) < 1:
        raise InputError(f"within={within!r} is less than a step of {spelled(interval * SECOND)}.")
    return steps


def _rounded_up(count: int, unit: int) -> int:
    return max(-(-count // unit), 1) * unit


def _require_feasible(tracks: int, n_steps: int) -> None:
    if tracks * n_steps > MOST_STEPS or tracks > 2 * MOST_TRACKS:
        raise InputError(
            f"{tracks:,} tracks of {n_steps:,} steps pass the limit of {MOST_STEPS:,} steps or "
            f"{2 * MOST_TRACKS:,} tracks. Ask for fewer, or give fewer starts."
        )


def unconverged(result: SpaceUse) -> str:
    return (
        f"Long-run use has not converged in {result.n_steps:,} steps: tracks still depend on where "
        f"they began (R-hat {result.r_hat:.2f}, above {MOST_R_HAT}). Raise n_steps, choose a "
        "smaller domain= that is all connected, or map use within= a stated time."
    )
