"""Timing side by side, and reporting each ratio against its target."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared/data"
sys.path.append(str(ROOT))  # for the simulators in tests/ and sample_rasters/


def best_time(work, repeats=5):
    """The least of several wall times, in seconds, after a warm-up."""
    return best_times([work], repeats)[0]


def best_times(works, repeats=5):
    """The same for several jobs, which take turns so that a busy spell slows them all."""
    times = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [min(own[1:]) for own in times]


def run_r(script, *arguments):
    """What an R script prints. `RSCRIPT` names the program, if it is not on the PATH."""
    program = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not program:
        sys.exit("This benchmark needs R. See docs/performance.md.")
    command = [program, "-e", script, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peak_gib(code):
    """The peak memory of a fresh Python process that runs `code` in this folder (Linux)."""
    code += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[0], text=True)
    return int(printed.split()[-1]) / 2**20


def report(what, value, *, at_least=-float("inf"), at_most=float("inf")):
    """Print one figure beside its target."""
    bounds = (("at least", at_least), ("at most", at_most))
    target = ", ".join(f"{word} {bound:g}" for word, bound in bounds if abs(bound) < float("inf"))
    verdict = "met" if at_least <= value <= at_most else "MISSED"
    print(f"{what:<64}{value:>10.3g}  " + (f"{verdict} ({target})" if target else ""), flush=True)
