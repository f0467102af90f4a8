# shellcheck shell=bash
# Choose the Python that runs pyspeech, and set one up if need be. Source this file, then:
#
#   find_python ROOT EXTRAS    sets $PYSPEECH_PYTHON
#
# That variable wins if it is set. Next comes a Python on PATH that has pyspeech, which is used as
# it is. Failing both, a checkout at ROOT gets ROOT/.venv, with the comma-separated EXTRAS.

_die() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

# -P keeps the working folder out of the search: standing in a checkout installs nothing.
_has_pyspeech() {
  "$1" -P -c 'import sys, importlib.util as u; sys.exit(not u.find_spec("pyspeech"))' 2>/dev/null
}

find_python() {
  local root=$1 extras=$2 name python
  if [[ -n ${PYSPEECH_PYTHON-} ]]; then
    _has_pyspeech "$PYSPEECH_PYTHON" || _die "PYSPEECH_PYTHON=$PYSPEECH_PYTHON has no pyspeech"
    return
  fi
  for name in python python3; do
    python=$(command -v "$name") || continue
    if [[ $python != "$root/.venv/"* ]] && _has_pyspeech "$python"; then
      export PYSPEECH_PYTHON=$python
      return
    fi
  done
  [[ -f $root/setup.py ]] || _die "no Python on PATH has pyspeech; activate one, or set PYSPEECH_PYTHON"
  _set_up "$root" "$extras"
  export PYSPEECH_PYTHON=$root/.venv/bin/python
}

_set_up() {
  local root=$1 extras=$2 venv=$1/.venv wanted
  wanted="$extras $(cat "$root/setup.py" "$root/constraints.txt" | cksum) $root"
  if grep -qsxF -- "$wanted" "$venv/installed"; then return; fi
  echo "Setting up $venv; this is done once, and takes a few minutes" >&2
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
      _die "pyspeech needs Python 3.11 or later as python3"
    python3 -m venv "$venv" || _die "cannot create $venv; on Debian, install python3-venv"
  fi
  (cd "$root" && "$venv/bin/python" -m pip install -c constraints.txt -e ".[$extras]") \
    >"$venv/setup.log" 2>&1 || {
    tail -n 15 "$venv/setup.log" >&2
    _die "the set-up failed; its log is $venv/setup.log"
  }
  "$venv/bin/python" -m compileall -q "$root/pyspeech" # As pip does, but not for a checkout.
  echo "$wanted" >>"$venv/installed"
}
