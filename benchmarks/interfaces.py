"""Each kind of model through Python, the command line and QGIS, on a small study and a large one.

Usage: python benchmarks/interfaces.py [MODEL ...]

Python's time is from the files to the fit, in a running process. The others start a process, and
write a results folder with its maps and report. QGIS is timed if `QGIS_PREFIX` names its folder.
The small study is the real cougars, and the large one 40 animals that are simulated from one.
"""

import logging
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tomli_w
from harness import SHARED, best_time

import geossf as gs
from tests.qgis.conftest import Qgis

CRS, SEASONS = 32612, {"summer": "05-01", "winter": "11-01"}
LAYERS = {
    name: {"source": str(SHARED / "cougar/habitat.tif"), "band": band}
    for band, name in enumerate(["elevation", "trees"], 1)
}
MODELS = {
    "plain": {"formula": "elevation + trees"},
    "states": {"formula": "elevation + trees", "states": 2, "transitions": "~ tod_"},
    "home": {"formula": "elevation*season + trees + I(home_^2)", "home": "season"},
    "smooths": {"formula": "s(elevation) + s(hour_, by=trees)"},
    "scale": {"formula": "elevation + focal(trees, 300, 4000)"},
    "akde": {"formula": "elevation + trees", "kind": "rsf", "domain": "akde"},
}


def landscape():
    layers = {name: gs.layers.raster(**options) for name, options in LAYERS.items()}
    return gs.Landscape(layers | {"season": gs.layers.seasons(**SEASONS)})


def in_python(track, formula, kind="issa", **options):
    fixes = gs.read_track(track, crs=CRS)
    data = gs.steps(fixes, every="4h") if kind == "issa" else fixes
    return getattr(gs, f"fit_{kind}")(formula, data, landscape(), **options)


def analysis_file(track, domain=None, **model):
    tables = {"track": {"source": str(track), "crs": CRS}, "landscape": {"seasons": SEASONS}}
    tables |= {"layers": LAYERS, "model": {"kind": "issa"} | model}
    tables |= {"domain": {"name": domain}} if domain else {"steps": {"every": "4h"}}
    path = track.with_suffix(".toml")
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    return path


def write_tracks(folder):
    small, large = folder / "small.csv", folder / "large.csv"
    pd.read_csv(SHARED / "cougar/fixes.csv").query("id != 'C028'").to_csv(small, index=False)
    fit = in_python(small, "elevation + trees + I(home_^2)", states=2)
    fixes = gs.simulate(fit, animal="F64", n_tracks=40, n_steps=2_500, seed=1)
    fixes[["id_", "t_"]].join(fixes.get_coordinates()).to_csv(large, index=False)
    return small, large


def main(folder, names):
    qgis = Qgis(folder / "profile") if "QGIS_PREFIX" in os.environ else None
    tracks, out = write_tracks(folder), folder / "results"
    print(f"{'Seconds':<20}{'Python':>10}{'Command':>10}{'QGIS':>10}")
    for name in names:
        for track in tracks:
            file = analysis_file(track, **MODELS[name])
            command = [sys.executable, "-m", "geossf", "run", file, "--out", out]
            jobs = [
                partial(in_python, track, **MODELS[name]),
                partial(subprocess.run, command, check=True, capture_output=True),
            ]
            jobs += [partial(qgis.process, "run", ANALYSIS=file, OUTPUT=out)] if qgis else []
            seconds = "".join(f"{best_time(job, 1):>10.2f}" for job in jobs)
            print(f"{f'{name}, {track.stem}':<20}{seconds}", flush=True)


if __name__ == "__main__":
    logging.getLogger("geossf").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        if SHARED.is_dir():
            main(Path(scratch), sys.argv[1:] or MODELS)
