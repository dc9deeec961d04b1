"""The figures of a fit. This gathers their numbers, and `plots` draws them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geossf.core.arguments import LandscapeLike
from geossf.landscape.landscape import Landscape
from geossf.models.design.design import MOVEMENT
from geossf.models.results import (
    animals,
    conditions,
    curve_figures,
    movement,
    prediction,
    responses,
    state_figures,
    states,
)
from geossf.models.results.backdrops import backdrop
from geossf.models.results.by_animal import each_alone
from geossf.models.results.model import Model
from geossf.models.results.summary import basis_columns
from geossf.models.solvers.intervals import half_width
from geossf.plots import effects, kernels
from geossf.plots.selection import selection
from geossf.plots.style import footnote


@dataclass(frozen=True)
class Figures:
    """What `fit.plot` gives. Each figure says beneath it what it holds fixed."""

    fit: Model

    def coefficients(self) -> Figure:
        """Each coefficient with its interval, for a round change in its term.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("elevation", steps, "sample_rasters")
        >>> fit.plot.coefficients().axes[0].get_yticklabels()[0].get_text()
        'elevation (per 100)'
        """
        tables, design = [], self.fit.design
        for state, fit in conditions.separately(self.fit).items():
            table, units = fit.table(), np.array(fit.study.per)
            table[["estimate", "lower", "upper"]] *= units[:, None]
            table["term"] += ["" if unit == 1 else f" (per {unit:,.12g})" for unit in units]
            table["term"] += f", state {state}" if state else ""
            # These mean little one by one: see kernels() and rss().
            hidden = fit.estimates.own | design.kernel_columns
            hidden |= design.smooth_columns | basis_columns(fit)
            tables.append(table if hidden.all() else table[~hidden])
        table = pd.concat(tables).sort_index(kind="stable").dropna(subset="estimate")
        return footnote(effects.coefficients(table), conditions.of_main_effects(design))

    def animals(self) -> Figure:
        """Each animal beside the population, term by term. A pooled fit is refitted by animal.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("forest", steps, "sample_rasters")
        >>> fit.plot.animals().axes[0].get_yticklabels()[-1].get_text()
        'population'
        """
        fit = self.fit if self.fit.estimates.variation else each_alone(self.fit)
        each, typical = animals.individuals(fit), animals.population(fit)
        reach = half_width(each["se"])
        each = each.assign(lower=each["estimate"] - reach, upper=each["estimate"] + reach)
        figure = effects.forest(each, typical[typical["sd"].notna()])
        held = self._held_by_kernels({}).replace("Held fixed", "Kernels hold fixed")
        return footnote(figure, f"{conditions.of_main_effects(fit.design)} {held}".strip())

    def kernels(self, *, state: int | None = None, **values: float | str) -> Figure:
        """Each animal's tentative and corrected kernel, or each state's over the observed steps.

        Parameters
        ----------
        state
            One behavioural state. By default, all.
        **values
            The covariates that movement interacts with, as in `fit.movement`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("sl_:forest_start", steps, "sample_rasters")
        >>> fit.plot.kernels(forest_start=1).get_supxlabel()
        'Held fixed: forest_start = 1.'
        """
        held = self._held_by_kernels(values)
        if self.fit.n_states > 1:
            return footnote(state_figures.kernels(self.fit, state, values), held)
        corrected = movement.correct(states.in_state(self.fit, state), values)[0]
        reach = [parts[0].tentative.ppf(np.array(0.97)) for parts in corrected.values()]
        longest = np.median(reach)
        grids = np.linspace(longest / 60, longest, 300), np.linspace(-np.pi, np.pi, 181)
        curves = [
            pd.DataFrame({"id_": animal, "kernel": kind, "part": k, "x": x, "y": each.pdf(x)})
            for animal, parts in corrected.items()
            for k, (part, x) in enumerate(zip(parts, grids, strict=True))
            for kind, each in part.densities().items()
        ]
        return footnote(kernels.densities(pd.concat(curves)), held)

    def transitions(self, name: str | None = None, **values: float | str) -> Figure:
        """Changes of behavioural state, and the share of time in each, over a covariate or the day.

        Parameters
        ----------
        name
            A covariate of the step's start, or "hour_". By default, the first of `transitions=`.
            For one that the transitions do not have, only the decoded shares are drawn.
        **values
            Other covariates of the transitions to fix, by name.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/resting.csv"), every="2h")
        >>> fit = gs.fit_issa("forest", steps, "sample_rasters", states=2, transitions="~ tod_")
        >>> [each.get_text() for each in fit.plot.transitions().axes[0].get_xticklabels()]
        ['day', 'twilight', 'night']
        """
        return state_figures.transitions(self.fit, name, values)

    def states(self, animal: str | None = None) -> Figure:
        """Tracks, coloured by the likeliest behavioural state of each step.

        Parameters
        ----------
        animal
            One animal's name. By default, the first nine.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/resting.csv"), every="2h")
        >>> fit = gs.fit_issa("forest", steps, "sample_rasters", states=2, transitions="~ tod_")
        >>> len(fit.plot.states().axes)
        4
        """
        return state_figures.tracks(self.fit, animal)

    def rss(
        self, name: str, *, animal: str | None = None, state: int | None = None, **values: Any
    ) -> Figure:
        """Selection over the used range of one covariate, against its mean or lowest class.

        There is a curve for each state, and for each class, season or time that it interacts with.

        Parameters
        ----------
        name
            The covariate.
        animal
            One animal's name, for its own slopes. By default, the population's.
        state
            One behavioural state. By default, all.
        **values
            Other covariates to fix, by name. A list of values gives a curve for each.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("elevation * forest", steps, "sample_rasters")
        >>> [each.get_text() for each in fit.plot.rss("elevation").legends[0].texts]
        ['0', '1']
        """
        found = responses.along(self.fit, name, animal, state, values)
        figure = effects.response(found.table, found.name, found.reference, found.legend)
        return footnote(figure, found.held)

    def smooths(self) -> Figure:
        """Each `s()` with its 95% band.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("s(hour_, by=forest)", steps, "sample_rasters")
        >>> fit.plot.smooths().axes[0].get_ylabel()
        'Slope of forest_end'
        """
        return curve_figures.smooths(self.fit)

    def scales(self) -> Figure:
        """The profile likelihood of each scale that `focal()` or `decay()` estimated.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("focal(forest, 50, 500)", steps, "sample_rasters")
        >>> fit.plot.scales().axes[0].get_xlabel()
        'Radius (m)'
        """
        return curve_figures.scales(self.fit)

    def map(
        self, landscape: LandscapeLike | None = None, *, state: int | None = None, **values: Any
    ) -> Figure:
        """The map of `fit.predict`, with the model's vector layers. Stripes are beyond the data.

        Parameters
        ----------
        landscape
            Other layers, such as a scenario. By default, those of the fit.
        state
            The behavioural state, for a model that has several.
        **values
            The other arguments of `fit.predict`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import geossf as gs
        >>> steps = gs.steps(gs.read_track("sample_rasters/collars.csv"), every="4h")
        >>> fit = gs.fit_issa("elevation + roads", steps, "sample_rasters")
        >>> fit.plot.map().legends[0].texts[0].get_text()
        'roads'
        """
        land = self.fit.landscape if landscape is None else Landscape(landscape)
        mapped = prediction.predict(states.selecting(self.fit, state), land, **values)
        return selection(mapped, backdrop(self.fit, land, mapped, state))

    def _held_by_kernels(self, values: dict[str, Any]) -> str:
        design = self.fit.design
        moving = [tree for tree in design.trees if not design.reads_habitat(tree)]
        personal = [name for name, each in design.covariates.items() if each.by_animal]
        given = design.read(values, ["_start"])
        names = conditions.in_terms(moving, {*MOVEMENT, *personal} - given.keys())
        return conditions.in_words(conditions.held_fixed(self.fit, names, given))
