"""The cache of compiled loops, on a copy of the package that holds two small loops."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import CacheImpl

from geossf.numerics import cache
from geossf.numerics.compiled import compiled

NUMERICS = Path(cache.__file__).parent
INNER = "from geossf.numerics.compiled import inlined\n@inlined\ndef inner():\n    return {}\n"
OUTER = (
    "from geossf.numerics.compiled import compiled\n"
    "from geossf.numerics.inner import inner\n"
    "@compiled\ndef outer():\n    return inner()\n"
)


def double(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache._say.cache_clear()
    return tmp_path


def test_a_loop_follows_a_change_in_what_it_calls_and_in_nothing_else(tmp_path):
    copy = tmp_path / "geossf" / "numerics"
    copy.mkdir(parents=True)
    (copy.parent / "__init__.py").touch()
    shutil.copytree(NUMERICS.parent / "core", copy.parent / "core")
    for name in ("cache.py", "compiled.py"):
        shutil.copy(NUMERICS / name, copy)
    (copy / "outer.py").write_text(OUTER)

    def run(value):
        (copy / "inner.py").write_text(INNER.format(value))
        (copy / "unrelated.py").write_text(f"# {os.urandom(4)}")
        code = "from geossf.numerics.outer import outer; print(outer())"
        done = subprocess.run(
            [sys.executable, "-B", "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
        return int(done.stdout), done.stderr.count("Compiling")

    assert [run(1), run(1), run(2)] == [(1, 1), (1, 0), (2, 1)]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_replaced(folder, kept):
    compiled(double)(1)
    (file,) = folder.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert compiled(double)(2) == 4
    again = compiled(double)
    assert again(3) == 6
    assert sum(again.stats.cache_hits.values()) == 1


def test_a_cache_that_cannot_be_written_is_said_to_be_so(folder, caplog):
    loop = compiled(double)
    shutil.rmtree(folder)
    assert loop(2) == 4
    assert "could not be kept" in caplog.text


def test_loops_run_with_no_folder_for_a_cache(folder, monkeypatch, caplog):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled(double)(2) == 4
    assert "on every run" in caplog.text


def test_loops_import_each_other_in_the_way_that_the_cache_follows():
    for file in NUMERICS.glob("*.py"):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.lstrip().startswith(("from geossf", "import geossf", "from .")):
                assert line.startswith(("from geossf.numerics.", "from geossf.core.")), file.name
