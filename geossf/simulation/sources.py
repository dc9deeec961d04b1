"""Where each variable of a model comes from, when there are no data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geossf.availability.homes import HOME
from geossf.core.durations import SECOND
from geossf.core.errors import InputError
from geossf.core.names import TIME_NAMES, decode
from geossf.landscape.clock import labels_of, time_terms
from geossf.landscape.landscape import Landscape, suffixes_of
from geossf.landscape.layer import ELAPSED, LINE_STATISTICS, Layer, naming
from geossf.landscape.places import Points, Segments
from geossf.landscape.temporal.seasons import Temporal
from geossf.models.design.design import MOVEMENT, Design
from geossf.models.design.program import Variable
from geossf.models.formula.expressions import Tree, factors_of, names_in, renamed
from geossf.numerics.compiled import Floats


class CovariateSource(NamedTuple):
    """A layer and where on a step it is read; or, with no layer, a term of the clock."""

    name: str
    layer: Layer | None
    where: str
    """A suffix such as "end", which also says when during the step it is read."""
    share_of: str | None = None
    mask: bool = False
    """Whether a missing value counts as zero."""

    @property
    def categories(self) -> tuple[str, ...] | None:
        if self.layer is None:
            return labels_of(self.name)
        return None if self.share_of else self.layer.categories

    @property
    def of_time(self) -> bool:
        """Whether it depends on the time alone."""
        return self.layer is None or isinstance(self.layer, Temporal)

    @property
    def shared(self) -> bool:
        """Whether all the steps from one start have the same value."""
        return self.where == "start" or self.of_time

    @property
    def elapsed(self) -> float:
        """How much of the step's duration has passed when it is read; 0 if that is all one."""
        return ELAPSED[self.where] if self.layer is None or self.layer.dated else 0.0

    def sample(self, start: Points, ends: Points, every: float) -> Floats:
        """Its values for steps of `every` seconds from one start, or one value if they share it.

        Both carry the time at which the steps start. `start` may also hold one for each step.
        """
        if self.elapsed and start.t is not None and ends.t is not None:
            later = np.timedelta64(round(self.elapsed * every * SECOND), "us")
            start, ends = replace(start, t=start.t + later), replace(ends, t=ends.t + later)
        if self.layer is None:
            return time_terms([self.name], start)[self.name]
        with naming(self.name):
            if self.where not in LINE_STATISTICS:
                values = self.layer.at(start if self.shared else ends)
                return np.nan_to_num(values) if self.mask else values
            ends = start if self.shared else ends
            steps = Segments(start[np.arange(len(ends)) % len(start)], ends)
            values = self.layer.along(steps, self.where)
        if self.share_of is None:
            return values
        labels = self.layer.categories or ()
        return values[labels.index(self.share_of)] if self.share_of in labels else 0 * values[0]


def find_sources(
    design: Design, land: Landscape | None, given: Mapping[str, Variable]
) -> dict[str, CovariateSource]:
    """The source of each variable that is not the step itself, given, or the animal's own."""
    sources = {}
    for name in names_in(*design.trees, *design.transition_trees, *design.guards):
        covariate, parts = design.covariates[name], decode(name)
        found = land.resolve(parts.stem) if land is not None else None
        if name in (*MOVEMENT, HOME) or name in given:
            continue
        if name in TIME_NAMES:
            sources[name] = CovariateSource(name, None, parts.position or "start")
        elif land is not None and found and (found[1] or covariate.varies):
            source = CovariateSource(found[0], land[found[0]], found[1] or "end", parts.label)
            _check_layer(source, land[found[0]], name, design)
            sources[name] = source
        elif covariate.varies or parts.position == "start":
            raise InputError(
                f"The model reads {name}, and the landscape has no layer '{parts.layer}'. Pass "
                f"landscape= with that layer or, to hold it fixed, values={{'{name}': ...}}."
            )
        elif not covariate.by_animal and covariate.low != covariate.high:
            raise InputError(
                f"The model reads {name}, which changes from step to step and is no layer. "
                f"Hold it fixed with values={{'{name}': ...}}."
            )
    return sources


def next_start_guards(
    design: Design, sources: dict[str, CovariateSource]
) -> tuple[dict[str, CovariateSource], list]:
    """Sources and guards that keep a step from ending where the next one could not start."""
    starts = {n for n, source in sources.items() if source.where == "start" and not source.of_time}
    ahead = {name: sources[name]._replace(where="end") for name in sorted(starts)}
    known = {source: name for name, source in sources.items()}
    names = {name: known.get(source, f"{name} ahead") for name, source in ahead.items()}

    def at_start(tree: Tree) -> bool:
        return bool(names_in(tree)) and {*names_in(tree)} <= starts

    def trees() -> Iterator[Tree]:
        yield from filter(at_start, design.guards)
        yield from (defined(("var", name)) for name in ahead)
        for tree in (*design.trees, *design.transition_trees):
            yield from (defined(factor) for factor in factors_of(tree) if at_start(factor))

    guards = [renamed(tree, names.__getitem__) for tree in trees()]
    return {names[name]: source for name, source in ahead.items()}, guards


def defined(tree: Tree) -> Tree:
    """A guard against the places where a tree has no value."""
    return ("mul", tree, ("const", 0.0))


def _check_layer(source: CovariateSource, layer: Layer, name: str, design: Design) -> None:
    if source.where not in suffixes_of(layer):
        raise InputError(
            f"The model reads {name}, which the layer '{source.name}' ({layer.describe()}) does "
            "not give. Use the kind of layer that the model was made with."
        )
    expects_classes = design.covariates[name].labelled or source.share_of is not None
    if expects_classes != bool(layer.categories):
        has, wants = ("numbers", "classes") if expects_classes else ("classes", "numbers")
        raise InputError(
            f"The layer '{source.name}' holds {has}, and the model has it as {wants}. "
            "Say how to read it with gs.layers.raster(..., categories=)."
        )
