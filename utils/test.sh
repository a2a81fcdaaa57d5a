#!/usr/bin/env bash
# Runs ruff, mypy, import-linter and pytest, and installs what they need. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"

extras=test
. utils/setup.sh
. utils/get_light_python.sh
. utils/get_kaldi.sh
if ! command -v rnnlm-sentence-probs >/dev/null; then
  echo "$0: the tests that compare with Kaldi's programs will be skipped, and are listed at the end." >&2
fi

"$python" -m ruff check .
"$python" -m ruff format --check .
"$python" -m mypy
"$(dirname "$python")/lint-imports" --no-cache
# The tests start hundreds of processes, which would each compile the package where Python may not cache bytecode.
"$python" -m compileall -q rnnlm
"$python" -m pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
