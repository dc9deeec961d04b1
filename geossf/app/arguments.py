"""The flags that follow from the declared options, and the few that commands share besides."""

import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from glob import glob
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from geossf.app.options import Option
from geossf.app.specification import TABLES
from geossf.core.errors import InputError

Tables = dict[str, Any]
Command = Callable[..., None]


def text(about: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=about, metavar=metavar, show_default=False)


def switch(name: str, about: str) -> Any:
    return typer.Option(name, help=about, show_default=False)


TrackFiles = Annotated[
    list[Path], typer.Argument(metavar="TRACK...", help="Collar files, or a folder.")
]
Folder = Annotated[Path, text("The folder for the results.", "DIR")]
GisFile = Annotated[Path, text("A .gpkg, .geojson, .fgb, .parquet or .csv file.", "FILE")]
Overwrite = Annotated[bool, switch("--overwrite", "Replace the file if it exists.")]
Named = Annotated[
    list[str] | None,
    text("One layer: a file, or its {table} of an analysis file. Repeatable.", "NAME=PATH[#BAND]"),
]
Sheets = Annotated[list[str] | None, text("The track file's layer or sheet.", "NAME")]
Scheduler = Annotated[str | None, text("Work on this Dask cluster.", "ADDRESS")]


def with_flags_of(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each option of these tables, or for one such as "model.exclude".

    The flags that are used reach it as `tables`, laid out as in an analysis file.
    """
    flags = []
    for name in names:
        table, _, key = name.partition(".")
        flags += [(table, each) for each in TABLES[table].declared() if key in ("", each.key)]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            tables: Tables = {}
            for table, option in flags:
                typed = given.pop(option.flag)
                if typed not in (None, []):
                    tables.setdefault(table, {})[option.key] = _read(option, typed)
            command(tables=tables, **given)

        own = [each for each in signature(command).parameters.values() if each.name != "tables"]
        parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own]
        parameters += [_parameter(option) for _, option in flags]
        with_flags.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _parameter(option: Option) -> Parameter:
    """A flag as typer reads it. Its value stays text, since its section checks it."""
    flag = option.flag.replace("_", "-")
    kind: Any = list[str] if option.several else str
    about = f"{option.about} Repeatable." if option.several else option.about
    asked = text(about, "|".join(option.choices) or option.form)
    if option.form == "SWITCH":
        kind = bool
        asked = switch(f"--{flag}/--no-{flag}" if option.default else f"--{flag}", about)
    elif option.form == "X Y":
        kind = tuple[float, float]
    return Parameter(
        option.flag,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if option.needed else None,
        annotation=Annotated[kind | None, asked],
    )


def _read(option: Option, typed: Any) -> Any:
    """What was typed after a flag, as an analysis file would hold it."""
    if option.form == "NAME=VALUE":
        pairs = _pairs(option.flag, option.form, typed)
        return {name: _plain(value) for name, value in pairs.items()}
    if option.form.startswith("NAME="):
        return _pairs(option.flag, option.form, typed)
    if option.form == "VALUE" or (option.form == "POINTS|X,Y" and not Path(typed).exists()):
        return _one_or_all([_plain(each) for each in typed.split(",")])
    value = _one_or_all(typed) if option.several else typed
    return False if option.form == "COLUMN" and value in ("false", "False") else value


def _plain(typed: str) -> bool | int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(typed)
    word = typed.strip()
    return {"true": True, "false": False}.get(word.lower(), word)


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _pairs(flag: str, form: str, arguments: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, equals, value in (each.partition("=") for each in arguments):
        if name.strip() in pairs or not equals:
            raise InputError(f"--{flag} {name} should be {form}, with each name once.")
        pairs[name.strip()] = value.strip()
    return pairs


def expanded(arguments: list[str]) -> list[str]:
    """Paths with `~` and wildcards filled in, which Windows' shells leave to the program.

    Typer's own way would also take the ~, * and % of a formula for those of a path.

    >>> expanded(["~ forest", "a %in% b", "sample*", "pyproj*.toml"])
    ['~ forest', 'a %in% b', 'sample*', 'pyproject.toml']
    """
    found = []
    for each in arguments:
        each = os.path.expanduser(each) if each[:2] in ("~/", "~\\") else each  # noqa: PTH111
        like_a_path = re.search(r"[/\\]|\.\w+$", each)
        found += (like_a_path and sorted(glob(each))) or [each]  # noqa: PTH207
    return found


def with_track(tables: Tables, source: list[Path], layer: list[str] | None) -> Tables:
    """Add the track's files, and each `--layer`. One without "=" is in the track's own file."""
    track = tables.get("track", {}) | {"source": source}
    if sheets := [each for each in layer or [] if "=" not in each]:
        track["layer"] = _one_or_all(sheets)
    layers = named_layers([each for each in layer or [] if "=" in each])
    return tables | {"track": track, "layers": layers}


def named_layers(arguments: list[str] | None) -> Tables | None:
    """`NAME=PATH#BAND` and `NAME={...}` arguments, as the layer tables of an analysis file."""
    pairs = _pairs("layer", "NAME=PATH", arguments or [])
    return {name: _layer_table(name, typed) for name, typed in pairs.items()} or None


def _layer_table(name: str, typed: str) -> Tables:
    if typed == "false":
        return {"remove": True}
    if typed.startswith("{"):
        try:
            return tomllib.loads(f"layer = {typed}")["layer"]
        except ValueError as error:
            example = "{kind='terrain', source='elevation.tif'}"
            raise InputError(
                f"The layer '{name}' is not a table such as {example}: {error}."
            ) from None
    path, _, band = typed.rpartition("#")
    if not path or Path(typed).exists():
        return {"source": typed}
    return {"source": path, "band": int(band) if band.isdigit() else band}
