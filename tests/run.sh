#!/usr/bin/env bash
# Run the tests, after setting up .venv if no Python on PATH has pyspeech. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
. utils/setup.sh
find_python "$PWD" test
"$PYSPEECH_PYTHON" -c 'import pytest, xdist' 2>/dev/null ||
  _die "$PYSPEECH_PYTHON lacks the test tools: install the extra pyspeech[test]"
# The tests start hundreds of processes, and PYTHONDONTWRITEBYTECODE would have each compile anew.
"$PYSPEECH_PYTHON" -m compileall -q pyspeech
export OMP_NUM_THREADS=1
exec "$PYSPEECH_PYTHON" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
