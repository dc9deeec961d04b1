"""Saying where a prediction lies beyond the values that the model was fitted on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from geossf.core.dropped import log
from geossf.core.errors import listing
from geossf.core.text import interval
from geossf.models.design.design import Design
from geossf.models.design.limits import steep_covariates, with_humps
from geossf.models.design.program import Variable
from geossf.models.estimators.estimates import Estimates
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.numerics.compiled import Bools


class Outside:
    """The cells of a map in which some covariate is outside what was available."""

    def __init__(self, design: Design, shape: tuple[int, ...]) -> None:
        self.extents = design.extents
        self.cells = np.zeros(shape, bool)
        self.by_covariate = Counter[str]()
        self.mapped = 0

    def mark(self, rows: slice, variables: Mapping[str, Variable], mapped: Bools) -> None:
        """Take note of some rows of the map. Only cells that are `mapped` count."""
        marks = self.cells[rows].reshape(-1)
        self.mapped += int(mapped.sum())
        for name in variables.keys() & self.extents.keys():
            beyond = self.extents[name].excludes(variables[name].values) & mapped
            self.by_covariate[name] += int(beyond.sum())
            marks |= beyond

    def in_words(self, of: str = "the map") -> str:
        if not self.cells.any():
            return ""
        share = self.cells.sum() / self.mapped
        names = [name for name in self.extents if self.by_covariate[name]]
        ranges = (f"{name} ({interval(*self.extents[name][:2])})" for name in names)
        amount = (
            f"{share:.0%}" if share > 0.1 else f"{share:.1%}" if share > 0.001 else "Under 0.1%"
        )
        return f"{amount} of {of} is outside what was available of {listing(ranges)}."


def knowing_humps(design: Design, estimates: Estimates) -> Design:
    """The design, told which of its parabolas open downwards for every animal and state."""
    rows = np.vstack([estimates.params, estimates.by_animal])
    if isinstance(estimates, StateEstimates):
        rows = rows[:, estimates.index.beta.astype(int)].reshape(-1, len(design.columns))
    humps = with_humps(design.trees, design.extents, rows)
    known = {name: design.covariates[name]._replace(extent=each) for name, each in humps.items()}
    return replace(design, covariates=design.covariates | known)


def warn_of_values(design: Design, *given: Mapping[str, Variable]) -> None:
    """Say if values that a user gave are past the end of a curve."""
    extents = design.extents
    for name in steep_covariates(design.trees, extents):
        if any(extents[name].excludes(each[name].values).any() for each in given if name in each):
            span = interval(*extents[name][:2])
            log.warning(f"{name} was available from {span}. Beyond that, its curve is held level.")
