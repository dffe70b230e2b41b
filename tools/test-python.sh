#!/bin/sh
# Builds the Python module in build/release and runs tests/python, with what they need in build/venv.
# Arguments go to pytest. The tests that need PyTorch are skipped unless it has been installed there too.
set -eu
cd "$(dirname "$0")/.."
venv=$PWD/build/venv
needs=tests/python/requirements.txt

if ! cmp -s $needs "$venv/requirements.txt"; then
  python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement $needs
  cp $needs "$venv/requirements.txt"
fi
cmake --preset release -DCIRCLET_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" --log-level=WARNING
cmake --build build/release --parallel "$(nproc)" --target circlet_python circlet_library
PYTHONPATH=$PWD/build/release/python exec "$venv/bin/python" -m pytest --quiet "$@"
