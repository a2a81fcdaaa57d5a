#!/usr/bin/env bash
# train.sh [options of rnnlm train] DIR: trains, and picks the best model.
set -euo pipefail

"$RNNLM_PYTHON" -P -m rnnlm.train "$@"
echo "${0##*/}: done in $SECONDS s" >&2
