"""Every option of an analysis, declared once. The keys are those of the Python functions.

Each class is a table of `analysis.toml`. The command line's flags and QGIS's fields follow from it.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, ValidationInfo, model_validator

from geossf.app.options import (
    Areas,
    Column,
    ColumnOrFalse,
    ColumnsOrFalse,
    Conditions,
    Count,
    Date,
    Days,
    Duration,
    File,
    Files,
    Folders,
    Form,
    Formulas,
    Number,
    Point,
    PointsOrName,
    PointsOrPoint,
    Polygons,
    Section,
    Seed,
    Text,
    Texts,
    Values,
    found,
    option,
)

Kind = Literal["issa", "ssf", "rsf", "rspf"]
MODELS = get_args(Kind)
STEP_MODELS = ("issa", "ssf")


class Track(Section):
    """For `read_track`."""

    source: Files
    layer: Texts = None
    id: ColumnOrFalse = option("The column that names the animal, or false if none does.")
    time: ColumnsOrFalse = option("The column of the time, or of date and time; or false if none.")
    x: Column = option("The column of the longitude or easting.")
    y: Column = option("The column of the latitude or northing.")
    crs: Annotated[str | int | None, Form("CRS")] = option("That of x and y, such as EPSG:32612.")
    tz: Text = option("The zone of times that state none, such as Europe/Oslo.")
    time_format: Text = option("The spelling of times, such as %d/%m/%Y %H:%M.")
    encoding: Text = option("That of text which is not Unicode or Windows-1252, such as cp1251.")
    argos: bool | None = option("Use Argos positions along with GPS fixes.")
    animals: File = option("A table with a row for each animal, such as its sex and pack.")


class Cleaning(Section):
    """For `clean`."""

    max_speed: float | str | None = option("Drop fixes that imply more, such as 10 km/h.")
    max_dop: Number = option("The highest dilution of precision to keep.")
    dop: Column = option("The column of the dilution of precision.")
    min_fix: Literal["3d", "validated"] | None = option("Keep only the fixes that are marked so.")
    deployments: File = option("A table of who wore which collar, from when and to when.")
    skip_first: Duration = option("The time to drop after each capture, such as 3d.")
    spike: tuple[float | str, float] | None = option(
        "Drop out-and-back spikes: a speed and an angle in degrees, such as 2 km/h,15."
    )
    stationary: tuple[float, str] | Literal[False] | None = option(
        "Drop a track's still end: metres and a duration, such as 50,2d; or false if it was alive."
    )


class Keep(Section):
    """The part of the track to work on, once it has been cleaned."""

    animals: Texts = option("Keep only this animal.", flag="keep_animal")
    since: Date = option("Keep fixes from this date on, such as 2020-05-01.")
    until: Date = option("Keep fixes up to the end of this date.")
    season: Texts = option("Keep only this season.")
    where: Conditions = option("Keep fixes with this value of a column or layer, such as sex=f.")


class StepOptions(Section):
    """For `steps`, or for `resample` before an RSF."""

    every: Duration = option("The time between fixes, such as 4h. An RSF thins them to it.")
    tolerance: Duration = option("How far a step may be from that time. Default: 10%.")


class LayerFolders(Section):
    """For `Landscape`, and `layers.seasons`."""

    source: Folders = option("A folder of layers, or a file of bands.", flag="layers")
    seasons: Days = option("When each season starts, such as summer=05-01. The layer is season.")


class LayerTable(Section):
    """Other keys are the options of the plugin that `kind` names, which checks them."""

    model_config = ConfigDict(extra="allow")
    kind: str | None = None
    source: Any = None
    categories: Any = None

    @model_validator(mode="after")
    def _find_files(self, info: ValidationInfo) -> Self:
        if isinstance(self.categories, str):
            self.categories = found(self.categories, info)
        if isinstance(self.source, dict):
            self.source = LayerTable.model_validate(self.source, context=info.context)
        elif isinstance(self.source, list):
            self.source = [found(each, info) for each in self.source]
        elif isinstance(self.source, str | Path):
            self.source = found(self.source, info)
        elif not isinstance(self.source, LayerTable | None):
            raise ValueError("source is a file, a list of files or another layer")
        return self

    def recipe(self) -> dict[str, Any]:
        inner = {"source": self.source.recipe()} if isinstance(self.source, LayerTable) else {}
        return self.options() | inner


def _as_table(value: Any) -> Any:
    if value is False:  # in a scenario, no features at all
        return {"remove": True}
    return {"source": value} if isinstance(value, str | Path | list) else value


Layers = dict[str, Annotated[LayerTable, BeforeValidator(_as_table)]]


class DomainTable(Section):
    """For `mcp`, `kde`, `akde`, `buffer` or a plugin, whose own options are further keys."""

    model_config = ConfigDict(extra="allow")
    source: File = None
    name: Text = option("mcp (default), kde, akde, buffer, a plugin or polygons.", flag="domain")
    level: float | list[float] | None = option("The share of fixes. Default: 0.95; 1 for an mcp.")
    by: Texts = option("A column or layer of time, such as season: a domain for each value.")
    unit: Column = option("A column such as pack, whose animals share one domain.")
    bandwidth: float | str | None = option("For a kde: reference, plugin, or metres.")
    distance: Number = option("For a buffer: the metres around each fix.")

    @model_validator(mode="before")
    @classmethod
    def _name_may_be_a_file(cls, given: Any) -> Any:
        table = dict(given) if isinstance(given, dict) else {"name": given}
        if table.get("name") and table.get("source"):
            raise ValueError("give a name or a source, not both")
        if isinstance(table.get("name"), str) and not table["name"].isidentifier():
            table["source"] = table.pop("name")
        return table


class ModelOptions(Section):
    """For `fit_issa`, `fit_ssf`, `fit_rsf` and `fit_rspf`."""

    kind: Kind = "issa"
    formula: Annotated[str, Form("FORMULA")] = option("Formula, such as elevation + forest.", ...)
    candidates: Formulas = option("Other formulas, to compare with it on the same rows.")
    by_animal: bool = option("Fit each animal alone, then combine them.", False)
    cov: Literal["animal", "space", "time", "model"] | None = option("What intervals allow for.")
    n: Count = option("Controls for each step, or available points for each animal.")
    method: Literal["lattice", "grid", "random"] | None = option("How those are placed.")
    seed: Seed = option("The seed, if they are placed at random.")
    exclude: Areas = option("Polygons or a raster: where animals cannot go.")
    lengths: Text = option("The distribution of step lengths. Default: gamma.")
    angles: Text = option("The distribution of turns. Default: vonmises.")
    min_length: Number = option("Use only steps of at least so many metres.")
    states: Count = option("The number of behavioural states, from 1 to 4.")
    transitions: Text = option("What changes of state depend on, such as ~ tod_.")
    home: PointsOrName = option("The centres for home_, or a name such as season for one in each.")
    save_centres: bool = option("Keep those centres, which are positions, in model.json.", False)
    tentative: Values = option("For a ready table: its controls' shape, scale and kappa.")
    design: Literal["used-available", "used-unused"] | None = option("What an RSPF's data are.")


class Validation(Section):
    """For the four checks. Each gets those of the other keys that it takes."""

    cross_validate: bool = option("Predict what is held out.", True)
    calibration: bool = option("Set the habitat that was used against the predicted.", True)
    stability: bool = option("Refit with fewer and more controls or points.", True)
    check_simulation: bool = option("Set simulated tracks against the observed.", True)
    by: Literal["animal", "time", "space", "random"] | None = option("What to hold out.")
    folds: Count = option("The number of parts that are held out in turn.")
    covariates: Texts = option("A layer for calibration, besides the model's own.")
    draws: Count = option("The draws for calibration's envelopes.")
    domains: Texts = option("Another domain on which stability refits an RSF, such as kde.")
    n: Count = option("The simulations of each animal.")
    domain: Polygons = option("Polygons that simulated animals do not leave.")
    exclude: Areas = option("Where else they cannot go.")
    home: PointsOrPoint = option("Other centres for home_ than the model's own.")
    values: Values = option("Covariates that they find fixed, such as snow_start=10.")
    seed: Seed = option("The seed of what is drawn.", 0)


class Simulation(Section):
    """For `simulate` and `space_use`."""

    scenario: Layers | None = None
    n_steps: Count = option("Steps in each track. Default: 1000.")
    n_tracks: Count = option("The number of tracks. Default: one for each animal.")
    start: Point = option("Where tracks start, in the model's CRS.")
    heading: Number = option("Their heading before the first step, in radians left of east.")
    time: Date = option("When tracks start, in UTC.")
    animal: Texts = option("An animal's id, or new. Default: all.")
    domain: Polygons = option("Polygons that animals do not leave.")
    exclude: Areas = option("Where animals cannot go, besides what the fit excluded.")
    home: PointsOrPoint = option("Other centres for home_ than the model's own.")
    values: Values = option("Covariates to hold fixed, such as snow_start=10.")
    every: Duration = option("A step's duration, if the model's table had no times.")
    uncertainty: bool = option("Draw the coefficients from their errors.", False)
    seed: Seed = option("The random seed.", 0)
    utilization: bool = option("Map long-run use of space.", False)
    within: Duration = option("Map use within this time, such as 30d.")
    state: Count = option("Map only the time that is spent in this behavioural state.")
    cell: Number = option("The side of the maps' cells, in metres.")

    @model_validator(mode="after")
    def _within_maps_use(self) -> Self:
        self.utilization |= self.within is not None
        return self


class Report(Section):
    """For `write_report`."""

    title: Text = option("The report's title.")
    positions: bool = option("Show the animals' positions in the report.", False)


TABLES: dict[str, type[Section]] = {
    "track": Track,
    "clean": Cleaning,
    "keep": Keep,
    "steps": StepOptions,
    "landscape": LayerFolders,
    "domain": DomainTable,
    "model": ModelOptions,
    "validation": Validation,
    "simulation": Simulation,
    "report": Report,
}


class Preparation(Section):
    """What the stages before a fit need."""

    track: Track
    clean: Cleaning | None = None
    keep: Keep | None = None
    steps: StepOptions | None = None
    landscape: LayerFolders | None = None
    layers: Layers | None = None
    domain: DomainTable | None = None


class Specification(Preparation):
    """A whole analysis."""

    model: ModelOptions
    validation: Validation | None = None
    simulation: Simulation | None = None
    report: Report = Report.model_construct()

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        model = self.model
        has_domain = model.kind not in STEP_MODELS and model.design != "used-unused"
        only = {
            "domain": (self.domain, has_domain),
            "model.by_animal": (model.by_animal, model.kind != "rspf"),
            "simulation": (self.simulation, model.kind == "issa"),
        }
        for key, (value, applies) in only.items():
            if value and not applies:
                raise ValueError(f"{key} does not apply to this {model.kind} model")
        return self
