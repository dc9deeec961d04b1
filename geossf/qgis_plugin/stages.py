"""The tools that do one stage of an analysis."""

from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterVectorDestination,
)

from . import parameters as ask
from .algorithm import Algorithm, style_when_loaded
from .command import flags
from .job import Job, Table, layer_flags
from .parameters import Kind, Parameter


class Inspect(Algorithm):
    """Shows how the fixes are read, what is left out, and how many steps each interval keeps."""

    key, title, section = "inspect", "Inspect a track", "Tracks"

    def fields(self) -> list[Parameter]:
        page = QgsProcessingParameterFileDestination("OUTPUT", "Summary", "HTML files (*.html)")
        return [*ask.track(), page]

    def work(self, job: Job) -> dict[str, Any]:
        track = job.track()
        printed = job.run("inspect", track.pop("source"), *flags(track))
        page = self.parameterAsFileOutput(job.parameters, "OUTPUT", job.context)
        _refuse_input(Path(page), job)
        head = '<!DOCTYPE html><meta charset="utf-8"><title>Track</title>'
        Path(page).write_text(f"{head}<pre>{escape(printed)}</pre>", encoding="utf-8")
        return {"OUTPUT": page}


class _Stage(Algorithm):
    """A tool that makes one layer from fixes."""

    section = "Tracks"

    def options(self, job: Job) -> Table:
        raise NotImplementedError

    def work(self, job: Job) -> dict[str, Any]:
        track, options = job.track(), self.options(job)
        out = self.parameterAsOutputLayer(job.parameters, "OUTPUT", job.context)
        _refuse_input(Path(out), job)
        options |= {"out": out, "overwrite": True}
        job.run(self.key, track.pop("source"), *flags(track | options))
        style_when_loaded(out, job.context)
        return {"OUTPUT": out}


class Steps(_Stage):
    """Joins fixes into steps of one duration, with their length sl_ in metres and their turn ta_
    in radians.

    With no time between fixes, the animals' common interval is used.
    """

    key, title = "steps", "Make steps"

    def fields(self) -> list[Parameter]:
        return [*ask.track(), *ask.timing(), _output("Steps", Kind.VectorLine)]

    def options(self, job: Job) -> Table:
        return job.options("EVERY", "TOLERANCE")


class HomeRange(_Stage):
    """Draws a polygon for each animal, with its area in square metres: a minimum convex polygon
    (mcp), a kernel density's isopleth (kde), or all ground near a fix (buffer).

    These are the domains that Fit RSF uses.
    """

    key, title = "domain", "Home range"

    def fields(self) -> list[Parameter]:
        output = _output("Home ranges", Kind.VectorPolygon)
        return [*ask.track(), *ask.domain("Method"), *ask.exclude(), output]

    def options(self, job: Job) -> Table:
        options = job.options("DOMAIN", "LEVEL", "DISTANCE", "BANDWIDTH")
        return options | {"exclude": job.features("EXCLUDE")}


class Extract(_Stage):
    """Adds each layer's value to the fixes. With a time between fixes it makes steps, and adds
    the values at their starts and ends.
    """

    key, title = "extract", "Extract covariates"

    def fields(self) -> list[Parameter]:
        timing = ask.timing("Make steps of this duration, such as 4h")
        output = _output("With covariates", Kind.VectorAnyGeometry)
        return [*ask.track(), *ask.covariates(), *timing, output]

    def options(self, job: Job) -> Table:
        named = job.named(job.layers("RASTERS") + job.layers("DISTANCES"))
        layers = {"layers": job.path("LAYERS"), "layer": layer_flags(named)}
        return job.options("EVERY", "TOLERANCE") | layers


def _output(about: str, kind: Any) -> Parameter:
    return QgsProcessingParameterVectorDestination("OUTPUT", about, kind)


def _refuse_input(out: Path, job: Job) -> None:
    if out.exists() and any(each.exists() and out.samefile(each) for each in job.originals):
        raise QgsProcessingException(f"{out} is an input. Choose another name.")
