"""The `geossf` command. It turns arguments into calls, and holds no analysis.

Commands import what they need as they run, so that `--help` answers at once.
"""

import atexit
import gc
import json
import logging
import os
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

import geossf as gs
from geossf.app import arguments as shared
from geossf.app.arguments import Tables, switch, text, with_flags_of, with_track
from geossf.app.options import checked
from geossf.app.specification import MODELS, Preparation, Simulation, Specification
from geossf.app.terminal import Stderr, progress_bar
from geossf.core.errors import FitError, InputError
from geossf.core.shards import connected

_PLAIN: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_PLAIN)
qgis = typer.Typer(help="The QGIS plugin.", **_PLAIN)
app.add_typer(qgis, name="qgis")
Kind = StrEnum("Kind", MODELS)  # type: ignore[misc]
_FIXES = (
    "track",
    "clean",
    "keep",
    "landscape.seasons",
)  # the tables that say which fixes a command works on


def main() -> None:
    """Run the command. A user's mistake is printed without a traceback, and exits with 2."""
    logging.getLogger("geossf").addHandler(Stderr())
    for stream in (sys.stdout, sys.stderr):  # an animal's name may not fit the console's encoding
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, so no window system is needed
    # Searching the libraries' million objects for garbage took a fifth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        app(shared.expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])
    except (InputError, FitError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, switch("--version", "Print the version.")] = False) -> None:
    """Where animals choose to go: resource and step selection analysis."""
    if version:
        print(f"geossf {gs.__version__}")


@app.command()
@with_flags_of("track")
def inspect(
    tables: Tables,
    source: shared.TrackFiles,
    as_json: Annotated[bool, switch("--json", "Print the totals as JSON.")] = False,
    plot: Annotated[Path | None, text("Draw the tracks and their sampling.", "FILE")] = None,
    layer: shared.Sheets = None,
) -> None:
    """Show what is in collar files, and which interval to use."""
    from geossf.output.figures import write_figure
    from geossf.tracks.inspection import inspect_track

    inputs = checked(Preparation, with_track(tables, source, layer))
    found = inspect_track(**inputs.track.options())
    print(json.dumps(found.to_dict(), indent=1) if as_json else found.text())
    if plot:
        write_figure(found.plot(), plot)


