"""The distributions that candidate steps come from. They set the speed, and not the result."""

from collections.abc import Iterator, Mapping

import numpy as np

from geossf.availability.homes import HOME
from geossf.core.errors import InputError
from geossf.models.design.design import MOVEMENT
from geossf.models.design.program import Variable, evaluate
from geossf.models.formula.expressions import Tree, factors_of, names_in
from geossf.numerics.compiled import Bools, Floats
from geossf.numerics.walking import BINS
from geossf.simulation.scenario import Scenario, is_movement

SHORTEST = 1e-60  # metres. With a gamma shape of 0.1, one step in a million is shorter.
_TURNS = np.linspace(-np.pi, np.pi, 1025)
_TEMPERED = 0.25  # the share of candidates from a flattened kernel, which reach into the tails


def longest(scenario: Scenario) -> float:
    """A length that no step passes: across the map or, if it has no edge, far out in the tail."""
    if grid := scenario.extent:
        return float(np.hypot(*np.multiply(grid.cell_size, (grid.width, grid.height))))
    return _far_out(scenario)


def probes(scenario: Scenario) -> Floats:
    """Pairs of very short and of very long steps, ahead and back."""
    far = max(longest(scenario), _far_out(scenario))
    short = [far, 2 * far] if scenario.min_length else [1e-30, 1e-40]
    return np.array([[*short, far, 2 * far] * 2, [0.0] * 4 + [np.pi] * 4])


def improper(animal: str, where: str = "") -> InputError:
    return InputError(
        f"The movement kernel of {animal} is improper{where}: ever longer or ever shorter steps "
        "are ever more likely, as when a shape or scale is below zero. See model.movement(), and "
        "simplify the terms with sl_, or exclude= the places beyond the covariates of the data."
    )


def movement_columns(
    scenario: Scenario, variables: Mapping[str, Variable], lengths: Floats, turns: Floats
) -> Floats:
    """The scenario's trees at these steps, with zero for those not about movement or home."""
    moving = [
        k
        for k, tree in enumerate(scenario.trees)
        if is_movement(tree, scenario) or _is_homing(tree, scenario)
    ]
    steps = _steps(scenario, variables, lengths, turns)
    columns = np.zeros((len(scenario.trees), len(lengths)))
    columns[moving] = evaluate(
        [scenario.trees[k] for k in moving], {**variables, **steps}, len(lengths)
    )
    return columns


def _is_homing(tree: Tree, scenario: Scenario) -> bool:
    """Whether `home_` is all that a tree reads of where a step goes."""
    covariates = scenario.model.design.covariates
    return [n for n in names_in(tree) if n in MOVEMENT or covariates[n].varies] == [HOME]


def is_proper(scenario: Scenario, variables: Mapping[str, Variable], b: Floats) -> Bools:
    """Whether lengths have a distribution in this habitat, for each row of coefficients."""
    lengths, turns = probes(scenario)
    variables = {**variables, **_steps(scenario, variables, lengths, turns)}
    columns = evaluate(scenario.trees, variables, len(lengths))
    columns[[{"sl_", HOME}.isdisjoint(names_in(tree)) for tree in scenario.trees]] = 0
    heights = scenario.slopes(b) @ columns + np.log(lengths)
    return ~(heights[..., 1::2] >= heights[..., ::2] - 1e-9).any(axis=-1)


def log_lengths(most: float, least: float = 0.0) -> Floats:
    """The edges of narrow bins of log length."""
    if least:
        return np.linspace(np.log(least), np.log(most), 1025)
    tiny = np.linspace(np.log(SHORTEST), np.log(most * 1e-8), 256, endpoint=False)
    return np.append(tiny, np.linspace(np.log(most * 1e-8), np.log(most), 1025))


def proposal(scenario: Scenario, animal: int, b: Floats) -> Floats:
    """The edges of equally likely bins of log length, and of turn.

    They follow the animal's kernel over the range of the covariates that change it.
    """
    edges = log_lengths(longest(scenario), scenario.min_length), _TURNS
    logs, turns = ((each[1:] + each[:-1]) / 2 for each in edges)
    median = list(scenario.model.kernels.values())[animal].lengths.ppf(np.array(0.5))
    steps = (
        np.append(np.exp(logs), np.full(len(turns), median)),
        np.append(np.full(len(logs), np.pi / 2), turns),
    )
    habitats = [c for c in movement_habitats(scenario, animal) if is_proper(scenario, c, b)]
    slopes = scenario.slopes(b)
    heights = [slopes @ movement_columns(scenario, c, *steps) for c in habitats] or [0 * steps[0]]
    of_length, of_turn = np.split(np.array(heights), [len(logs)], axis=1)
    return np.array([_bins(of_length + logs, edges[0]), _bins(of_turn, edges[1])])


def movement_habitats(scenario: Scenario, animal: int) -> Iterator[dict[str, Variable]]:
    """Typical covariates, and then each one that changes movement, over its range or classes."""
    typical, covariates = scenario.fixed(animal), scenario.model.design.covariates
    yield typical
    trees = [tree for tree in scenario.trees if is_movement(tree, scenario)]
    curved = names_in(*(f for tree in trees for f in factors_of(tree) if f[0] != "var"))
    for name in names_in(*trees):
        if name in scenario.sources and name not in MOVEMENT:
            seen = covariates[name]
            for value in seen.levels or np.linspace(
                seen.low, seen.high, 25 if name in curved else 2
            ):
                yield typical | {name: seen.encode(name, value)}


def _steps(
    scenario: Scenario, variables: Mapping[str, Variable], lengths: Floats, turns: Floats
) -> dict[str, Variable]:
    """Steps that head for home, and past it if they are long.

    Where an animal crosses its range between fixes, it is the home that limits its steps, and its
    kernel may be improper by itself.
    """
    steps = {"sl_": Variable(lengths), "ta_": Variable(turns)}
    if scenario.homes:
        steps[HOME] = Variable(np.maximum(abs(lengths - variables[HOME].values), 1))
    return steps


def _bins(heights: Floats, edges: Floats) -> Floats:
    """Equally likely bins of a mixture of densities. The first of them counts most."""
    heights = np.where(np.isfinite(heights), heights, -1e300)
    heights -= heights.max(axis=1, keepdims=True)
    plain, flat = (np.exp(power * heights) * np.diff(edges) for power in (1, 0.25))
    plain, flat = (each / each.sum(axis=1, keepdims=True) for each in (plain, flat))
    mass = (1 - _TEMPERED) * (plain[0] + plain.mean(axis=0)) / 2 + _TEMPERED * flat.mean(axis=0)
    bins = np.interp(np.linspace(0, 1, BINS + 1), np.append(0, np.cumsum(mass)), edges)
    bins[[0, -1]] = edges[[0, -1]]
    return bins


def _far_out(scenario: Scenario) -> float:
    tails = [k.lengths.ppf(np.array(1 - 1e-6)) for k in scenario.model.kernels.values()]
    return 20 * float(np.max(tails))
