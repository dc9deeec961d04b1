"""Running the compiled walk, and holding its error below a stated limit."""

import ctypes
import logging
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from geossf.availability.homes import HOME
from geossf.core.arguments import Progress
from geossf.core.dropped import log
from geossf.core.errors import InputError, listing
from geossf.core.shards import Shards, copies
from geossf.core.threads import in_threads
from geossf.landscape.places import Points
from geossf.models.design.design import MOVEMENT
from geossf.models.design.program import Program
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.numerics.compiled import Floats, Ints
from geossf.numerics.covariates import LandscapeArrays, Lookup, Scratch
from geossf.numerics.walking import (
    AUDIT_EVERY,
    BATCH,
    BINS,
    MOST_CANDIDATES,
    CompiledTerms,
    Outcome,
    Walkers,
    advance,
)
from geossf.simulation.individuals import Individuals
from geossf.simulation.packing import PackedLandscape, as_times
from geossf.simulation.proposals import improper, probes, proposal
from geossf.simulation.scenario import Scenario
from geossf.simulation.sources import defined

TOLERANCE = 0.001
"""The most that a step may differ from the model's, in total variation, on average."""
MOST_EFFORT = 1024
_FAR_TOO_WRONG = 4  # times the tolerance; a stretch is given up as soon as it must pass that
SMALL_JOB = 100_000  # steps; fewer get more candidates, as they leave little to measure error by
_STEPS_AT_ONCE = 32_768  # of one group
_GROUP_TRACKS, _GROUP_STEPS, _MOST_GROUPS = 16, 250_000, 128
_DAY = 86_400  # seconds
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_double)


