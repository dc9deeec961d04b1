"""Drawing steps by a race among candidates.

Candidates from a proposal arrive at the times T of a Poisson process, and each has a weight w, the
model's density over the proposal's. The one with the least T / w follows the model exactly. The
race stops when only a weight far above all those seen could still win. Fresh candidates then
estimate, for some steps, the chance that one would have: that is the sampler's error.

Random numbers are hashes of the track, the step and a count, so threads change nothing.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from geossf.numerics.compiled import Floats, Ints, compiled, inlined, pasted
from geossf.numerics.covariates import LandscapeArrays, Lookup, Scratch, extract
from geossf.numerics.elementary import exp, log, sincos
from geossf.numerics.terms import run

BATCH = 64
BINS = 256
MARGIN = 4.0
MOST_CANDIDATES = 2**20
AUDIT_EVERY = 8
_GOLDEN = uint64(0x9E3779B97F4A7C15)
_LENGTH, _TURN, _DIRECTION, _WEIGHT, _ARRIVAL, _SCORE = range(6)


class Outcome(IntEnum):
    FINE = 0
    TRAPPED = 1
    IMPROPER = 2


class CompiledTerms(NamedTuple):
    """A program whose outputs are the columns and then the guards.

    Length and turn come first among the columns, and those of the transitions come last.
    """

    code: Ints
    constants: Floats
    outputs: int
    transitions: int
    """The first column of the transitions."""
    probes: Floats
    """Lengths and turns, in pairs from inner to outer, over which a proper density falls."""


class Walkers(NamedTuple):
    """A row for each track. `state` is x, y, heading (NaN if unknown) and seconds since 1970."""

    keys: Ints
    state: Floats
    behaviour: Ints
    """The behavioural state of the last step. Most models have only the one."""
    coefficients: Floats
    """A row for each behavioural state."""
    logits: Floats
    """The coefficients of the log odds of going from each such state to each."""
    still: Floats
    """For each, the chance of a step of length zero."""
    inputs: Floats
    """The value of each input register that is not extracted from the landscape."""
    animal: Ints
    proposals: Floats
    """By animal and behaviour, the edges of equally likely bins of log length and of turn."""


@inlined
def _hash(key: int, count: int) -> Any:
    """SplitMix64."""
    z = uint64(key) + uint64(count) * _GOLDEN
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@inlined
def _uniform(bits: int) -> float:
    """A number strictly between 0 and 1, from the lowest 31 bits."""
    return (np.int32(bits & uint64(2**31 - 1)) + 0.5) * 2.0**-31


@inlined
def _from_bins(edges: Floats, u: float) -> tuple[float, float]:
    """A value, and the width of its bin."""
    k = np.int32(u * BINS)
    width = edges[uint64(k) + uint64(1)] - edges[uint64(k)]
    return edges[uint64(k)] + (u * BINS - k) * width, width


@compiled
def _propose(
    key: int, drawn: int, lengths: Floats, turns: Floats, heading: float, ends: Floats, c: Floats
) -> None:
    """A batch of candidates, with the logarithm of one over their density."""
    batch, x, y = range(uint64(ends.shape[1] - 1)), ends[0, BATCH], ends[1, BATCH]
    for i in batch:
        bits = _hash(key, 2 * (drawn + np.int64(i)))
        c[_LENGTH, i], c[_TURN, i] = _uniform(bits), _uniform(bits >> uint64(32))
    for i in batch:
        bits = _hash(key, 2 * (drawn + np.int64(i)) + 1)
        c[_ARRIVAL, i], c[_DIRECTION, i] = _uniform(bits), _uniform(bits >> uint64(32))
    for i in batch:
        c[_LENGTH, i], long = _from_bins(lengths, c[_LENGTH, i])
        c[_TURN, i], wide = _from_bins(turns, c[_TURN, i])
        c[_WEIGHT, i] = long * wide
    for i in batch:
        c[_WEIGHT, i] = log(c[_WEIGHT, i]) + c[_LENGTH, i]
    for i in batch:
        c[_LENGTH, i] = exp(c[_LENGTH, i])
    for i in batch:
        c[_ARRIVAL, i] = -log(c[_ARRIVAL, i])
    for i in batch:
        anywhere = 2 * np.pi * c[_DIRECTION, i]
        c[_DIRECTION, i] = anywhere if np.isnan(heading) else heading + c[_TURN, i]
    for i in batch:
        ends[1, i], ends[0, i] = sincos(c[_DIRECTION, i])
    for i in batch:
        ends[0, i] = x + c[_LENGTH, i] * ends[0, i]
    for i in batch:
        ends[1, i] = y + c[_LENGTH, i] * ends[1, i]


@pasted
def _weigh(
    terms: CompiledTerms, b: Floats, r: Floats, size: int, columns: Floats, c: Floats
) -> None:
    """Add the model's log density to the candidates' log weights. NaN rules a candidate out."""
    some = range(uint64(size))
    for k in range(2):
        for i in some:
            r[k, i] = c[k, i]
    run(terms.code, terms.constants, r, size, columns, np.int64(0))
    for k in range(len(b)):
        slope = b[k]
        for i in some:
            c[_WEIGHT, i] += slope * columns[k, i]
    for k in range(len(b), terms.outputs):
        for i in some:
            c[_WEIGHT, i] = c[_WEIGHT, i] if columns[k, i] == 0 else np.nan


@pasted
def _improper(terms: CompiledTerms, b: Floats, r: Floats, columns: Floats, c: Floats) -> bool:
    """Whether the density of log length fails to fall at either end, in the present habitat."""
    size = terms.probes.shape[1]
    for i in range(size):
        c[_LENGTH, i], c[_TURN, i] = terms.probes[0, i], terms.probes[1, i]
        c[_WEIGHT, i] = log(c[_LENGTH, i])
    _weigh(terms, b, r, size, columns, c)
    rising = False
    for i in range(0, size, 2):
        rising |= c[_WEIGHT, i + 1] >= c[_WEIGHT, i] - 1e-9
    return rising


@pasted
def _switch(
    terms: CompiledTerms, logits: Floats, r: Floats, columns: Floats, odds: Floats, u: float
) -> int:
    """The next behavioural state, given the coefficients of the log odds of each."""
    run(terms.code, terms.constants, r, np.int64(1), columns, np.int64(0))
    total = 0.0
    for state in range(len(logits)):
        logit = 0.0
        for k in range(logits.shape[1]):
            logit += logits[state, k] * columns[terms.transitions + k, 0]
        total += exp(logit)
        odds[state] = total
    state = 0
    while state < len(logits) - 1 and odds[state] < u * total:
        state += 1
    return state


@compiled
def advance(
    first: int,
    last: int,
    terms: CompiledTerms,
    arrays: LandscapeArrays,
    walkers: Walkers,
    done: int,
    times: Floats,
    slices: Floats,
    effort: int,
    hopeless: float,
    scratch: Scratch,
    ask: Callable[[int, int, float], None],
    out: Floats,
    report: Floats,
) -> None:
    """Fill `out[track, step]` with x, y, heading, length, turn and behaviour, after `done` steps.

    `times[track, step]` is what the clock reads as a step starts, in seconds since 1970.

    `report[track]` gets an `Outcome`, the steps taken, the sum of the errors that were measured,
    their number, and the number of candidates. All stops at the first track that fails, or once
    the sum of the errors is `hopeless`.
    """
    r, ends, covariates = scratch.registers, scratch.ends, arrays.covariates
    c, columns = np.empty((6, BATCH)), np.empty((terms.outputs, BATCH))
    least, margin = BATCH * effort, np.log(MARGIN * np.sqrt(effort))
    zero, one, batch, at_start = np.int64(0), np.int64(1), np.int64(BATCH), arrays.at_start
    errors = 0.0
    for track in range(first, last):
        x, y, heading = walkers.state[track, 0], walkers.state[track, 1], walkers.state[track, 2]
        behaviour = walkers.behaviour[track]
        for k in range(walkers.inputs.shape[1]):
            for i in range(BATCH):
                r[k, i] = walkers.inputs[track, k]
        for step in range(out.shape[1]):
            key = _hash(walkers.keys[track], done + step)
            seconds, dates = times[track, step], slices[track, step]
            ends[0, 0] = ends[0, 1] = ends[0, BATCH] = x
            ends[1, 0] = ends[1, 1] = ends[1, BATCH] = y
            extract(arrays, zero, len(covariates), one, seconds, dates, scratch, ask)
            for k in range(len(covariates)):
                register, value = covariates[k].register, r[covariates[k].register, 0]
                for i in range(uint64(BATCH if k < at_start else terms.probes.shape[1])):
                    r[register, i] = value
                for i in range(terms.probes.shape[1] if covariates[k].kind == Lookup.HOME else 0):
                    r[register, i] = max(abs(terms.probes[0, i] - value), 1.0)  # through home
            if walkers.logits.shape[1] > 1:
                bits = _hash(key, -1)
                logits = walkers.logits[track, behaviour]
                behaviour = _switch(terms, logits, r, columns, c[_SCORE], _uniform(bits))
                if _uniform(bits >> uint64(32)) < walkers.still[track, behaviour]:
                    heading = np.nan
                    for k, value in enumerate((x, y, heading, 0.0, np.nan, float(behaviour))):
                        out[track, step, k] = value
                    report[track, 1] += 1
                    continue
            out[track, step, 5] = behaviour
            b = walkers.coefficients[track, behaviour]
            lengths = walkers.proposals[walkers.animal[track], behaviour, 0]
            turns = walkers.proposals[walkers.animal[track], behaviour, 1]
            if _improper(terms, b, r, columns, c):
                report[track, 0] = Outcome.IMPROPER.value
                return

            best, top, clock, drawn, auditing, error = -np.inf, -np.inf, 0.0, zero, 0, 0.0
            while True:
                _propose(key, drawn, lengths, turns, heading, ends, c)
                extract(arrays, at_start, len(covariates), batch, seconds, dates, scratch, ask)
                _weigh(terms, b, r, batch, columns, c)
                drawn += BATCH
                if auditing:
                    for i in range(BATCH):  # how many like this would yet arrive in time to win
                        if c[_WEIGHT, i] - best > 0:
                            error += max(np.exp(c[_WEIGHT, i] - best) - clock, 0.0)
                    auditing -= BATCH
                    if auditing:
                        continue
                    report[track, 2] += error / least
                    report[track, 3] += 1
                    errors += error / least
                    if errors > hopeless:
                        return
                    break
                for i in range(BATCH):
                    clock += c[_ARRIVAL, i]
                    c[_ARRIVAL, i] = clock
                for i in range(uint64(ends.shape[1] - 1)):
                    c[_SCORE, i] = c[_WEIGHT, i] - log(c[_ARRIVAL, i])
                for i in range(BATCH):
                    top = c[_WEIGHT, i] if c[_WEIGHT, i] > top else top
                    if c[_SCORE, i] > best:
                        best, x, y = c[_SCORE, i], ends[0, i], ends[1, i]
                        out[track, step, 2] = c[_DIRECTION, i] % (2 * np.pi)
                        out[track, step, 3], out[track, step, 4] = c[_LENGTH, i], c[_TURN, i]
                if best == -np.inf:
                    if drawn >= MOST_CANDIDATES:
                        report[track, 0] = Outcome.TRAPPED.value
                        return
                elif drawn >= least and (
                    best >= top + margin - log(clock) or drawn >= MOST_CANDIDATES
                ):
                    if (done + step + track) % AUDIT_EVERY:
                        break
                    auditing = least
            out[track, step, 0], out[track, step, 1], heading = x, y, out[track, step, 2]
            report[track, 1] += 1
            report[track, 4] += drawn
