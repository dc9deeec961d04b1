"""The `geossf` command. It turns arguments into calls, and holds no analysis.

Commands import what they need as they run, so that `--help` answers at once.
"""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import geossf as gs
from geossf.errors import FitError, InputError

app = typer.Typer(
    help="Where animals choose to go: resource and step selection analysis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _text(about: str, metavar: str = "TEXT") -> Any:
    return Option(help=about, metavar=metavar, show_default=False)


Tracks = Annotated[list[Path], Argument(metavar="TRACK...", help="Collar files, or a folder.")]
Id = Annotated[str | None, _text("The column that names the animal.", "COLUMN")]
Time = Annotated[list[str] | None, _text("The time's column; repeat for date and time.", "COLUMN")]
X = Annotated[str | None, _text("The column of longitude or easting.", "COLUMN")]
Y = Annotated[str | None, _text("The column of latitude or northing.", "COLUMN")]
Crs = Annotated[str | None, _text("What x and y are in, such as EPSG:32612.", "CRS")]
Tz = Annotated[str | None, _text("The zone of times that state none. Default: UTC.", "ZONE")]
TimeFormat = Annotated[str | None, _text("Such as '%d/%m/%Y %H:%M'.", "FORMAT")]
Sheets = Annotated[list[str] | None, _text("The layer or sheet to read.", "NAME")]
GisFile = Annotated[Path, _text("A .gpkg, .geojson, .fgb, .parquet or .csv file.", "FILE")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]
Every = Annotated[str | None, _text("The duration of a step, such as 4h.", "DURATION")]
Tolerance = Annotated[str | None, _text("How far a step may be from it. Default: 10%.", "DURATION")]
Layers = Annotated[Path | None, _text("A folder of layers, or a file of bands.", "FOLDER")]
Layer = Annotated[
    list[str] | None,
    _text(
        "One layer; repeat for more. Without '=', the track file's own layer.", "NAME=PATH[#BAND]"
    ),
]


class Kind(StrEnum):
    issa = "issa"
    ssf = "ssf"


@app.command()
def inspect(
    track: Tracks,
    as_json: Annotated[bool, Option("--json", help="Print the totals as JSON.")] = False,
    plot: Annotated[Path | None, _text("Draw the tracks and their sampling.", "FILE")] = None,
    id: Id = None,
    time: Time = None,
    x: X = None,
    y: Y = None,
    crs: Crs = None,
    tz: Tz = None,
    time_format: TimeFormat = None,
    layer: Sheets = None,
) -> None:
    """Show what is in collar files, and which interval to use."""
    from geossf.output.figures import write_figure
    from geossf.tracks.inspection import inspect_track

    found = inspect_track(**_track(track, id, time, x, y, crs, tz, time_format, layer))
    print(json.dumps(found.to_dict(), indent=1) if as_json else found.text())
    if plot:
        write_figure(found.plot(), plot)


@app.command()
def fit(
    kind: Annotated[Kind, Argument(help="The kind of model.")],
    track: Tracks,
    formula: Annotated[str, _text("Such as 'forest_end + sl_:forest_start'.", "FORMULA")],
    out: Annotated[Path, _text("The folder for the results.", "DIR")],
    layers: Layers = None,
    layer: Layer = None,
    every: Every = None,
    tolerance: Tolerance = None,
    by_animal: Annotated[
        bool, Option("--by-animal", help="Fit each animal, then combine.")
    ] = False,
    cov: Annotated[str | None, _text("Standard errors: animal, time or model.")] = None,
    n: Annotated[int | None, _text("Controls for each step. Default: 54.", "COUNT")] = None,
    lengths: Annotated[str | None, _text("The distribution of lengths. Default: gamma.")] = None,
    angles: Annotated[str | None, _text("The distribution of turns. Default: vonmises.")] = None,
    method: Annotated[str | None, _text("'random', for controls drawn at random.")] = None,
    exclude: Annotated[Path | None, _text("Where animals cannot go.", "FILE")] = None,
    seed: Annotated[int | None, _text("For --method random.", "NUMBER")] = None,
    id: Id = None,
    time: Time = None,
    x: X = None,
    y: Y = None,
    crs: Crs = None,
    tz: Tz = None,
    time_format: TimeFormat = None,
) -> None:
    """Fit a model, and write a folder of results."""
    with _progress() as progress:
        from geossf import analysis
        from geossf.specification import Specification

        named, sheets = _layers(layer)
        model: dict[str, Any] = dict(
            kind=kind.value, formula=formula, by_animal=by_animal, cov=cov, n=n, seed=seed
        )
        model |= dict(lengths=lengths, angles=angles, method=method, exclude=exclude)
        spec = Specification.model_validate(
            {
                "track": _track(track, id, time, x, y, crs, tz, time_format, sheets),
                "steps": {"every": every, "tolerance": tolerance},
                "landscape": layers,
                "layers": named,
                "model": model,
            }
        )
        result = analysis.run(spec, out, progress)
    print(f"{result.summary()}\n\nThe results are in {out}")


@app.command()
def steps(
    track: Tracks,
    out: GisFile,
    every: Every = None,
    tolerance: Tolerance = None,
    overwrite: Overwrite = False,
    id: Id = None,
    time: Time = None,
    x: X = None,
    y: Y = None,
    crs: Crs = None,
    tz: Tz = None,
    time_format: TimeFormat = None,
    layer: Sheets = None,
) -> None:
    """Write steps to a GIS file."""
    with _gis_file(out, overwrite) as write:
        fixes = gs.read_track(**_track(track, id, time, x, y, crs, tz, time_format, layer))
        write(gs.steps(fixes, every=every, tolerance=tolerance), "steps")


@app.command()
def extract(
    track: Tracks,
    out: GisFile,
    layers: Layers = None,
    layer: Layer = None,
    name: Annotated[list[str] | None, _text("A covariate; repeat for more. Default: all.")] = None,
    every: Annotated[str | None, _text("Make steps of this duration.", "DURATION")] = None,
    tolerance: Tolerance = None,
    overwrite: Overwrite = False,
    id: Id = None,
    time: Time = None,
    x: X = None,
    y: Y = None,
    crs: Crs = None,
    tz: Tz = None,
    time_format: TimeFormat = None,
) -> None:
    """Write fixes, or with --every steps, to a GIS file with their covariates."""
    with _gis_file(out, overwrite) as write:
        from geossf.analysis import open_landscape

        named, sheets = _layers(layer)
        land = open_landscape(layers, named)
        table = gs.read_track(**_track(track, id, time, x, y, crs, tz, time_format, sheets))
        if every or tolerance:
            table = gs.steps(table, every=every, tolerance=tolerance)
        write(gs.extract(table, land, name or None), "fixes" if "t_" in table else "steps")


def main() -> None:
    """Run the command. A user's mistake is printed without a traceback, and exits with 2."""
    logging.getLogger("geossf").addHandler(_Stderr())
    try:
        app()
    except (InputError, FitError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time: a progress bar swaps it


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda doing, done: bar.update(task, description=doing, completed=done)


@contextmanager
def _gis_file(path: Path, overwrite: bool) -> Iterator[Callable[[Any, str], None]]:
    """Check the path before the work, and yield the function that writes the result there."""
    from geossf.output.tables import check_gis_path, write_gis

    def write(table: Any, what: str) -> None:
        progress("Writing", 0.7)
        write_gis(table, path)
        written.append(f"{len(table):,} {what}")

    check_gis_path(path, overwrite)
    written: list[str] = []
    with _progress() as progress:
        progress("Working", 0.1)
        yield write
    print(f"Wrote {written[0]} to {path}")


def _track(*values: Any) -> dict[str, Any]:
    """The options of `read_track`. A flag that can be repeated, but was not, gives one value."""
    keys = "source", "id", "time", "x", "y", "crs", "tz", "time_format", "layer"
    single = (v[0] if isinstance(v, list) and len(v) == 1 else v or None for v in values)
    return dict(zip(keys, single, strict=True))


def _layers(arguments: list[str] | None) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """`--layer` arguments: the landscape's layers by name, and those of the track's own file."""
    named: dict[str, dict[str, Any]] = {}
    for name, _, source in (each.partition("=") for each in arguments or [] if "=" in each):
        if name in named:
            raise InputError(f"--layer {name} is given twice.")
        path, _, band = source.rpartition("#")
        if not path or Path(source).exists():
            named[name] = {"source": source}
        else:
            named[name] = {"source": path, "band": int(band) if band.isdigit() else band}
    return named, [each for each in arguments or [] if "=" not in each]
