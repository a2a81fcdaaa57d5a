#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options]
Trains a language model on the Penn Treebank, and prints its dev and test perplexity.

  --stage N         start from: 0 download, 1 prepare, 2 train, 3 evaluate
  --train-stage N   redo training from this iteration; by default it continues where it stopped
  --preset NAME     tiny, quick (the default), base or large
  --dir DIR         the working directory; by default egs/ptb/exp/rnnlm, or rnnlm_PRESET for another preset
  --data DIR        where the text is kept; by default egs/ptb/data

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0"
options="stage train_stage preset dir data"
stage=0 train_stage='' preset=quick dir='' data=$root/egs/ptb/data
. "$root/utils/parse_options.sh"
[ $# -eq 0 ] || { echo "$usage" >&2; exit 2; }
if [ -z "$dir" ]; then
  dir=$root/egs/ptb/exp/rnnlm
  [ "$preset" = quick ] || dir+=_$preset
fi
. "$root/utils/setup.sh"

if [ "$stage" -le 0 ]; then
  "$python" "$root/utils/get_ptb.py" "$data"
fi
if [ "$stage" -le 1 ]; then
  "$python" -P -m rnnlm prepare --preset "$preset" -- "$data/text" "$dir"
fi
if [ "$stage" -le 2 ]; then
  "$python" -P -m rnnlm.train ${train_stage:+--stage "$train_stage"} -- "$dir"
fi
if [ "$stage" -le 3 ]; then
  "$root/steps/evaluate.sh" "$dir" dev "$data/text/dev.txt"
  "$root/steps/evaluate.sh" "$dir" test "$data/test.txt"
fi
