"""Making sure that coordinates measure ground metres."""

from functools import lru_cache
from typing import Any

import geopandas as gpd
import numpy as np
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from geossf.core.dropped import log
from geossf.core.errors import InputError
from geossf.core.threads import in_threads

LONLAT = CRS.from_epsg(4326)
EARTH = Geod(ellps="WGS84")
_AT_ONCE = 100_000  # positions, which bounds the memory of a long calculation
MOST_DISTORTION = 0.01
_MOST_FOR_UTM = 0.002
_DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1]], dtype=float)


class TooFarApart(InputError):
    """No one map projection measures all of these positions to within 1%."""


def crs_of(geometry: gpd.array.GeometryArray) -> CRS:
    """The CRS of a table's geometry, which must have one."""
    if geometry.crs is None:
        raise InputError(
            "The table has no CRS, so its coordinates could be anywhere. State it, as in "
            "table.set_crs(4326) for longitude and latitude, or gs.read_track(table, crs=...)."
        )
    return geometry.crs


def as_crs(crs: Any) -> CRS:
    """A CRS from an EPSG code, text or CRS object."""
    return crs if isinstance(crs, CRS) else _parsed(crs if isinstance(crs, int) else str(crs))


def transformer(source_crs: Any, target_crs: Any) -> Transformer:
    """A cached transformer that takes and gives x before y."""
    return _transformer(as_crs(source_crs).srs, as_crs(target_crs).srs)


def project(xy: np.ndarray, source_crs: Any, target_crs: Any) -> np.ndarray:
    """Rows of x and y in another CRS."""
    transform = transformer(source_crs, target_crs).transform
    moved = np.empty((len(xy), 2))

    def part(start: int, stop: int) -> None:
        moved[start:stop, 0], moved[start:stop, 1] = transform(*xy[start:stop].T)

    in_threads(part, len(xy), grain=100_000)  # PROJ releases the GIL
    return moved


