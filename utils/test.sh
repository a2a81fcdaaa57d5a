#!/usr/bin/env bash
# Runs ruff, mypy, import-linter and pytest, and installs what they need. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"

# The tests start hundreds of processes, which should not each compile the same modules.
unset PYTHONDONTWRITEBYTECODE

extras=test
. utils/setup.sh
. utils/get_light_python.sh
. utils/get_kaldi.sh
if ! command -v rnnlm-sentence-probs >/dev/null; then
  echo "$0: the tests that compare with Kaldi's programs will be skipped, and are listed at the end." >&2
fi

"$python" -m ruff check .
"$python" -m ruff format --check .
"$(dirname "$python")/lint-imports" --no-cache --no-logo
"$python" -m mypy &
mypy=$!
"$python" -m pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
wait "$mypy"
