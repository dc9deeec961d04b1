"""Every public function at three sizes, the awkward models, and the real data."""

import logging
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fitting import FORMULA, study
from harness import SHARED, best_time, report

import geossf as gs
from tests import truth

ANIMALS, SIZES = 5, (500, 5_000, 50_000)


def jobs(size, folder):
    """By name, a call on a fresh study of `size` steps."""
    steps, land = study(size // ANIMALS, ANIMALS)
    ends = steps[["id_", "t2_", "x2_", "y2_"]].set_axis(["id", "time", "x", "y"], axis=1)
    ends.to_csv(folder / "fixes.csv", index=False)
    read = partial(gs.read_track, folder / "fixes.csv", crs=steps.crs)
    track, fit = read(), gs.fit_issa(FORMULA, steps, land)
    rsf, fits = gs.fit_rsf("a + b", track, land), gs.fit_candidates(["a", "a + b"], steps, land)
    fit.save(folder / "model.json")
    codes = np.digitize(np.random.default_rng().random((200, 200)), np.linspace(0, 1, 21))
    cover = truth.grid(np.kron(codes, np.ones((5, 5))))
    classes = gs.layers.raster(cover, categories={k: f"class {k}" for k in range(1, 21)})
    sites = gs.extract(track, land, ["a"])
    sites["case_"] = np.random.default_rng().random(len(sites)) < 1 / (1 + np.exp(-sites["a"]))
    start, many = tuple(ends[["x", "y"]].iloc[0]), {"n_tracks": size // 50, "seed": 0}
    return {
        "read_track": read,
        "clean": partial(gs.clean, track, max_speed=10),
        "sampling_summary": partial(gs.sampling_summary, track),
        "resample": partial(gs.resample, track, "2h"),
        "steps": partial(gs.steps, track),
        "extract": partial(gs.extract, steps, land),
        "control_steps": partial(gs.control_steps, steps),
        "mcp": partial(gs.mcp, track),
        "kde": partial(gs.kde, track),
        "buffer": partial(gs.buffer, track, 500),
        "available_points": partial(gs.available_points, track, "mcp", size),
        "fit_issa": partial(gs.fit_issa, FORMULA, steps, land),
        "  20 classes": partial(gs.fit_issa, "cover", steps, {"cover": classes}),
        "  two splines": partial(gs.fit_issa, "bs(a, df=5) + bs(b, df=5)", steps, land),
        "  two along-step terms": partial(gs.fit_issa, "a_along + b_along", steps, land),
        "  two random slopes": partial(gs.fit_issa, "(0 + a + b | id_)", steps, land),
        "fit_ssf": partial(gs.fit_ssf, "a + b + c + d + e", steps, land),
        "fit_rsf": partial(gs.fit_rsf, "a + b + c + d + e", track, land),
        "fit_rspf": partial(gs.fit_rspf, "a", sites, design="used-unused"),
        "fit_candidates": partial(gs.fit_candidates, ["a", "a + b"], steps, land),
        "compare": lambda: gs.compare(fits).table(),
        "by_animal": fit.by_animal,
        "summary": fit.summary,
        "movement": fit.movement,
        "log_rss": partial(fit.log_rss, {"a": 1}, {"a": 0}),
        "predict": fit.predict,
        "save": partial(fit.save, folder / "model.json"),
        "load_fit": partial(gs.load_fit, folder / "model.json"),
        "make_model": partial(gs.make_model, {"a": 0.5}, land, shape=2, scale=100),
        "redistribution_kernel": partial(gs.redistribution_kernel, fit, start, animal="A0"),
        "simulate": partial(gs.simulate, fit, n_steps=200, **many),
        "utilization": partial(gs.utilization, fit, within="200h", **many),
        "cross_validate": partial(gs.cross_validate, fit),
        "  of an RSF": partial(gs.cross_validate, rsf),
        "calibration": partial(gs.calibration, fit),
        "stability": partial(gs.stability, fit),
        "check_simulation": partial(gs.check_simulation, fit, n=19, seed=0),
    }


def functions():
    seconds = {}
    for size in SIZES:
        with TemporaryDirectory() as folder:
            for name, job in jobs(size, Path(folder)).items():
                seconds.setdefault(name, []).append(best_time(job, 1 if size > 5_000 else 3))
    print(f"{'ms for this many steps':<28}", *(f"{size:>9,}" for size in SIZES), "   growth")
    for name, times in seconds.items():
        print(f"{name:<28}", *(f"{1e3 * t:>9,.1f}" for t in times), f"{times[2] / times[1]:>9.1f}")


def small_animals():
    one, many = study(25_000), study(50, 500)
    alone = best_time(lambda: gs.fit_issa(FORMULA, *one), 3)
    fit = partial(gs.fit_issa, FORMULA, *many)
    report("500 animals of 50 steps / one of 25,000", best_time(fit, 3) / alone)
    report("  their by_animal, seconds", best_time(fit().by_animal, 1))
    report("  two random slopes, seconds", best_time(lambda: gs.fit_issa("(0+a+b|id_)", *many), 1))


def real_data():
    if not SHARED.is_dir():
        return
    bands = enumerate(["elevation", "trees", "biomass", "roads"], 1)
    habitat = {name: (SHARED / "cougar/habitat.tif", band) for band, name in bands}

    def cougars():
        land = {name: gs.layers.raster(path, band=band) for name, (path, band) in habitat.items()}
        steps = gs.steps(gs.read_track(SHARED / "cougar/fixes.csv", crs=32612), every="4h")
        return gs.fit_issa("elevation + trees + biomass + roads + sl_:trees_start", steps, land)

    def buffalo():
        steps = gs.steps(gs.read_track(SHARED / "buffalo/fixes.csv", crs=3112), every="1h")
        return gs.fit_issa("ndvi + slope + sl_:ndvi_start", steps, SHARED / "buffalo")

    for job in (cougars, buffalo):
        report(
            f"{job.__name__}, {job().nobs:,} steps, from files to a fit, seconds", best_time(job)
        )


if __name__ == "__main__":
    logging.getLogger("geossf").setLevel(logging.ERROR)
    for name in sys.argv[1:] or ["functions", "small_animals", "real_data"]:
        globals()[name]()