class Walk:
    """Tracks in one scenario, about `planned` steps in all.

    Each row of `starts` is x, y, heading and seconds since 1970. Dated layers are read for
    `n_steps` from there or, if that is None, are held at the date of the start. If all tracks share
    that date, the clock then repeats its day.

    `tracks` go at a time, by default one from each start. Many go in groups, each a task for a
    Dask `client`. The job alone sets the groups, so the tracks are the same anywhere.
    """

    def __init__(
        self,
        scenario: Scenario,
        starts: Floats,
        every: float,
        n_steps: Any,
        planned: int,
        client: Any = None,
        tracks: int | None = None,
    ) -> None:
        self.scenario, self.every, self.held = scenario, every, n_steps is None
        self._duration = 0.0 if self.held else every  # as dated layers see it
        first = starts[:, 3].min()
        last = np.max(starts[:, 3] + (0 if self.held else every * (n_steps - 1)))
        period = np.array([first, last])
        self.packed = PackedLandscape(scenario, starts[:, [0, 1, 3]], period, self._duration)
        self.date, self._one_day = starts[0, 3], self.held and not np.ptp(starts[:, 3])

        if scenario.min_length:
            log.warning(
                "The model has no steps under %g m, so its animals never rest, and go further than "
                "real ones. To simulate rests too, fit states=2.",
                scenario.min_length,
            )

        # The compiled loop finds length and turn in the first two registers.
        trees = [*(defined(("var", name)) for name in MOVEMENT), *scenario.trees]
        transitions = len(trees)
        trees += [*scenario.model.design.transition_trees, *scenario.guards]
        categories = {name: each.categories for name, each in scenario.fixed(0).items()}
        categories |= {name: source.categories for name, source in scenario.sources.items()}
        self.program = Program(trees, categories)
        self.terms = CompiledTerms(
            self.program.code, self.program.constants, len(trees), transitions, probes(scenario)
        )
        covariates = self.packed.arrays.covariates
        covariates["register"] = [self.program.inputs.index(name) for name in self.packed.names]
        for record, name in zip(covariates, self.packed.names, strict=True):
            record["later"] = every * scenario.sources[name].elapsed if name != HOME else 0.0

        self._proposals = np.zeros((len(scenario.model.kernels), scenario.states, 2, BINS + 1))
        self._least = int(np.clip(SMALL_JOB // planned, 1, 64))
        if asked := np.array(self.packed.names)[covariates["kind"] == Lookup.IN_PYTHON].tolist():
            self._least = 1
            log.log(
                logging.WARNING if planned > 10_000 else logging.INFO,
                "Simulation is about 50 times slower with %s, which cannot be held as arrays. "
                "For a very large raster, a smaller domain= cures that.",
                listing(dict.fromkeys(scenario.sources[name].name for name in asked)),
            )
        self._totals = np.zeros(4)
        tracks = tracks or len(starts)
        groups = min(tracks // _GROUP_TRACKS, planned // _GROUP_STEPS, _MOST_GROUPS)
        self._efforts = [self._least] * max(groups, 1)
        self._copies: Shards = copies(copy(self), len(self._efforts), client)

    @property
    def error(self) -> float:
        """The measured bound on the mean total variation between a drawn step and the model's."""
        return float(self._totals[1] / max(self._totals[2], 1))

    @property
    def candidates(self) -> float:
        """How many a step has taken, on average."""
        return float(self._totals[3] / self._totals[0])

    def walkers(
        self, individuals: Individuals, starts: Floats, rng: np.random.Generator
    ) -> Walkers:
        animals, firsts, kind = np.unique(
            individuals.animal, return_index=True, return_inverse=True
        )
        inputs = np.zeros((len(animals), len(self.program.inputs)))
        for row, animal, first in zip(inputs, animals, firsts, strict=True):
            fixed = self.scenario.fixed(animal)
            row[:] = [fixed[n].values[0] if n in fixed else 0 for n in self.program.inputs]
            if not self._proposals[animal].any():
                for state, b in enumerate(individuals.coefficients[first]):
                    self._proposals[animal, state] = proposal(self.scenario, animal, b)
        keys = rng.integers(2**64, size=len(starts), dtype=np.uint64)
        behaviour, estimates = np.zeros(len(starts), np.int64), self.scenario.model.estimates
        if isinstance(estimates, StateEstimates):
            behaviour = rng.choice(estimates.states, len(starts), p=estimates.budget.share)
        unweighed = 2, individuals.logits.shape[3]
        return Walkers(
            keys,
            starts.copy(),
            behaviour,
            np.pad(self.scenario.slopes(individuals.coefficients), ((0, 0), (0, 0), unweighed)),
            np.ascontiguousarray(individuals.logits),
            np.ascontiguousarray(individuals.still),
            inputs[kind],
            individuals.animal,
            self._proposals,
        )

    def stretches(self, walkers: Walkers, done: int, n_steps: int) -> Iterator[Floats]:
        """Move walkers on from step `done`. A stretch's first fix is the last of the one before.

        Each is `[track, fix, (x, y, length, turn, behaviour)]`, of the step that ends at the fix.
        """
        tracks, stop = len(walkers.state), done + n_steps
        bounds = np.arange(len(self._efforts) + 1) * tracks // len(self._efforts)
        size = max(_STEPS_AT_ONCE * len(self._efforts) // tracks, 1)
        size = int(min(size, self.packed.steps_at_once(walkers.state[:, 3])))
        for first in range(done, stop, size):
            groups = [_some(walkers, slice(*span)) for span in pairwise(bounds)]
            each = list(zip(groups, self._efforts, strict=True))
            answers = self._copies.ask(Walk._checked, first, min(size, stop - first), each=each)
            taken, totals, self._efforts[:] = zip(*answers, strict=True)
            steps = np.concatenate(taken)
            self._totals += np.sum(totals, axis=0)
            before = np.pad(walkers.state[:, None, :2], ((0, 0), (0, 0), (0, 3)))
            before[:, 0, 4] = walkers.behaviour
            walkers.state[:, :3], walkers.behaviour[:] = steps[:, -1, :3], steps[:, -1, 5]
            walkers.state[:, 3] += steps.shape[1] * self.every
            yield np.concatenate([before, steps[:, :, [0, 1, 3, 4, 5]]], axis=1)

    def paths(self, walkers: Walkers, n_steps: int, progress: Progress = None) -> Floats:
        """All the stretches of some tracks, joined."""
        paths, done = np.empty((len(walkers.state), n_steps + 1, 5)), 0
        for stretch in self.stretches(walkers, 0, n_steps):
            first = int(done > 0)
            paths[:, done + first : done + stretch.shape[1]] = stretch[:, first:]
            done += stretch.shape[1] - 1
            if progress:
                progress(done / n_steps)
        return paths

    def times(self, began: Floats, steps: Ints) -> tuple[Floats, Floats]:
        """By track and step: what the clock reads, and when dated layers are read."""
        clock = began[:, None] + self.every * steps
        if not self.held:
            return clock, clock
        if self._one_day:
            clock = self.date + (clock - self.date) % _DAY
        return clock, np.full_like(clock, self.date)

    def _checked(
        self, walkers: Walkers, effort: int, done: int, size: int
    ) -> tuple[Floats, Floats, int]:
        """The next steps, drawn again with more effort until their error is small enough.

        Also gives the sums of their reports, and the effort that the steps after them should get.
        """
        clock, times = self.times(walkers.state[:, 3], np.arange(size))
        arrays, slices = self.packed.during(times)
        if self.scenario.homes:
            centres = self.scenario.centres(walkers.animal.repeat(size), times.ravel())
            slices = np.concatenate([slices, centres.reshape(*times.shape, 2)], axis=2)
        hopeless = _FAR_TOO_WRONG * TOLERANCE * len(times) * (size // AUDIT_EVERY + 1)
        while True:
            out, report = np.empty((len(times), size, 6)), np.zeros((len(times), 5))
            grain = max(2_000 // (size * effort), 1)
            given = arrays, walkers, done, clock, slices, effort, hopeless, out, report
            in_threads(self._part, len(times), *given, grain=grain)
            for track in np.flatnonzero(report[:, 0])[:1]:
                raise self._failure(walkers, track, done, out[track], report[track])
            totals = report[:, 1:].sum(axis=0)
            error = totals[1] / max(totals[2], 1)
            if error <= TOLERANCE:
                break
            if effort >= MOST_EFFORT:
                raise InputError(
                    "Selection is so strong that steps cannot be drawn accurately: rare places "
                    "outweigh all the others in reach. Check the units of the layers against the "
                    "coefficients, and look for extreme cells, such as an undeclared NoData value."
                    + " With home_, start nearer the centre."
                    * bool(self.scenario.homes)
                )
            effort *= 2 if error < _FAR_TOO_WRONG * TOLERANCE else 4
        return out, totals, max(effort // 2, self._least) if error < TOLERANCE / 10 else effort

    def _part(
        self,
        first: int,
        last: int,
        arrays: LandscapeArrays,
        walkers: Walkers,
        done: int,
        clock: Floats,
        slices: Floats,
        effort: int,
        hopeless: float,
        *outputs: Floats,
    ) -> None:
        sources = self.scenario.sources
        classes = max(
            (len(s.layer.categories or ()) for s in sources.values() if s.layer), default=0
        )
        scratch = Scratch(
            np.zeros((self.program.registers, BATCH)),
            np.zeros((2, BATCH + 1)),
            np.zeros((2, BATCH + 1)),
            np.zeros((classes + 1, BATCH)),
            np.zeros(len(arrays.edges)),
        )
        raised: list[BaseException] = []

        def ask(k: int, size: int, seconds: float) -> None:
            values: Any = 0.0
            try:
                values = 0.0 if raised else self._answer(k, scratch.ends[:, : size + 1], seconds)
            except BaseException as error:  # it cannot pass through compiled code
                raised.append(error)
            scratch.registers[arrays.covariates["register"][k], :size] = values

        given = self.terms, arrays, walkers, done, clock, slices, effort, hopeless
        advance(first, last, *given, scratch, _CALLBACK(ask), *outputs)
        if raised:
            raise raised[0]

    def _answer(self, k: int, ends: Floats, seconds: float) -> Floats:
        name = self.packed.names[k]
        every = self.every
        if self.held and self.scenario.sources[name].layer is not None:
            seconds, every = self.date, 0.0
        points = Points(
            ends[0], ends[1], self.scenario.crs, as_times(np.full(len(ends[0]), seconds))
        )
        return self.scenario.sample(points[-1:], points[:-1], every, [name])[name].values

    def _failure(
        self, walkers: Walkers, track: int, done: int, steps: Floats, report: Floats
    ) -> InputError:
        taken = int(report[1])
        x, y = steps[taken - 1, :2] if taken else walkers.state[track, :2]
        animal = list(self.scenario.model.kernels)[walkers.animal[track]]
        where = f" at ({x:.0f}, {y:.0f}), after {done + taken:,} steps"
        if report[0] == Outcome.IMPROPER:
            return improper(animal, where)
        return InputError(
            f"A track of {animal} is trapped{where}: none of {MOST_CANDIDATES:,} candidate steps "
            "is possible. All around it is NoData, excluded or a class with no estimate, or the "
            "model has no estimate for that time. Start elsewhere, or fill the gaps in the layers."
        )


def _some(walkers: Walkers, tracks: slice) -> Walkers:
    *own, proposals = walkers
    return Walkers._make([*(array[tracks] for array in own), proposals])
