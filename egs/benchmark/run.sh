#!/usr/bin/env bash
# Measures rnnlm-kit against real Kaldi, and rewrites the tables of docs/benchmarks.md. See --help.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ " $* " == *" --gpu "* ]]; then
  # A machine with a GPU often has no network, so a Python that already has torch is used as it is.
  if [ -z "${RNNLM_PYTHON:-}" ] && [ ! -d "$root/.venv" ] && python3 -c 'import torch, click, joblib, tqdm' 2>/dev/null; then
    RNNLM_PYTHON=python3
  fi
  export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
  . "$root/utils/setup.sh"
else
  extras=benchmark
  . "$root/utils/setup.sh"
  [[ " $* " == *" --help "* ]] || . "$root/utils/get_kaldi.sh"
fi
exec "$python" "$root/egs/benchmark/main.py" "$@"