@app.command()
@with_flags_of("model", "landscape.source", "steps", "domain", *_FIXES, "report")
def fit(
    tables: Tables,
    kind: Annotated[Kind, Argument(help="The kind of model.", case_sensitive=False)],
    source: shared.TrackFiles,
    out: shared.Folder,
    layer: shared.Named = None,
    validate: Annotated[bool, switch("--validate", "Check the model too.")] = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """Fit a model, and write a folder of results with a report."""
    tables["model"]["kind"] = kind.value
    if validate:
        tables["validation"] = {}
    _run(checked(Specification, with_track(tables, source, layer)), out, scheduler)


@app.command()
def run(
    analysis: Annotated[Path, Argument(help="An analysis.toml.")],
    out: Annotated[Path | None, text("Default: 'results', beside the file.", "DIR")] = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Do the analysis that a file describes."""
    from geossf.app.analysis_file import read_analysis

    _run(read_analysis(analysis), out or analysis.parent / "results", scheduler)


@app.command()
@with_flags_of("validation")
def validate(
    tables: Tables,
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of results.")],
    scheduler: shared.Scheduler = None,
) -> None:
    """Check a fitted model, and add that to its report."""
    with progress_bar() as progress, connected(scheduler) as client:
        from geossf.app import analysis

        results = analysis.validate(folder, tables.get("validation", {}), progress, client)
    print(*results.checks.values(), f"The checks are in {folder / 'report.html'}", sep="\n\n")


@app.command()
@with_flags_of("simulation")
def simulate(
    tables: Tables,
    model: Annotated[Path, Argument(help="A model.json.")],
    out: shared.Folder,
    layer: Annotated[list[str] | None, text("Another layer, for a scenario.", "NAME=PATH")] = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Simulate tracks from a fitted iSSA, and map their use of space."""
    scenario = {"scenario": shared.named_layers(layer)}
    wanted = checked(Simulation, tables.get("simulation", {}) | scenario)
    with progress_bar() as progress, connected(scheduler) as client:
        from geossf.app import simulating

        simulated = simulating.simulate(model, wanted, out, progress, client)
    print(*simulated.checks.values(), f"Wrote {len(simulated.fixes):,} fixes to {out}", sep="\n\n")


@app.command()
@with_flags_of("steps", *_FIXES)
def steps(
    tables: Tables,
    source: shared.TrackFiles,
    out: shared.GisFile,
    overwrite: shared.Overwrite = False,
    layer: shared.Sheets = None,
) -> None:
    """Write steps to a GIS file."""
    from geossf.app.inputs import make_steps

    tables = with_track(tables, source, layer)
    _stage(tables, out, overwrite, lambda inputs, fixes, _: make_steps(inputs, fixes))


@app.command()
@with_flags_of("domain", "model.exclude", *_FIXES)
def domain(
    tables: Tables,
    source: shared.TrackFiles,
    out: shared.GisFile,
    overwrite: shared.Overwrite = False,
    layer: shared.Named = None,
    density: Annotated[Path | None, text("For maps of a kde's or akde's density.", "DIR")] = None,
    cell: Annotated[float | None, text("The side of their cells.", "METRES")] = None,
) -> None:
    """Write each animal's home range to a GIS file."""
    from geossf.app.inputs import make_densities, make_domains
    from geossf.output.densities import write_densities

    exclude = tables.pop("model", {}).get("exclude")

    def make(inputs: Preparation, fixes: Any, land: Any) -> Any:
        ranges = make_domains(inputs, fixes, land, exclude)
        if density:
            write_densities(make_densities(inputs, fixes, land, exclude, cell), density)
        return ranges

    _stage(with_track(tables, source, layer), out, overwrite, make)


@app.command()
@with_flags_of("landscape.source", "steps", *_FIXES)
def extract(
    tables: Tables,
    source: shared.TrackFiles,
    out: shared.GisFile,
    layer: shared.Named = None,
    name: Annotated[list[str] | None, text("A covariate; repeat for more. Default: all.")] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write fixes with covariates to a GIS file; or steps, if --every is given."""
    from geossf.app.inputs import with_covariates

    make = partial(with_covariates, names=name or None)
    _stage(with_track(tables, source, layer), out, overwrite, make)


@app.command()
def plugins() -> None:
    """List the installed readers, layers, domains and distributions."""
    from geossf.core.plugins import KINDS, installed

    for kind in KINDS:
        print(f"geossf.{kind}")
        for name, entry in installed(kind).items():
            print(f"  {name:<14}{entry.dist.name if entry.dist else ''}")


@qgis.command()
def install(
    profile: Annotated[Path | None, text("A QGIS profile's folder. Default: yours.", "DIR")] = None,
) -> None:
    """Put the plugin into QGIS, and tell it where this command is."""
    from geossf.app.qgis_install import install

    print(install(profile))


def _run(specification: Specification, out: Path, scheduler: str | None) -> None:
    with progress_bar() as progress, connected(scheduler) as client:
        from geossf.app import analysis

        results = analysis.run(specification, out, progress, client)
    print(f"{results.fit.summary()}\n\nThe results are in {out}. Start with report.html.")


def _stage(tables: Tables, out: Path, overwrite: bool, make: Callable[..., Any]) -> None:
    """Read a track, make a table of it, and write that to a GIS file."""
    inputs = checked(Preparation, tables)
    with progress_bar() as progress:
        from geossf.app.inputs import kept_fixes, open_landscape
        from geossf.output.tables import check_gis_path, write_gis

        check_gis_path(out, overwrite, inputs.track.source or [])
        progress("Reading the track", 0.1)
        land = open_landscape(inputs)
        fixes = kept_fixes(inputs, gs.read_track(**inputs.track.options()), land)
        progress("Working", 0.4)
        table = make(inputs, fixes, land)
        progress("Writing", 0.7)
        write_gis(table, out)
    print(f"Wrote {len(table):,} rows to {out}")
