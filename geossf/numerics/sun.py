"""The sun's place, by the Astronomical Almanac's short formulae: good to about 0.01 degrees."""

import numpy as np

from geossf.numerics.compiled import Floats, compiled


@compiled
def sun(days: float, longitude: float, latitude: float) -> tuple[float, float]:
    """Local solar time, in days from the start of 2000, and the sun's elevation in degrees.

    `days` counts from noon UTC on 1 January 2000.
    """
    mean_longitude = np.radians(280.460 + 0.9856474 * days)
    anomaly = np.radians(357.528 + 0.9856003 * days)
    ecliptic = mean_longitude + np.radians(1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    tilt = np.radians(23.439 - 4e-7 * days)
    ascension = np.arctan2(np.cos(tilt) * np.sin(ecliptic), np.cos(ecliptic))
    declination = np.arcsin(np.sin(tilt) * np.sin(ecliptic))
    ahead = (mean_longitude - ascension) / (2 * np.pi)  # the equation of time, in days
    east = longitude / 360
    local = days + 0.5 + (east - np.rint(east)) + (ahead - np.rint(ahead))
    north = np.radians(latitude)
    height = np.sin(north) * np.sin(declination)
    height -= np.cos(north) * np.cos(declination) * np.cos(2 * np.pi * local)
    return local, np.degrees(np.arcsin(height * (1 - 1e-15)))


@compiled
def fill_sun(
    start: int, stop: int, days: Floats, longitude: Floats, latitude: Floats, out: Floats
) -> None:
    for i in range(start, stop):
        out[0, i], out[1, i] = sun(days[i], longitude[i], latitude[i])
