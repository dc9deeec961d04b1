"""The package of `docs/plugins.md`, built from the page's own blocks, installed and used."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geossf as gs
from geossf.core import plugins
from tests.test_docs import ROOT, blocks

OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]


def python(folder: Path, *arguments: str, expect: int = 0) -> str:
    """What a new interpreter prints, if it also sees the packages in `folder/installed`."""
    path = os.pathsep.join([str(folder / "installed"), str(ROOT)])
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where a reader has followed the page. `<command>.txt` holds what each command printed."""
    folder = tmp_path_factory.mktemp("plugins")
    shutil.copytree(ROOT / "sample_rasters", folder / "sample_rasters")
    for block in blocks(ROOT / "docs/plugins.md"):
        if block.name:
            block.save(folder)
        elif block.language == "python":
            python(folder, "-c", block.code)
        else:
            for program, command, *rest in block.commands():
                rest += [*OFFLINE, "--target", "installed"] if program == "pip" else []
                printed = python(folder, "-m", program, command, *rest)
                (folder / f"{command}.txt").write_text(printed, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def coefficients(folder):
    return pd.read_csv(folder / "results/coefficients.csv", index_col="term")["estimate"]


def test_both_are_listed_in_their_groups(folder):
    groups = (folder / "plugins.txt").read_text(encoding="utf-8").split("geossf.")[1:]
    rows = {name: [row.split() for row in rest] for name, *rest in map(str.splitlines, groups)}
    assert ["decay", "fieldkit"] in rows["layers"]
    assert ["circle", "fieldkit"] in rows["domains"]


def test_the_analysis_file_used_the_layer_and_the_domain(folder):
    fixes = gpd.read_file(folder / "results/results.gpkg", layer="fixes")
    roads = gpd.read_file(ROOT / "sample_rasters/roads.gpkg").union_all()
    np.testing.assert_allclose(fixes["traffic"], 0.5 ** (fixes.distance(roads) / 200), rtol=1e-4)

    domains = gpd.read_file(folder / "results/results.gpkg", layer="domains").set_index("id_")
    radius = shapely.minimum_bounding_radius(fixes.dissolve("id_").geometry)
    np.testing.assert_allclose(domains.area[radius.index], np.pi * (radius + 500) ** 2, rtol=0.01)


def test_it_gives_the_fit_that_built_in_parts_give(folder, coefficients):
    domains = gpd.read_file(folder / "results/results.gpkg", layer="domains")
    track = gs.read_track(ROOT / "sample_rasters/collars.csv")
    formula = f"forest + exp(-roads * {np.log(2) / 200:.15f})"
    fit = gs.fit_rsf(formula, track, ROOT / "sample_rasters", domain=domains, n=5000)
    np.testing.assert_allclose(coefficients, fit.params, rtol=1e-6)


def test_python_saved_the_same_model_and_it_makes_the_layer_again(folder, coefficients):
    code = "import geossf as gs; f = gs.load_fit('circles.json')\n"
    code += "print(type(f.landscape['traffic']).__name__, f.landscape['traffic'].half, *f.params)"
    kind, half, *params = python(folder, "-c", code).split()
    assert (kind, half) == ("Decay", "200")
    np.testing.assert_allclose(np.array(params, float), coefficients, rtol=1e-9)


def test_a_misspelt_option_is_an_error(folder):
    text = (folder / "circles.toml").read_text(encoding="utf-8")
    (folder / "misspelt.toml").write_text(text.replace("half =", "halve ="), encoding="utf-8")
    printed = python(folder, "-m", "geossf", "run", "misspelt.toml", expect=2)
    assert "'halve'" in printed
    assert "half" in printed
    assert "Traceback" not in printed


def test_a_reader_that_does_not_load_is_not_blamed_on_the_file(monkeypatch):
    broken = EntryPoint("collars", "json:no_such_reader", "geossf.readers")
    monkeypatch.setitem(plugins.installed("readers"), "collars", broken)
    with pytest.raises(ImportError, match=r"plugin 'collars' \(json:no_such_reader\) does not"):
        gs.read_track(ROOT / "sample_rasters/collars.csv")


def test_without_the_plugin_its_model_says_what_is_missing(folder):
    with pytest.raises(gs.InputError, match="decay"):
        gs.load_fit(folder / "circles.json")
