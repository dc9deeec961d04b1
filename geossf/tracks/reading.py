"""From collar files to fixes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from pyproj import CRS

from geossf.dropped import Dropped, log
from geossf.errors import InputError, listing, unknown
from geossf.numerics.compiled import Bools, Floats
from geossf.tracks.cells import TEXT, matches, text, typed
from geossf.tracks.fixes import Fixes, as_fixes
from geossf.tracks.headers import with_header
from geossf.tracks.identity import find_id_column, refuse_mixed_animals
from geossf.tracks.positions import find_positions, off_earth, settled_crs
from geossf.tracks.projection import LONLAT, as_crs, crs_name, project
from geossf.tracks.sources import NotFixes, Source, blaming, opened
from geossf.tracks.time_columns import find_time_columns
from geossf.tracks.timing import as_zone, read_times, to_utc, zone_of
from geossf.tracks.vocabulary import WORDS, key

__all__ = ["as_fixes", "read_track"]


def read_track(
    source: Any,
    *,
    id: str | None = None,
    time: str | Sequence[str] | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    tz: str | tzinfo | None = None,
    time_format: str | None = None,
    layer: str | Sequence[str] | None = None,
) -> gpd.GeoDataFrame:
    """Read GPS fixes from files as vendors export them, or from a table.

    Columns are found by their names. An option is needed only where a file leaves something
    open, and then the error names it. `geossf inspect` shows what was taken.

    Parameters
    ----------
    source
        A text table, workbook, Parquet or GIS file; a folder, .zip or .gz of them; a list of any
        of these; a DataFrame or GeoDataFrame; or MovingPandas trajectories.
    id
        The column that names the animal. A file without one is one animal, named after the file.
    time
        The column with the time of the fix, or several, as in ``["Date", "Time"]``.
    x, y
        The columns with longitude and latitude, or easting and northing.
    crs
        What `x` and `y` are in, as in "EPSG:32612". Longitude and latitude are taken as WGS 84.
    tz
        The zone of times that state none, as in "Europe/Oslo" or "-07:00". By default, UTC.
    time_format
        How times are spelled, as for `strptime`: "%d.%m.%Y %H:%M".
    layer
        The sheet or layer to read, or a list of them, if several hold fixes.

    Returns
    -------
    GeoDataFrame
        `id_` (text), `t_` (UTC), the other columns and a point for each fix, in order of animal
        and time, in a CRS that measures ground metres. Failed and repeated fixes are left out,
        counted and logged.

    Examples
    --------
    >>> table = pd.DataFrame(
    ...     {"Collar ID": 7, "UTC": ["13.05.2024 06:00"], "Lon": [10.4], "Lat": [63.4]}
    ... )
    >>> track = read_track(table)
    >>> track.id_[0], str(track.t_[0]), track.crs.name
    ('7', '2024-05-13 06:00:00+00:00', 'WGS 84 / UTM zone 32N')
    """
    options = Options(id, time, x, y, crs, tz, time_format, layer)
    fixes, _ = read_fixes(source, options)
    return fixes.in_metres(if_possible=True).frame()


class Options(NamedTuple):
    """The options of `read_track`."""

    id: Any
    time: Any
    x: Any
    y: Any
    crs: Any
    tz: Any
    time_format: str | None
    layer: Any


@dataclass
class Part:
    """The fixes of one table, and how it was read."""

    label: str
    rows: int
    taken: dict[str, str]
    notes: list[str]
    dropped: dict[str, int]
    table: pd.DataFrame
    ids: pd.Series
    times: Floats
    xy: Floats
    crs: CRS


def read_fixes(source: Any, options: Options) -> tuple[Fixes, list[Part]]:
    """All the fixes of a source, in the CRS that they came in, and the tables that held them."""
    options = options._replace(
        crs=None if options.crs is None else as_crs(options.crs),
        tz=None if options.tz is None else as_zone(options.tz),
    )
    parts: list[Part] = []
    passed = []
    with opened(source) as sources:
        for each in sources:
            try:
                with blaming(each.label):
                    parts += _read_source(each, options)
            except NotFixes as error:
                if not each.incidental:
                    raise
                passed.append(error)
    if not parts:
        raise passed[0]
    dropped = Dropped.before(source) if isinstance(source, pd.DataFrame) else Dropped()
    for refusal in passed:
        log.warning("Passed over %s", refusal)
    dropped.add("files with no fixes", len(passed), routine=True)
    for note in dict.fromkeys(note for part in parts for note in part.notes):
        log.warning(note)
    for reason in dict.fromkeys(reason for part in parts for reason in part.dropped):
        dropped.add(reason, sum(part.dropped.get(reason, 0) for part in parts))

    crs = parts[0].crs if all(part.crs == parts[0].crs for part in parts[1:]) else LONLAT
    xy = np.concatenate([p.xy if p.crs is crs else project(p.xy, p.crs, crs) for p in parts])
    times = np.concatenate([part.times for part in parts]).astype(np.int64)
    ids = pd.concat([part.ids for part in parts], ignore_index=True)
    return Fixes.ordered(_stacked(parts), ids, times, xy, crs, dropped), parts


def _read_source(source: Source, options: Options) -> list[Part]:
    """The sheets or layers that the user named, or else the only one that holds fixes."""
    tables = source.tables()
    if options.layer is not None and list(tables) != [""]:
        wanted = options.layer if isinstance(options.layer, list | tuple) else [options.layer]
        if missing := [name for name in wanted if name not in tables]:
            raise unknown("sheet or point layer", missing[0], tables)
        animals = wanted if len(tables) > 1 else [source.name] * len(wanted)
        return [
            _read_table(tables[name], f"{source.label}, {name}", animal, options)
            for name, animal in zip(wanted, animals, strict=True)
        ]
    parts, errors = {}, []
    for name, table in sorted(tables.items(), key=lambda item: -len(item[1])):
        label = f"{source.label}, {name}" if len(tables) > 1 else source.label
        try:
            parts[name] = _read_table(table, label, source.name, options)
        except InputError as error:
            errors.append((name, error))
    # A table that has positions and times but cannot be read must not lose to a lesser one.
    faults = [(name, error) for name, error in errors if not isinstance(error, NotFixes)]
    if len(parts) + len(faults) > 1 and parts:
        names = listing(f"'{name}'" for name in [*parts, *dict(faults)])
        raise InputError(f"Several sheets or layers hold fixes: {names}. Choose with layer=.")
    if not parts:
        raise (faults or errors)[0][1]
    return list(parts.values())


def _read_table(table: pd.DataFrame, label: str, animal: str, options: Options) -> Part:
    given = [name for name in (options.id, options.x, options.y) if name is not None]
    table = with_header(table, given)
    if not len(table):
        raise NotFixes("There are no rows of data.")
    positions = find_positions(table, options.x, options.y, options.crs)
    rows = _Rows(pd.DataFrame(table).reset_index(drop=True), positions.xy, table.index, table.attrs)
    rows.drop_failed()
    crs = settled_crs(positions._replace(xy=rows.xy))
    if crs.is_geographic:
        rows.drop(off_earth(rows.xy), "fixes with an impossible position")

    id_name = find_id_column(rows.table, options.id)
    if id_name is not None:
        rows.drop(text(rows.table[id_name]).isna().to_numpy(), f"fixes with no {id_name}")
    time_names = find_time_columns(rows.table, options.time)
    times = read_times(rows.table, time_names, options.time_format)
    zone, how = zone_of(rows.table, time_names, times, options.tz)
    utc = times.values[rows.drop(np.isnan(times.values), "fixes with no time")]
    ids = pd.Series(animal, rows.table.index) if id_name is None else rows.table[id_name]
    animals = pd.factorize(ids)[0]
    utc = to_utc(utc, zone, animals, rows.table[time_names[0]])
    kept = rows.drop(np.isnan(utc), "fixes in the hour that repeats when clocks go back")
    utc, ids, animals = utc[kept], ids[kept], animals[kept]

    used = [id_name, *time_names, *positions.columns]
    others = rows.table.drop(columns=[*used, "id_", "t_", "geometry"], errors="ignore")
    if options.id is None and id_name != "id_":
        refuse_mixed_animals(others, animals, utc, rows.xy)
    when = " + ".join(map(str, time_names))
    notes = [] if how else [f"Times in {when} state no zone and are taken as UTC. If not, give tz=."]
    if positions.crs is None:
        notes.append(f"Coordinates in {listing(positions.columns)} are taken as degrees (WGS 84).")
    taken = {
        "id": f"'{animal}', as there is no id column" if id_name is None else str(id_name),
        "time": f"{when} ({times.spelling}, {how or 'taken as UTC'})",
        "position": f"{listing(positions.columns)} ({crs_name(crs)})",
    }
    return Part(label, rows.count, taken, notes, rows.dropped, others, ids, utc, rows.xy, crs)


class _Rows:
    """A table's rows and their positions, while those without a usable fix are taken out."""

    def __init__(self, table: pd.DataFrame, xy: Floats, labels: pd.Index, attrs: Any) -> None:
        self.table, self.xy, self.count = table.set_axis(labels), xy, len(table)
        self.table.attrs = attrs
        self.dropped: dict[str, int] = {}

    def drop(self, bad: Bools, reason: str) -> Bools | slice:
        """Take rows out, and return which are left."""
        if not bad.any():
            return slice(None)
        if bad.all():
            raise NotFixes(f"No row is a usable fix: there are {bad.sum():,} {reason}.")
        self.dropped[reason] = int(bad.sum())
        self.table, self.xy = self.table[~bad], self.xy[~bad]
        return ~bad

    def drop_failed(self) -> None:
        nowhere = ~(np.isfinite(self.xy[:, 0]) & np.isfinite(self.xy[:, 1]))
        if nowhere.any():
            blank = nowhere.copy()
            blank[nowhere] = np.all([text(c).isna() for _, c in self.table[nowhere].items()], axis=0)
            nowhere = nowhere[self.drop(blank, "empty rows")]
            self.count -= self.dropped.pop("empty rows", 0)
        self.drop(nowhere, "fixes with no position")
        self.drop((self.xy[:, 0] == 0) & (self.xy[:, 1] == 0), "fixes at position 0, 0")
        for rule in WORDS["rejected"]:
            names = [name for name in self.table if re.fullmatch(rule["column"], key(name))]
            marks = [matches(text(self.table[name]), rf"({rule['value']})(\.0)?") for name in names]
            self.drop(np.any(marks, axis=0), rule["reason"])


def _stacked(parts: list[Part]) -> pd.DataFrame:
    """The users' own columns from all tables, with a file's text as numbers where it is."""
    table = pd.concat([part.table for part in parts], ignore_index=True)
    textual = {name for part in parts for name, kind in part.table.dtypes.items() if kind == TEXT}
    columns = {name: typed(cells) if name in textual else cells for name, cells in table.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(sum(len(part.xy) for part in parts)))