def earth_centred(xy: np.ndarray, crs: CRS) -> np.ndarray:
    """Rows of x, y and z in metres. Distances among them are true to 0.1% up to 1,000 km."""
    out = np.empty((len(xy), 3))
    for start in range(0, len(xy), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        lon, lat = np.radians(project(xy[rows], crs, LONLAT)).T
        radius = EARTH.a / np.sqrt(1 - EARTH.es * np.sin(lat) ** 2)
        across, up = radius * np.cos(lat), radius * (1 - EARTH.es) * np.sin(lat)
        out[rows] = np.column_stack([across * np.cos(lon), across * np.sin(lon), up])
    return out


def metric_crs(xy: np.ndarray, crs: CRS) -> CRS:
    """`crs` itself if it measures these positions well, or else a local CRS that does."""
    if not len(xy) or (crs.is_projected and _distortion(_outline(xy), crs) <= MOST_DISTORTION):
        return crs
    # The outline of longitudes says nothing across the date line, so there all points count.
    lonlat = project(_outline(xy) if crs.is_projected else xy, crs, LONLAT)
    if not (np.abs(lonlat) <= (360, 90)).all():
        raise InputError(
            f"Coordinates from x = {xy[:, 0].min():g} to {xy[:, 0].max():g} and y = "
            f"{xy[:, 1].min():g} to {xy[:, 1].max():g} are not all on Earth in {crs_name(crs)}. "
            "Check the CRS, and that x and y are not swapped."
        )
    local = _local_crs(lonlat)
    log.info("Measuring in %s, as %s is not in ground metres.", crs_name(local), crs_name(crs))
    return local


def crs_name(crs: CRS) -> str:
    """A CRS as a user would know it."""
    return crs.srs.removesuffix(" +type=crs") if crs.name == "unknown" else crs.name


def looks_like_degrees(xy: np.ndarray) -> bool:
    """Whether a track's coordinates are too small, and change too little, to be metres."""
    if not len(xy) or np.abs(xy[0]).max() > 360 or np.abs(xy).max() > 360:
        return False
    # Sorted, so that neither the order of the rows nor a mix of animals matters.
    gaps = np.hypot(*np.diff(np.sort(xy, axis=0), axis=0).T)
    return bool(gaps.any() and np.median(gaps[gaps > 0]) * np.sqrt(len(xy)) < 0.5)


def unwrapped(longitudes: np.ndarray) -> np.ndarray:
    """Longitudes that run on past 180, if that brings them closer together."""
    if np.ptp(longitudes) <= 180:
        return longitudes
    return min((longitudes + 180) % 360 - 180, longitudes % 360, key=np.ptp)


def _local_crs(lonlat: np.ndarray) -> CRS:
    """The UTM zone if it fits, as users know it; otherwise the projection that fits best."""
    outline = _outline(np.column_stack([unwrapped(lonlat[:, 0]), lonlat[:, 1]]))
    (west, south), (east, north) = outline.min(axis=0), outline.max(axis=0)
    lon, lat = ((west + east) / 2 + 180) % 360 - 180, (south + north) / 2
    # Projections that are true along a line are furthest from it midway between the extremes.
    outline = np.vstack([outline, [lon, lat]])

    def distortion(crs: CRS) -> float:
        return _distortion(project(outline, LONLAT, crs), crs)

    utm = as_crs((32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60)
    if distortion(utm) <= _MOST_FOR_UTM:
        return utm
    shapes = [
        f"tmerc +lat_0={lat:.1f}",  # north to south
        f"stere +lat_0={lat:.1f}",  # round
        f"lcc +lat_0={lat:.1f} +lat_1={lat:.1f}" if 1 < abs(lat) < 89 else "merc",  # east to west
        f"stere +lat_0={np.copysign(90, lat)}",  # around a pole
    ]
    options = [
        as_crs(f"+proj={shape} +lon_0={lon:.1f} +k_0={scale} +datum=WGS84 +units=m")
        for shape in shapes
        for scale in (1, 0.996, 0.991)
    ]
    best = min(options, key=distortion)
    if distortion(best) > MOST_DISTORTION:
        raise TooFarApart(
            f"The positions run from longitude {west:.1f} to {east:.1f} and latitude {south:.1f} "
            f"to {north:.1f}: too far apart for one map to measure lengths to 1%. Remove stray "
            "fixes with gs.clean(), or analyse each region on its own."
        )
    return best


def _outline(xy: np.ndarray) -> np.ndarray:
    """The outermost points in eight directions, where distortion is greatest."""
    reach = [xy[:, 0] * east + xy[:, 1] * north for east, north in _DIRECTIONS]
    return xy[[end for along in reach for end in (along.argmin(), along.argmax())]]


def _distortion(xy: np.ndarray, crs: CRS) -> float:
    """The greatest relative error in length, in any direction, at these points and among them."""
    xy = np.vstack([xy, np.median(xy, axis=0)])
    to_lonlat = transformer(crs, LONLAT).transform
    start = to_lonlat(*np.repeat(xy, 2, axis=0).T)
    end = to_lonlat(*(xy[:, None] + np.eye(2)).reshape(-1, 2).T)
    azimuth, _, metres = EARTH.inv(*start, *end)
    # The ground covered, east and north, by one unit of x and one of y.
    azimuth = np.radians(azimuth)
    ground = (metres * np.array([np.sin(azimuth), np.cos(azimuth)])).T.reshape(-1, 2, 2)
    if not np.isfinite(ground).all() or (np.linalg.det(ground) <= 0).any():
        return np.inf  # off the map, or mirrored, which would turn left into right
    return float(np.abs(1 / np.linalg.svd(ground, compute_uv=False) - 1).max())


@lru_cache(maxsize=256)
def _parsed(crs: int | str) -> CRS:
    try:
        return CRS.from_user_input(crs)
    except ProjError:
        raise InputError(
            f"'{crs}' is not a known CRS. Give an EPSG code, as in crs='EPSG:32612'."
        ) from None


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> Transformer:
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        names = " to ".join(crs_name(as_crs(crs)) for crs in (source, target))
        raise InputError(f"Cannot transform from {names}. Use a CRS that is on Earth.") from None
