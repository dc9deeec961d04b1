"""When each row's fix was taken: its time columns, joined and brought to UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from geossf.errors import InputError, unknown
from geossf.numerics.compiled import Floats, Ints
from geossf.tracks.cells import bad_cell, matches, numbers, text
from geossf.tracks.durations import DAY, HOUR, MINUTE, SECOND
from geossf.tracks.resampling import TOLERANCE
from geossf.tracks.sampling import usual_interval
from geossf.tracks.time_columns import part_of, zone_in_name
from geossf.tracks.time_parsing import Times, days_since_1970, parse_clock, parse_times
from geossf.tracks.vocabulary import WORDS, called, key

_OFFSET = re.compile(r"(?:utc|gmt)?\s*([-+])\s*(0?\d|1[0-4])(?::?([0-5]\d))?(?![\d:])", re.I)
_OF_DAY = {"hour": (HOUR, 24), "minute": (MINUTE, 59), "second": (SECOND, 61)}


def read_times(table: pd.DataFrame, names: Sequence[Any], time_format: str | None) -> Times:
    """The times in some columns, as they are written."""
    first, *rest = (table[name] for name in names)
    if rest and time_format and first.dtype.kind != "M" and " " in time_format:
        joined = text(first)
        for column in rest:
            cells = text(column)
            width = {"%H%M": 4, "%H%M%S": 6}.get(time_format.split()[-1], 0)
            joined = joined + " " + (cells.str.pad(width, fillchar="0") if width else cells)
        return parse_times(joined.rename(" + ".join(map(str, names))), time_format)

    parts = {part_of(name): table[name] for name in names}
    if rest and "year" in parts:
        date = _from_calendar(parts)
        clocks = [table[name] for name in names if not part_of(name)]
    else:
        date = _parse_dates(table, first, rest, time_format)
        clocks = [column for column in rest if part_of(column.name) not in _OF_DAY]
    if not rest:
        return date
    if len(clocks) > 1 or (date.values % DAY > 0).any():
        raise InputError(
            f"Cannot join {' + '.join(map(str, names))} into one time. Give time= a date and a "
            "time of day, or columns named year, month, day, hour, minute and second."
        )
    values, zone = date.values, ""
    for part, (size, most) in _OF_DAY.items():
        if part in parts and matches(text(parts[part].head(100)), r".*:.*").any():
            clocks.append(parts[part])
        elif part in parts:
            count = numbers(parts[part], small=True)
            if (bad := (count < 0) | (count > most)).any():
                raise bad_cell(parts[part], bad, f"is not a possible {part}")
            values = values + np.round(count * size)
    for clock in map(parse_clock, clocks):
        values, zone = values + clock.values, clock.zone
    return Times(values, date.spelling, zone)


def zone_of(
    table: pd.DataFrame, names: Sequence[Any], times: Times, tz: tzinfo | None
) -> tuple[tzinfo, str]:
    """The zone of the times, and how it is known. What the file states comes before `tz`."""
    if times.zone == "utc":
        return UTC, "with their zone"
    for name in names:
        if offset := re.search(r"(?i)(utc|gmt)\s*[-+].*", str(name)):
            zone = as_zone(offset[0].strip(")] "))
            return zone, f"in {zone}, as the name says"
    hints = {times.zone, *map(zone_in_name, names)}
    if "utc" in hints and "local" not in hints:
        return UTC, "in UTC, as the name says"
    if tz is not None:
        return tz, f"in {tz}"
    zones = (text(table[name]).dropna() for name in called("zone", table))
    if "local" in hints or any(not matches(z, "utc|gmt|z|[-+]?[0:.]+").all() for z in zones):
        raise InputError(
            f"The times in '{names[-1]}' are local. Give their zone with tz=, as in "
            "tz='America/Denver' for clocks that change in summer, or tz='-07:00'."
        )
    return UTC, ""


def as_zone(tz: Any) -> tzinfo:
    """A zone from its name, such as "Europe/Oslo", or its offset, such as "+01:00" or "UTC-7"."""
    if isinstance(tz, tzinfo):
        return tz
    name = str(tz).strip()
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    known = {each.lower(): each for each in sorted(available_timezones())}
    if name.lower() not in known:
        near = str(unknown("time zone", name, known.values())).partition(" Choose")[0]
        raise InputError(f"{near} Give tz= a name such as 'Europe/Oslo', or an offset: '+01:00'.")
    return ZoneInfo(known[name.lower()])


def to_utc(values: Floats, zone: tzinfo, animals: Ints, column: pd.Series) -> Floats:
    """Clock times in a zone, in UTC. NaN in the hour that repeats, if nothing tells which it is."""
    if (fixed := zone.utcoffset(None)) is not None:
        return values - fixed / timedelta(microseconds=1)
    clock = pd.DatetimeIndex(values.astype(np.int64).view("datetime64[us]"))
    readings = [
        clock.tz_localize(zone, ambiguous=np.full(len(clock), summer), nonexistent="NaT")
        for summer in (True, False)
    ]
    if (skipped := readings[0].isna()).any():
        raise bad_cell(
            column,
            skipped,
            f"is in the hour that clocks in {zone} skipped",
            "If the collar's clock does not change in summer, give an offset, as in tz='-07:00'.",
        )
    early, late = np.sort([each.as_unit("us").asi8 for each in readings], axis=0)
    utc = np.where(early == late, early, np.nan)
    for animal in np.unique(animals[early != late]):
        rows = np.flatnonzero(animals == animal)
        if np.median(np.diff(values[rows], append=values[rows[-1]])) < 0:
            rows = rows[::-1]  # newest first
        utc[rows] = _through_repeated_hours(early[rows], late[rows])
    return utc


def _through_repeated_hours(early: Ints, late: Ints) -> Floats:
    """One animal's times. The order of its rows tells the two hours apart, or else its schedule."""
    sure = early == late
    utc = np.where(sure, early, np.nan)
    known = np.unique(early[sure])
    every = usual_interval(np.diff(known)) if len(known) > 1 else np.nan
    for night in np.unique(np.round((early[~sure] - early[~sure][0]) / (100 * DAY))):
        rows = np.flatnonzero(~sure & (np.round((early - early[~sure][0]) / (100 * DAY)) == night))
        around = early[max(rows[0] - 3, 0) : rows[-1] + 4]
        turns = np.flatnonzero(np.diff(early[rows]) <= TOLERANCE * np.nan_to_num(every))
        in_order = (np.diff(rows) == 1).all() and (np.diff(around) < 0).sum() <= len(turns)
        if in_order and len(turns) == 1 and (np.diff(early[sure]) >= 0).mean() > 0.9:
            utc[rows] = np.where(np.arange(len(rows)) <= turns[0], early[rows], late[rows])
        elif len(rows) == 1:
            options = np.array([early[rows[0]], late[rows[0]]])
            misses = np.abs(np.abs(options[:, None] - known) - every)
            fits = (misses <= min(TOLERANCE * every, HOUR / 4)).sum(axis=1)
            utc[rows] = options[fits.argmax()] if fits[0] != fits[1] else np.nan
    return utc


