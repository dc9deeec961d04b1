"""A methods paragraph with the run's own numbers, and its references."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import geossf
from geossf.core.blocks import Block, Notes, Statement
from geossf.core.durations import SECOND, rounded, spelled
from geossf.models.formula.expressions import names_in
from geossf.models.results import wording
from geossf.output.results import Results
from geossf.simulation.counts import GROUPS

_MODELS = {
    "issa": Statement(
        "an integrated step selection model by conditional likelihood", ("Avgar et al. 2016",)
    ),
    "ssf": Statement(
        "a step selection function by conditional likelihood", ("Fortin et al. 2005",)
    ),
    "rsf": Statement(
        "a resource selection function, as a point process", ("Warton and Shepherd 2010",)
    ),
    "rspf": Statement(
        "a logistic resource selection probability function", ("Lele and Keim 2006",)
    ),
    "logistic": Statement("a resource selection probability function by logistic regression"),
}


def describe(results: Results) -> list[Block]:
    statements = [*_data(results), *_model(results), *_checks(results), *_simulation(results)]
    statements.append(Statement(f"All this was done with geossf {geossf.__version__}"))
    known = tomllib.loads(Path(__file__).with_name("references.toml").read_text(encoding="utf-8"))
    cited = sorted({source for each in statements for source in each.sources})
    paragraph = " ".join(f"{each.for_paper()}." for each in statements)
    return [paragraph, Notes([known[source] for source in cited], "References")]


def _data(results: Results) -> Iterator[Statement]:
    track, every = results.track, results.fit.study.every
    if track is not None:
        animals, period = track["id_"].nunique(), ""
        if "t_" in track:
            first, last = track["t_"].min(), track["t_"].max()
            period = f", taken from {first.day} {first:%B %Y} to {last.day} {last:%B %Y}"
        yield Statement(
            f"We used {len(track):,} locations of {animals} animal{'s' * (animals > 1)}{period}"
        )
    options = results.fit.provenance.get("options", {})
    if rules := list(_cleaning(options.get("clean", {}))):
        yield Statement(f"Before that, we had removed {'; '.join(rules)}")
    elif track is not None:
        yield Statement("We applied no cleaning rule beyond leaving out unusable records")
    if kept := list(_kept(options.get("keep", {}))):
        yield Statement(f"We kept only {'; '.join(kept)}")
    if results.steps is None and (thinned := options.get("steps", {}).get("every")):
        yield Statement(f"The locations had been thinned to one every {thinned}")
    if results.steps is not None and every:
        yield Statement(
            f"The locations gave {len(results.steps):,} steps of {spelled(rounded(every * SECOND))}"
        )


def _cleaning(rules: Mapping[str, Any]) -> Iterator[str]:
    """What each option of `clean` removes."""

    def speed(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:g} m/s"

    for name, value in rules.items():
        match name, value:
            case "max_speed", _:
                yield f"the fewest fixes that left no move faster than {speed(value)}"
            case "max_dop", _:
                yield f"fixes with a dilution of precision above {value:g}"
            case "min_fix", _:
                yield f"fixes that were not {'3D' if value == '3d' else value}"
            case "deployments", _:
                yield "fixes outside the collars' deployments"
            case "skip_first", _:
                yield f"the first {value} after each capture"
            case "spike", (fastest, angle):
                yield f"spikes faster than {speed(fastest)} and sharper than {angle:g}°"
            case "stationary", (metres, duration):
                yield f"ends of tracks that stayed within {metres:g} m for {duration} or more"


def _kept(keep: Mapping[str, Any]) -> Iterator[str]:
    phrases = {
        "animals": "the animals",
        "since": "locations from",
        "until": "locations up to",
        "season": "locations in",
        "where": "locations with",
    }
    for name, value in keep.items():
        yield f"{phrases.get(name, name)} {_listed(value)}"


def _listed(value: Any) -> str:
    if isinstance(value, Mapping):
        return " and ".join(f"{name} = {_listed(each)}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _model(results: Results) -> Iterator[Statement]:
    fit = results.fit
    study, estimates, columns = fit.study, fit.estimates, fit.design.columns
    used, available = study.kind.value
    yield wording.comparison(fit).after("We compared")
    if fit.kernels:
        yield Statement("Tentative kernels were fitted to the observed steps by maximum likelihood")
    yield _MODELS[fit.kind].after(
        f"To {fit.nobs:,} {used} and {study.available:,} {available} of {len(study.animals)} "
        f"animal{'s' * (len(study.animals) > 1)} we fitted"
    )
    yield Statement(f"Its terms were {', '.join(dict.fromkeys(each.term for each in columns))}")
    if estimates.own.any() and len(study.animals) > 1:
        own = (column.name for column, yes in zip(columns, estimates.own, strict=True) if yes)
        yield Statement(f"Each animal had its own coefficients for {', '.join(own)}")
    if estimates.variation and estimates.variation.random.any():
        yield Statement(f"The slopes of {', '.join(fit.random_sd.index)} varied among animals")
    yield from _extensions(results)
    yield wording.interval_method(fit).after("Intervals are")
    yield Statement("Effects are given as relative selection strength", ("Avgar et al. 2017",))


def _extensions(results: Results) -> Iterator[Statement]:
    fit = results.fit
    if fit.n_states > 1:
        yield Statement(
            f"Movement and selection switched among {fit.n_states} hidden Markov states",
            ("Nicosia et al. 2017", "Klappstein et al. 2023"),
        )
        if terms := ", ".join(
            dict.fromkeys(c.term for c in fit.design.transitions if names_in(c.tree))
        ):
            yield Statement(f"The chances of switching depended on {terms}")
    if shortest := max((kernel.min_length or 0 for kernel in fit.kernels.values()), default=0):
        yield Statement(f"Only steps and controls of at least {shortest:g} m were compared")
    if fit.homes is not None:
        centre = "the mean of its locations" if fit.homes.from_track else "a centre that we stated"
        if fit.homes.move:
            centre += f" in each {' and '.join(fit.homes.seasons) or 'period'}"
        yield Statement(f"An animal's distance from home (home_) was measured from {centre}")
        if fit.n_states > 1 and len(fit.study.animals) > 1 and fit.design.home_columns.any():
            yield Statement("Each animal's own attraction to it was then fitted, given the states")
    if fit.estimates.smooths:
        yield Statement("Terms in s() were penalised cubic splines", ("Klappstein et al. 2024",))
    if terms := ", ".join(scale.term for scale in fit.estimates.scales):
        yield Statement(f"We estimated the scale of {terms}, and intervals allow for that search")


def _checks(results: Results) -> Iterator[Statement]:
    if "cross_validate" in results.checks:
        score = Statement("the Boyce index", ("Boyce et al. 2002",))
        if results.fit.kernels:
            score = Statement("ranks", ("Fortin et al. 2009",))
        yield score.after("We cross-validated the model on held-out data, with")
    if "calibration" in results.checks:
        yield Statement(
            "We checked it with used-habitat calibration plots", ("Fieberg et al. 2018",)
        )
    if "stability" in results.checks:
        varied = {"domain": "domains", "controls": "numbers of controls"}
        what = varied.get(results.checks["stability"].varied, "numbers of available points")
        yield Statement(f"We fitted it again with other {what}")
    if "check_simulation" in results.checks:
        yield Statement("We compared the observed tracks with tracks simulated from the model")


def _simulation(results: Results) -> Iterator[Statement]:
    if results.simulated is None or (use := results.simulated.use) is None:
        return
    period = f"within {use.within}" if use.within else "in the long run"
    tracks = f"{len(use.counts.group):,} simulated tracks of {use.n_steps:,} steps"
    state = "" if use.counts.state is None else f"in state {use.counts.state + 1}"
    what = " ".join(filter(None, [use.subject, period, state]))
    yield Statement(f"We mapped the use of space {what}, from {tracks}")
    if use.uncertain:
        yield Statement(f"Each of {GROUPS} groups of tracks had its own draw of the coefficients")
    options = results.fit.provenance.get("options", {})
    if changed := ", ".join(options.get("simulation", {}).get("scenario", ())):
        yield Statement(f"We did so with and without a scenario that changed {changed}")
