"""The tools that fit a model or simulate from one, and write a folder of results."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterPoint,
    QgsProcessingUtils,
    QgsProviderRegistry,
)

from . import parameters as ask
from .algorithm import Algorithm, style_when_loaded
from .command import flags
from .job import Job, Table, layer_flags, name_of
from .parameters import Kind, Parameter

# From the bottom of the map to its top. Controls and available points would hide the rest.
_MAPS = ("selection", "corridor", "utilization", "change")
_LAYERS = ("domains", "steps", "fixes", "simulated_tracks")
_FILES = {"REPORT": "report.html", "COEFFICIENTS": "coefficients.csv", "MODEL": "model.json"}


class _Fit(Algorithm):
    section = "Models"

    def own_fields(self) -> list[Parameter]:
        raise NotImplementedError

    def own_tables(self, job: Job) -> Table:
        return {}

    def fields(self) -> list[Parameter]:
        return [
            *ask.track(),
            *ask.covariates(),
            ask.text("FORMULA", "Formula, such as elevation + forest", optional=False),
            *self.own_fields(),
            ask.switch("BY_ANIMAL", "Fit each animal alone, then combine them"),
            ask.switch("VALIDATE", "Check the model too (slower)"),
            *ask.advanced(
                ask.features("POLYGONS", "Polygons with a covariate", Kind.VectorPolygon),
                ask.column("COLUMN", "Their covariate (1 inside, 0 outside if empty)", "POLYGONS"),
                ask.text("MAX_SPEED", "Leave out fixes that imply more than, such as 10 km/h"),
                ask.text("COV", "Standard errors: animal, time or model"),
                ask.switch("POSITIONS", "Show the animals' positions in the report"),
            ),
            *ask.exclude(),
            _folder_field(),
        ]

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))
        self.addOutput(QgsProcessingOutputFile("COEFFICIENTS", "Coefficients"))
        self.addOutput(QgsProcessingOutputFile("MODEL", "Model"))

    def work(self, job: Job) -> dict[str, Any]:
        out = _folder(job)
        with _lasting_copies(out) as copies:
            analysis = job.copies / "analysis.toml"
            tables = self._tables(replace(job, copies=copies))
            lines = (f"{key} = {_toml(table)}\n" for key, table in tables.items())
            analysis.write_text("".join(lines), encoding="utf-8")
            job.run("run", analysis, *flags({"out": out}))
        _load(out, "results.gpkg", job.context)
        return {"OUTPUT": str(out)} | {key: str(out / name) for key, name in _FILES.items()}

    def _tables(self, job: Job) -> Table:
        """The tables of an analysis file."""
        model = {"kind": "rsf"} | job.options("KIND", "FORMULA", "BY_ANIMAL", "COV", "N")
        tables = self.own_tables(job) | {
            "track": job.track(),
            "clean": job.options("MAX_SPEED"),
            "steps": job.options("EVERY", "TOLERANCE"),
            "landscape": {"source": job.path("LAYERS")} if job.path("LAYERS") else {},
            "layers": job.named(_covariates(job)),
            "model": model | {"exclude": job.features("EXCLUDE")},
            "report": job.options("POSITIONS"),
        }
        filled = {key: table for key, table in tables.items() if table}
        return filled | ({"validation": {}} if job.value("VALIDATE") else {})


class FitResourceSelection(_Fit):
    """Fits a resource selection function, which compares each animal's fixes with its domain.

    The formula names layers as the Layers panel does, with _ for spaces and signs:
    elevation + land_cover. A raster whose style labels its values is read as classes.
    """

    key, title = "fit_rsf", "Fit RSF"

    def own_fields(self) -> list[Parameter]:
        return [
            *ask.domain("What was available"),
            ask.features("DRAWN", "Or polygons of what was available", Kind.VectorPolygon),
            *ask.advanced(*ask.timing("Thin the fixes to one in, such as 1d")),
            *ask.advanced(ask.count("N", "Available points for each animal")),
        ]

    def own_tables(self, job: Job) -> Table:
        options = job.options("LEVEL", "DISTANCE", "BANDWIDTH")
        with suppress(KeyError, ValueError):
            options["bandwidth"] = float(options["bandwidth"])
        drawn = job.features("DRAWN")
        return {"domain": options | ({"source": drawn} if drawn else {"name": job.value("DOMAIN")})}


class FitStepSelection(_Fit):
    """Fits a step selection function (ssf), which compares each step with others from the same
    start. An integrated one (issa) also estimates movement, and can be simulated from.

    The formula names layers as the Layers panel does, with _ for spaces and signs, and says
    where on the step: forest_end + roads_along + sl_:forest_start. A raster whose style labels
    its values is read as classes.
    """

    key, title = "fit_ssf", "Fit SSF or iSSA"

    def own_fields(self) -> list[Parameter]:
        return [
            ask.choice("KIND", "Model", "issa", "ssf"),
            *ask.timing(),
            ask.layers("CROSSINGS", "Crossings of, as name_along", Kind.VectorAnyGeometry),
            *ask.advanced(ask.count("N", "Controls for each step")),
        ]


class Simulate(Algorithm):
    """Simulates tracks from the model.json of an iSSA, and can map their use of space.

    For a scenario, choose layers to take the place of the model's. Each replaces the one of its
    own name; a single layer can replace any.
    """

    key, title, section = "simulate", "Simulate", "Models"

    def fields(self) -> list[Parameter]:
        return [
            QgsProcessingParameterFile("MODEL", "Model", fileFilter="Models (*.json)"),
            ask.count("N_STEPS", "Steps in each track"),
            ask.count("N_TRACKS", "Tracks (one for each animal if empty)"),
            QgsProcessingParameterPoint(
                "START", "Where they start (anywhere if empty)", None, True
            ),
            ask.switch("UTILIZATION", "Map long-run use of space (slower)"),
            ask.layers("SCENARIO", "Layers of a scenario", Kind.MapLayer),
            ask.text("REPLACES", "The model's layer that a single one replaces"),
            *ask.advanced(
                ask.text("WITHIN", "Map use within this time, such as 30d"),
                ask.text("ANIMAL", "An animal's id, or new (all if empty)"),
                ask.text("TIME", "When tracks start, in UTC"),
                ask.count("SEED", "Random seed", least=0),
            ),
            _folder_field(),
        ]

    def work(self, job: Job) -> dict[str, Any]:
        out, scenario = _folder(job), job.layers("SCENARIO")
        if name := job.value("REPLACES"):
            if len(scenario) != 1:
                raise QgsProcessingException(f"Choose one layer, of one band, to replace '{name}'.")
            scenario = [(name, scenario[0][1])]
        names = "N_STEPS", "N_TRACKS", "UTILIZATION", "WITHIN", "ANIMAL", "TIME", "SEED"
        options = job.options(*names) | {"layer": layer_flags(job.named(scenario)), "out": out}
        job.run("simulate", job.path("MODEL"), *flags(options), *_start(job))
        _load(out, "simulation.gpkg", job.context)
        return {"OUTPUT": str(out)}


def _start(job: Job) -> list[Any]:
    """The point picked on the map, as arguments in the model's CRS."""
    if not job.value("START"):
        return []
    model, crs = Path(job.value("MODEL")), QgsCoordinateReferenceSystem()
    with suppress(OSError, ValueError, KeyError, TypeError):
        crs.createFromUserInput(json.loads(model.read_bytes())["study"]["crs"])
    if not crs.isValid():
        raise QgsProcessingException(f"{model} is not a model with a CRS.")
    point = job.algorithm.parameterAsPoint(job.parameters, "START", job.context, crs)
    return ["--start", point.x(), point.y()]


