"""Used-habitat calibration: the habitat that a model predicts, against what was used."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geossf.availability.choices import Choices
from geossf.core.blocks import Block, Notes, Printable, Table
from geossf.core.dropped import Dropped
from geossf.core.errors import InputError, listing
from geossf.core.shards import only
from geossf.core.text import p_text
from geossf.models.design.design import MOVEMENT, Design
from geossf.models.results.fit import Fit
from geossf.models.results.model import source_of
from geossf.numerics.compiled import Bools, Floats, Ints
from geossf.validation.bins import binned, covariates_of
from geossf.validation.envelopes import (
    NullResiduals,
    animal_folds,
    bin_totals,
    global_envelope,
    widening,
)
from geossf.validation.predictions import (
    HoldOut,
    Progress,
    coefficients_by_animal,
    expected_uses,
    linear,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_DRAWS, MOST_DRAWS = 19, 100_000
_LEVEL = 0.05
_STRETCHES = 25  # long ones are nearly independent, and fewer could hardly show a misfit


def calibration(
    fit: Fit,
    *,
    by: str | None = None,
    folds: int | None = None,
    covariates: str | Iterable[str] = (),
    landscape: Any = None,
    draws: int = 1000,
    seed: int | None = 0,
    progress: Progress = None,
) -> "Calibration":
    """Set the habitat that held-out steps or fixes used against what the model predicts for them.

    Each covariate gets an envelope that a true model stays wholly inside 95% of the time. Use that
    leaves it points to a missing term, or to a curve where the model has a line.

    Parameters
    ----------
    fit, by, folds, progress
        As in `cross_validate`.
    covariates
        Layers or columns to check besides the model's own, such as those that it left out.
    landscape
        Where to find them, if not in the landscape that the model was fitted on. Without
        `covariates`, all its layers are checked.
    draws, seed
        For the envelope.

    Returns
    -------
    Calibration
        Prints a summary, and has `table()`, `curves()` and `plot()`.

    References
    ----------
    Fieberg, Forester, Street, Johnson, ArchMiller and Matthiopoulos (2018), Ecography 41:737-752.

    Examples
    --------
    >>> import geossf as gs
    >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
    >>> fit = gs.fit_issa("forest_end", steps, "sample_rasters")
    >>> check = gs.calibration(fit, covariates="elevation", draws=99)
    >>> check.table().query("not in_model")["covariate"].tolist()
    ['elevation_end']
    """
    if not isinstance(draws, Integral) or not FEWEST_DRAWS <= draws <= MOST_DRAWS:
        raise InputError(
            f"draws is a whole number, {FEWEST_DRAWS} to {MOST_DRAWS:,}; got {draws!r}."
        )
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise InputError(f"seed is a whole number, 0 or more; got {seed!r}.")
    hold_out = HoldOut.of(fit, by, folds)
    data, X = hold_out.problem.data.whole, hold_out.problem.matrices.whole.X
    found = covariates_of(fit, data, covariates, landscape)
    own = coefficients_by_animal(
        data.choices.animals, hold_out.problem.animals, fit.design, fit.estimates
    )
    fitted = expected_uses(linear(own, X, data.choices), data.choices, data.keep)
    cut = {name: binned(variable, data, fitted) for name, variable in found.items()}
    firsts = np.cumsum([0, *(len(each.bins) + 1 for each in cut.values())])
    bins = np.column_stack([each.of_row for each in cut.values()]) + firsts[:-1].astype(np.int32)
    counts, residuals = _counted(hold_out, bins, firsts[-1], draws, seed, progress)

    n = counts["used"][: firsts[1]].sum()
    curves, tests = [], []
    for (name, each), first in zip(cut.items(), firsts, strict=False):
        span = slice(first, first + len(each.bins))
        shares = counts[span].drop(columns="noise").reset_index(drop=True) / n
        excess = (shares["used"] - shares["predicted"]).to_numpy()
        noise, drawn = counts["noise"].to_numpy()[span], residuals[:, span]
        if _dependent(fit) or _sampled(data.choices):
            drawn = drawn * widening(noise, shares["predicted"].to_numpy())
        half_width, p = global_envelope(excess * n, drawn, noise)
        shares["lower"] = (shares["predicted"] - half_width / n).clip(lower=0)
        shares["upper"] = (shares["predicted"] + half_width / n).clip(upper=1)
        shares["outside"] = abs(excess * n) > half_width
        curves.append(pd.concat([each.bins, shares], axis=1))
        tests.append((name, name in fit.design.covariates, abs(excess).sum() / 2, p, p <= _LEVEL))
    return Calibration(
        hold_out.folds.by,
        hold_out.folds.how,
        fit.study.kind.used,
        round(n),
        _dependent(fit),
        pd.DataFrame(tests, columns=["covariate", "in_model", "misplaced", "p", "outside"]),
        pd.concat(curves, keys=cut, names=["covariate"]).reset_index(0).reset_index(drop=True),
        hold_out.dropped,
        hold_out.notes,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Printable):
    """Predicted and used habitat. `dropped` and `notes` say what could not be predicted."""

    by: str
    how: str
    unit: str
    n: int
    dependent: bool
    """Whether the envelope allows for autocorrelation."""
    tests: pd.DataFrame
    bins: pd.DataFrame
    dropped: Dropped
    notes: list[str]

    def table(self) -> pd.DataFrame:
        """A row for each covariate: `covariate in_model misplaced p outside`.

        `misplaced` is the share of predicted use that would have to move to another bin to match
        what was used. `outside` says that use leaves the envelope, which is when `p <= 0.05`.
        """
        return self.tests.copy()

    def curves(self) -> pd.DataFrame:
        """A row for each bin: `covariate label low high`, the shares `used predicted available`,
        the envelope from `lower` to `upper`, and whether use is `outside` it."""
        return self.bins.copy()

    def plot(self) -> "Figure":
        """For each covariate, what was available, predicted and used."""
        from geossf.plots.held_out import used_habitat

        return used_habitat(self.bins, self.tests)

    def blocks(self) -> list[Block]:
        """What is printed, and shown in the report."""
        rows = []
        for name, in_model, misplaced, p, outside in self.tests.itertuples(index=False):
            verdict = "OUTSIDE" if outside else "inside"
            rows.append([name, "yes" if in_model else "no", f"{misplaced:.1%}", p_text(p), verdict])
        failed = self.tests["covariate"][self.tests["outside"]]
        opening = f"Used-habitat calibration by {self.by}: {self.how} was predicted from the rest. "
        opening += f"The {self.n:,} held-out {self.unit} " + (
            f"leave the 95% envelope for {listing(failed)}: a term may be missing or of the wrong "
            "shape, or selection may differ among animals or times."
            if len(failed)
            else "stay inside the 95% envelope for every covariate."
        )
        if set(MOVEMENT) & set(failed):
            opening += " A kernel that fits poorly can by itself put habitat outside too."
        key = (
            "Misplaced is the share of predicted use that is in the wrong bin. A true model leaves "
            "each envelope 1 time in 20. "
        ) + (
            "The envelope allows for autocorrelation."
            if self.dependent
            else f"The envelope treats {self.unit} as independent."
        )
        header = ["Covariate", "in model", "misplaced", "p", "envelope"]
        return [opening, Table(header, rows, left=(0, 1, 4)), key, Notes(self.notes)]


def _counted(
    hold_out: HoldOut, bins: Ints, size: int, draws: int, seed: int | None, progress: Progress
) -> tuple[pd.DataFrame, Floats]:
    """Each bin's counts `used predicted available noise`, and draws of used less predicted."""
    fit, problem, rng = hold_out.fit, hold_out.problem, np.random.default_rng(seed)
    own = _own_columns(fit, problem.design, problem.random)
    residuals = NullResiduals(own, len(hold_out.folds.labels), size, draws, rng)
    if _sampled(problem.data.whole.choices):
        residuals.allow_for_sample(len(bins))
    used, predicted, available = np.zeros((3, len(bins)))
    stretch = fit.nobs / _STRETCHES if _dependent(fit) else None
    for fold, predictions in hold_out.predictions(progress):
        prediction = only(predictions)
        rows, held = prediction.rows, prediction.choices
        own = _own_columns(fit, prediction.design, prediction.random)
        expected = expected_uses(prediction.refitted(own, prediction.eta), held)
        used[rows] += held.case
        predicted[rows] += expected
        available[rows] += expected_uses(np.zeros(len(rows)), held)
        for part in animal_folds(prediction, expected, problem.matrices.whole.X, bins, stretch):
            residuals.add(fold, part)
    amounts = {"used": used, "predicted": predicted, "available": available}
    counts = {name: bin_totals(bins, each, size) for name, each in amounts.items()}
    return pd.DataFrame(counts | {"noise": residuals.noise()}), residuals.total()


def _own_columns(fit: Fit, design: Design, random: list[list[int]]) -> Bools:
    """The columns for which the model gives each animal a coefficient of its own."""
    own = (design.kernel_columns & (fit.n_states == 1)) | fit.estimator.each_alone
    own[[k for each in random for k in each]] = True
    return own


def _sampled(choices: Choices) -> bool:
    """Whether fixes are set against a mere sample of what was available."""
    return choices.method != "grid" and not choices.weight[choices.case].any()


def _dependent(fit: Fit) -> bool:
    """Whether the envelope allows for autocorrelation, as it does if the fit's intervals do."""
    source = source_of(fit)
    return "model" not in (source.cov, fit.estimates.cov) and source.choices.times() is not None
