"""A real QGIS with no screen, and the plugin installed in a profile of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
collect_ignore = ["desktop.py"]  # which only QGIS can import


def run(command, environment=None, given=None):
    return subprocess.run(
        [*map(str, command)],
        env=os.environ | (environment or {}),
        input=given,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Qgis:
    def __init__(self, home):
        prefix = Path(os.environ.get("QGIS_PREFIX", ROOT / ".qgis")).absolute()
        self.start = ["micromamba", "run", "--prefix", prefix]
        self.environment = {
            "QGIS_CUSTOM_CONFIG_PATH": str(home),
            "QT_QPA_PLATFORM": "offscreen",
            "TZ": "Europe/Oslo",  # the computer's zone must not reach any result
        }
        succeeded(run([sys.executable, "-m", "geossf", "qgis", "install"], self.environment))
        succeeded(self.call("qgis_process", "plugins", "enable", "geossf_qgis"))

    def call(self, *command, given=None):
        return run([*self.start, *command], self.environment, given)

    def attempt(self, tool, **inputs):
        given = json.dumps({"inputs": inputs}, default=str)
        return self.call("qgis_process", "run", f"geossf:{tool}", "-", given=given)

    def process(self, tool, **inputs):
        """Run a tool through qgis_process, and return its outputs."""
        return json.loads(succeeded(self.attempt(tool, **inputs)))["results"]

    def desktop(self, scene, *arguments):
        """Play one function of desktop.py in QGIS's Python, and return what it does."""
        printed = succeeded(self.call("python", HERE / "desktop.py", scene, *arguments))
        return json.loads(printed.splitlines()[-1])


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    return Qgis(tmp_path_factory.mktemp("réglages de QGIS"))


@pytest.fixture(scope="session")
def geossf():
    """The command line."""
    return lambda *arguments: succeeded(run([sys.executable, "-m", "geossf", *arguments]))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The sample in a folder with an awkward name, and its fixes as a GeoPackage."""
    import geopandas as gpd
    import pandas as pd

    folder = tmp_path_factory.mktemp("data") / "données d'été"
    shutil.copytree(ROOT / "sample_rasters", folder / "land")
    table = pd.read_csv(shutil.move(folder / "land/collars.csv", folder), parse_dates=["time"])
    points = gpd.points_from_xy(table.pop("longitude"), table.pop("latitude"), crs=4326)
    gpd.GeoDataFrame(table, geometry=points).to_file(folder / "study.gpkg", layer="my fixes")
    gpd.read_file(folder / "land/roads.gpkg").to_file(folder / "study.gpkg", layer="roads")
    return folder


@pytest.fixture(scope="session")
def fixes(data):
    return f"{data / 'study.gpkg'}|layername=my fixes"


@pytest.fixture(scope="session")
def issa(geossf, data):
    """The command line's results for an iSSA."""
    formula = "--formula=elevation + cover + roads + sl_:forest_start"
    layers, out = f"--layers={data / 'land'}", data / "issa"
    geossf("fit", "issa", data / "collars.csv", formula, layers, "--every=4h", f"--out={out}")
    return out