def _covariates(job: Job) -> list[tuple[str, Table]]:
    found = job.layers("RASTERS") + job.layers("DISTANCES")
    found += [(name, table | {"kind": "crossings"}) for name, table in job.layers("CROSSINGS")]
    if polygons := job.features("POLYGONS"):
        table = {"kind": "polygons", "source": polygons} | job.options("COLUMN")
        found.append((name_of(job.layer("POLYGONS")), table))
    return found


def _folder_field() -> Parameter:
    return QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the results")


def _folder(job: Job) -> Path:
    return Path(job.algorithm.parameterAsString(job.parameters, "OUTPUT", job.context)).absolute()


@contextmanager
def _lasting_copies(out: Path) -> Iterator[Path]:
    """A new folder among the results, so that a model outlives the layers that it was made from.

    It is removed again unless the results have come to refer to it.
    """
    copies = out / "inputs" / uuid4().hex[:12]
    made = [folder for folder in copies.parents if not folder.exists()]
    try:
        copies.mkdir(parents=True)
    except OSError as error:
        raise QgsProcessingException(f"Cannot write {out}: {error.strerror}.") from None
    try:
        yield copies
    finally:
        analysis = out / "analysis.toml"
        if not analysis.is_file() or copies.name.encode() not in analysis.read_bytes():
            shutil.rmtree(copies, ignore_errors=True)
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()


def _toml(value: Any) -> str:
    """A value on one line. TOML spells text, numbers and lists as JSON does."""
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(each)}" for key, each in value.items() if each is not None)
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, default=str, ensure_ascii=False)


def _load(out: Path, package: str, context: QgsProcessingContext) -> None:
    """Have QGIS add the results to the project, in a group named after their folder."""
    hint = QgsProcessingUtils.LayerHint
    maps = {name: out / f"{name}.tif" for name in _MAPS}
    found = [(name, str(path), hint.Raster) for name, path in maps.items() if path.exists()]
    inside = {
        each.name(): each.uri()
        for each in QgsProviderRegistry.instance().querySublayers(str(out / package))
    }
    found += [(name, inside[name], hint.Vector) for name in _LAYERS if name in inside]
    for height, (name, source, kind) in enumerate(found):
        details = QgsProcessingContext.LayerDetails(name, context.project(), name, kind)
        details.forceName, details.layerSortKey = True, height
        details.groupName = "geossf" if out.name == "OUTPUT" else out.name
        context.addLayerToLoadOnCompletion(source, details)
        style_when_loaded(source, context)
