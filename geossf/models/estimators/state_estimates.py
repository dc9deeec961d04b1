"""The numbers of a model with behavioural states."""

from dataclasses import dataclass

from geossf.models.design.design import Design
from geossf.models.estimators.estimates import Estimates
from geossf.models.solvers.markov.chain import Decoded, Layout, Parameters
from geossf.numerics.compiled import Floats


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What the steps in each state were like, each counted by its probability of being in it."""

    share: Floats
    mean_step: Floats
    mean_cosine: Floats
    duration: Floats
    """The mean number of steps for which the state lasts."""
    zeros: int
    """The steps of length zero, which are counted in these."""


@dataclass(frozen=True, kw_only=True)
class StateEstimates(Estimates):
    """The inherited arrays hold all parameters, in the order of `Layout`.

    In `params`, a state's movement coefficients are its kernel's natural parameters. `by_animal`
    has them less those of the tentative kernel, as with one state, and is never NaN. Its rows
    differ only in `home_`, and `by_animal_covariance` is of those columns alone, or else empty.
    """

    transitions: str
    fitted: Parameters
    """With values for what is not identified too, as simulation needs them."""
    budget: Budget
    gain: float
    """In log-likelihood, over the model with one state less."""
    decoded: Decoded | None = None
    """For each step that moved. It is not saved."""

    @property
    def states(self) -> int:
        return self.fitted.states

    def tentative(self, design: Design) -> Floats:
        """The coefficients that amount to the tentative kernel, with no selection."""
        return (self.fitted.beta[0] - self.by_animal[0, self.index.beta[0]]) * ~design.home_columns

    @property
    def index(self) -> Parameters:
        """Where each parameter is in the inherited arrays."""
        return Layout.of(self.fitted).index