def _parse_dates(
    table: pd.DataFrame, column: pd.Series, rest: list[pd.Series], time_format: str | None
) -> Times:
    """The first time column, with any order of day and month that the file states."""
    if rest and column.dtype.kind == "M" and column.dt.tz:
        column = column.dt.tz_localize(None)
    note = f"{column.name} {table.attrs.get('units', {}).get(column.name, '')}".lower()
    stated = re.search(r"\b([ymd])\1*[-/.]([ymd])\2*[-/.]([ymd])\3*\b", note)
    vendors = (WORDS["time"]["order"].get(key(name)) for name in table)
    order = "".join(stated.groups()) if stated else next(filter(None, vendors), "")
    try:
        return parse_times(column, time_format, order)
    except InputError as error:
        if rest and not time_format:  # so that the format in the message is for all the columns
            joined = text(column) + " " + text(rest[0])
            if len(rest) == 1 and "none settles it" in str(error):
                parse_times(joined.rename(column.name), None, order)
        raise


def _from_calendar(parts: dict[str, pd.Series]) -> Times:
    by_month = "month" in parts and "day" in parts
    if not by_month and "day_of_year" not in parts:
        raise InputError("With a year, time= needs a month and a day, or a day of the year.")
    year, column = numbers(parts["year"]), parts["day" if by_month else "day_of_year"]
    day, ones = numbers(column), np.ones(len(year))
    if by_month:
        days = days_since_1970(year, numbers(parts["month"]), day)
    else:
        days = days_since_1970(year, ones, ones) + day - 1
        days[(day < 1) | (days > days_since_1970(year, 12 * ones, 31 * ones))] = np.nan
    if (bad := np.isnan(days) & ~np.isnan(year + day)).any():
        raise bad_cell(column, bad, "does not make a date with its year and month")
    return Times(days * DAY, "in parts")
