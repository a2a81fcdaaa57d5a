#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] TEXT
Trains a language model on your own text, and prints its perplexity.
TEXT is one file with a sentence on each line, or a folder of NAME.txt corpora and a dev.txt.

  --stage N         start from: 1 prepare, 2 train, 3 evaluate
  --train-stage N   redo training from this iteration; by default it continues where it stopped
  --preset NAME     tiny, quick (the default), base or large
  --vocab WORDS     your decoder's words.txt, whose ids are kept
  --test FILE       also print the perplexity of this text
  --dir DIR         the working directory; by default egs/custom/exp/rnnlm

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0 TEXT"
options="stage train_stage preset vocab test dir"
stage=0 train_stage='' preset=quick vocab='' test='' dir=$root/egs/custom/exp/rnnlm
. "$root/utils/parse_options.sh"
[ $# -eq 1 ] || { echo "$usage" >&2; exit 2; }
text=$1
for path in "$text" ${vocab:+"$vocab"} ${test:+"$test"}; do
  [ -e "$path" ] || { echo "$0: $path does not exist; check the path." >&2; exit 1; }
done
. "$root/utils/setup.sh"

if [ "$stage" -le 1 ]; then
  "$root/steps/prepare.sh" --preset "$preset" ${vocab:+--vocab "$vocab"} -- "$text" "$dir"
fi
if [ "$stage" -le 2 ]; then
  "$root/steps/train.sh" ${train_stage:+--stage "$train_stage"} -- "$dir"
fi
if [ "$stage" -le 3 ]; then
  dev=("$dir/held_out/dev.txt")
  [ ! -d "$text" ] || dev=("$text"/[dD][eE][vV].[tT][xX][tT]*)
  "$root/steps/evaluate.sh" "$dir" dev "${dev[0]}"
  [ -z "$test" ] || "$root/steps/evaluate.sh" "$dir" test "$test"
fi
