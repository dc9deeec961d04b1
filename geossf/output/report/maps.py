"""A report's maps. Unless `positions` is set, none tells where the animals were."""

from collections.abc import Iterator
from typing import Any

from geossf.availability.homes import HOME
from geossf.models.results.backdrops import backdrop
from geossf.output.report.parts import Gallery, Heading, Picture
from geossf.output.results import Results
from geossf.plots.selection import log_reach, selection

_PRIVATE = "The animals' positions are left out, and so are the map's coordinates."


def of_selection(results: Results, positions: bool) -> Iterator[Any]:
    fit, track, maps = results.fit, results.track, results.maps
    if not maps:
        return
    if maps[0].close_up and not positions:
        yield "The map covers little more than the animals' range, so it is only in the folder."
        return
    caption = []
    if fit.kernels:
        caption.append("What a step would prefer, which is not where animals spend their time.")
    if not fit.estimator.absolute:
        caption.append(
            "1 is a place with each covariate at its mean used value or reference class."
        )
    fixes = None
    if not positions:
        caption.append(_PRIVATE)
    elif track is not None:
        caption.append("Dots are the fixes.")
        fixes = track.to_crs(maps[0].values.rio.crs).geometry

    # With a map for each season, the first only repeats one of them.
    named = [each.values for each in maps if each.level]
    maps = [each for each in maps if each.level or not any(map(each.values.equals, named))]
    reach, pictures = max(log_reach(each.values) for each in maps), []
    for each in maps:
        shown = backdrop(fit, fit.landscape, each.values, each.state)
        shown = shown._replace(title=", ".join(filter(None, [shown.title, each.level])))
        figure = selection(each.values, shown if positions else shown.anonymous(), fixes, reach)
        pictures.append(Picture.of(figure, " ".join(caption)))
    yield pictures[0] if len(pictures) == 1 else Gallery(pictures, " ".join(caption))


def of_use(results: Results, positions: bool) -> Iterator[Any]:
    if results.simulated is None or (use := results.simulated.use) is None:
        return
    scenario = use.backdrop(positions).title
    parts: list[tuple[str, Any, str]] = [
        ("Simulated space use", use, "Where simulated animals stay, and where they travel.")
    ]
    if change := results.simulated.change:
        parts.append(("Change under the scenario", change, "Green gains use, and brown loses it."))
    # Such use spreads from where the animals were, or stays where they live.
    telling = use.within or HOME in results.fit.design.covariates or use.scenario.bounds is not None
    for heading, result, caption in parts:
        yield Heading(f"{heading}, in the scenario" if scenario and result is use else heading)
        yield from result.blocks()
        if positions or not telling:
            yield Picture.of(
                result.plot(positions), f"{scenario}. {caption}" if scenario else caption
            )
    if telling and not positions:
        yield "These maps would show where the animals were, so they are only in the folder."
