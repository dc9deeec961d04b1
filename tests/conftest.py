import json
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real collars, rasters and values from R, which is not part of the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data are absent")
    return folder


@pytest.fixture(scope="session")
def reference(shared):
    """The values from R."""
    return json.loads((shared / "reference/values.json").read_text())


@pytest.fixture(scope="session")
def sample():
    """The steps and landscape of the sample."""
    import geossf as gs

    track = gs.read_track(ROOT / "sample_rasters/collars.csv")
    return gs.steps(track, every="4h"), gs.Landscape(ROOT / "sample_rasters")


@pytest.fixture(scope="session")
def cougars(shared):
    """The track of two cougars and a coyote, and their landscape."""
    import geossf as gs

    bands = enumerate(["elevation", "trees", "biomass", "roads"], 1)
    habitat = shared / "data/cougar/habitat.tif"
    land = gs.Landscape({name: gs.layers.raster(habitat, band=band) for band, name in bands})
    return gs.read_track(shared / "data/cougar/fixes.csv", crs=32612), land


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
