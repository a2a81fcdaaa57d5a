#!/usr/bin/env bash
# evaluate.sh DIR NAME TEXT [options of rnnlm perplexity]: prints the final model's perplexity on TEXT, and keeps the
# line in DIR/perplexity.NAME.txt.
set -euo pipefail

result=$("$RNNLM_PYTHON" -P -m rnnlm perplexity "${@:4}" -- "$1" "$3")
echo "$2 $result" | tee "$1/perplexity.$2.txt"
