#!/usr/bin/env bash
# Run the tests that need QGIS:  bash tests/qgis/run.sh PYTHON [pytest's arguments]
# QGIS comes from conda-forge, into QGIS_PREFIX (.qgis by default) unless it is there already.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
python=${1:?Name the Python that has geossf and pytest.}
export QGIS_PREFIX=${QGIS_PREFIX:-$root/.qgis}

if ! command -v micromamba >/dev/null; then
    echo "These tests need micromamba, to install QGIS and to start it." >&2
    exit 1
fi
if [[ ! -x $QGIS_PREFIX/bin/qgis_process ]]; then
    micromamba create --yes --prefix "$QGIS_PREFIX" --channel conda-forge "qgis>=3.40,<4"
fi
exec "$python" -m pytest "$root/tests/qgis" "${@:2}"
