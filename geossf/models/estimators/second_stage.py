"""The second stage of a two-stage analysis: from animals' estimates to their population's."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geossf.models.design.sharing import Sharing
from geossf.models.solvers.jackknife import ClusterSums, Jackknife, without_cell
from geossf.models.solvers.meta import MetaAnalysis, pool
from geossf.models.solvers.newton import diagonals, profile
from geossf.numerics.compiled import Floats


class FirstStage(NamedTuple):
    """What the second stage takes from each animal: a row each."""

    estimates: Floats
    """NaN where an animal does not count."""
    variances: Floats
    coefficients: Floats
    """Where its likelihood is read: at its own maximum or, for a rare class, near the mean."""


@dataclass(frozen=True)
class SecondStage:
    """Arrays have a row for each animal, and a column for each family of terms."""

    families: list[list[int]]
    """The model's columns: one that an animal can estimate, then its products with properties."""
    moderators: list[Floats]
    """For each family, the properties of each animal."""
    estimates: Floats
    """NaN where an animal does not count."""
    variances: Floats

    @cached_property
    def pooled(self) -> list[MetaAnalysis]:
        return list(map(pool, self.estimates.T, self.variances.T, self.moderators))

    @property
    def params(self) -> Floats:
        return self._by_column([each.params for each in self.pooled])

    @property
    def between(self) -> Floats:
        """The variance among animals, of the first column of each family."""
        between = np.full(len(self.params), np.nan)
        between[[members[0] for members in self.families]] = [each.between for each in self.pooled]
        return between

    def over_animals(self) -> Jackknife:
        """The errors of the meta-analyses, as if they were a jackknife's."""
        se = self._by_column([np.sqrt(np.diag(each.covariance)) for each in self.pooled])
        dof = self._by_column([np.full(len(each.params), each.dof) for each in self.pooled])
        # Terms are pooled one at a time, so their correlation comes from the animals' residuals.
        influence = self._by_column([each.weights * each.residuals for each in self.pooled])
        length = np.linalg.norm(influence, axis=1, keepdims=True)
        influence /= np.where(length > 0, length, 1)
        correlation = influence @ influence.T
        np.fill_diagonal(correlation, 1)
        equal = np.tile(np.eye(len(se)), (len(self.estimates), 1, 1))
        return Jackknife("animal", correlation * np.outer(se, se), equal, dof)

    def without_each(self, over: str, cells: ClusterSums, sizes: Floats) -> Jackknife:
        """The second stage again without each cluster that animals share: a block or a pack.

        `cells` are by animal, and `sizes` are what the clusters count for.
        """
        alone = Sharing.nothing(*self.estimates.shape)
        whole = profile(cells.whole, alone.own, alone.free, diagonals(cells.whole.information))
        without, at = without_cell(cells, alone), (cells.cluster, cells.block)
        estimates = np.tile(self.estimates, (len(sizes), 1, 1))
        variances = np.tile(self.variances, (len(sizes), 1, 1))
        estimates[at] += without.own_step - whole.own_step[cells.block]
        before = diagonals(whole.own_covariance)[cells.block].clip(1e-300)
        variances[at] *= np.where(
            without.own_unknown, np.nan, diagonals(without.own_covariance) / before
        )

        params = []
        for k, (A, pooled) in enumerate(zip(self.moderators, self.pooled, strict=True)):
            y, variance = estimates[..., k], variances[..., k] + np.nan_to_num(pooled.between)
            root = np.where(np.isfinite(y) & (variance > 0), variance, np.inf)[..., None] ** -0.5
            found = np.linalg.pinv(root * A) @ (root * np.nan_to_num(y)[..., None])
            params.append(found[..., 0].T)
        moves = self._by_column(params)
        moves -= moves.mean(axis=1, keepdims=True)
        covariance = moves @ moves.T * (1 - 1 / len(sizes))
        shares = sizes[:, None, None] * np.eye(len(moves))
        return Jackknife(over, covariance, shares, np.full(len(moves), np.inf))

    def _by_column(self, of_families: list[Floats]) -> Floats:
        return np.concatenate(of_families)[np.argsort(np.concatenate(self.families))]
