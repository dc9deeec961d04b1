import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2021-03-13", tz="UTC")


@pytest.fixture(scope="session")
def make_track():
    """Fixes at given minutes, with positions in metres from a point in UTM zone 32."""

    def make(minutes, xy=None, id="a", **columns):
        minutes = np.asarray(minutes, dtype=float)
        if xy is None:
            xy = np.random.default_rng(0).normal(0, 100, (len(minutes), 2)).cumsum(axis=0)
        x, y = (np.asarray(xy, dtype=float) + np.array([500_000, 6_000_000])).T
        table = {"id_": id, "t_": START + pd.to_timedelta(minutes, unit="min"), **columns}
        return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(x, y), crs=32632)

    return make


@pytest.fixture(scope="session")
def collars():
    """Two animals every 5 hours for 5 days, as a plain table in longitude and latitude."""
    rng = np.random.default_rng(1)
    seconds = np.tile(np.arange(24) * 5 * 3600, 2) + rng.integers(0, 60, 48)
    walk = rng.normal(0, 0.003, (2, 2, 24)).cumsum(axis=2).reshape(2, -1)
    return pd.DataFrame(
        {
            "animal": np.repeat(["007", "Åse"], 24),
            "time": START.tz_localize(None) + pd.to_timedelta(seconds, unit="s"),
            "lon": (walk[0] + np.repeat([-112.0, -112.3], 24)).round(6),
            "lat": (walk[1] + 38.3).round(6),
        }
    )


@pytest.fixture(scope="session")
def assert_collars(collars):
    """Check that a track holds exactly the fixes of `collars`."""

    def check(track):
        assert track.id_.tolist() == collars.animal.tolist()
        assert track.t_.tolist() == collars.time.dt.tz_localize("UTC").tolist()
        lonlat = track.to_crs(4326).get_coordinates()
        np.testing.assert_allclose(lonlat, collars[["lon", "lat"]], rtol=0, atol=1e-8)

    return check


@pytest.fixture
def write(tmp_path):
    """Save lines of text, and give the path."""

    def save(*lines, name="collar.csv", end="\n"):
        (tmp_path / name).write_text("\n".join(lines) + end, encoding="utf-8")
        return tmp_path / name

    return save
