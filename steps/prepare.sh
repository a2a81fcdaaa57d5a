#!/usr/bin/env bash
# prepare.sh [options of rnnlm prepare] TEXT DIR: makes a working directory.
set -euo pipefail

"$RNNLM_PYTHON" -P -m rnnlm prepare "$@"
echo "${0##*/}: done in $SECONDS s" >&2
