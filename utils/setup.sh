# Source this with $root set to the checkout. It sets $python to one that has rnnlm-kit, with the extras named in
# $extras, and makes .venv for that the first time. To use a Python of your own instead, set RNNLM_PYTHON.

python=${RNNLM_PYTHON:-$root/.venv/bin/python}

if [ -z "${RNNLM_PYTHON:-}" ]; then
  stamp=$root/.venv/installed-${extras:-plain}
  wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/utils/constraints.txt"; } | cksum)
  if [ ! -x "$python" ] || [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    base_python=
    for candidate in python3 python3.13 python3.12 python3.11 python; do
      if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        base_python=$candidate
        break
      fi
    done
    if [ -z "$base_python" ]; then
      echo "$0: there is no Python 3.11 or later on PATH; install one." >&2
      exit 1
    fi
    echo "$0: installing rnnlm-kit into $root/.venv" >&2
    "$python" -m pip --version >/dev/null 2>&1 || "$base_python" -m venv --clear "$root/.venv"
    install=("$python" -m pip install --quiet --constraint "$root/utils/constraints.txt")
    "${install[@]}" "$(grep '^torch==' "$root/utils/constraints.txt")" >&2
    "${install[@]}" --editable "$root${extras:+[$extras]}" >&2
    echo "$wanted" >"$stamp"
  fi
fi

export RNNLM_PYTHON=$python
