#!/usr/bin/env bash
# Run the tests and the demo on Windows' own Python, under Wine. Arguments go to pytest.
# Needs wine, micromamba, uv and x86_64-w64-mingw32-gcc. WINDOWS_DIR keeps the install.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=$(realpath -m "${WINDOWS_DIR:-.venv/windows}")
export WINEPREFIX=$home/wine WINEDEBUG=-all WINEPATH="Z:$home/python;Z:$home/python/Scripts"
# Wine's own C runtime lacks functions that NumPy calls, so Microsoft's comes first.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
unset PYTHONPATH

# Under Wine, Python starts only if its three streams are pipes.
python() { true | wine "$home/python/python.exe" "$@" 2>&1 | cat; }

if [ ! -e "$home/python/python.exe" ]; then
    # Later versions of Python ask Windows about itself in a way that Wine 8 lacks.
    micromamba create -q -y -p "$home/python" --platform win-64 -c conda-forge python=3.11
    wine winecfg -v win10
fi
if [ ! -e "$home/python/bcryptprimitives.dll" ]; then
    x86_64-w64-mingw32-gcc -shared -o "$home/python/bcryptprimitives.dll" \
        tests/windows/bcryptprimitives.c -ladvapi32
fi
uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --target "$home/python/Lib/site-packages" -r pyproject.toml --extra dev editables pip
python -m pip install -q --no-deps --no-index --no-build-isolation --editable .

python -m geossf run sample_rasters/analysis.toml --out "Z:$home/demo"
# Dask's clock never settles under Wine, so a test that starts a cluster would not end.
python -m pytest -q -p no:cacheprovider --ignore tests/test_shards.py --ignore tests/test_notebooks.py \
    --deselect "tests/test_docs.py::test_examples_run[models.md]" "$@"
