#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] [LANG DECODE REFERENCES]
Rescores a Kaldi decode folder, as lattices and as n-best lists, and compares the word error rates.
With no arguments it runs on a small made-up example.

  --model DIR     a trained working directory, or
  --text TEXT     text to train one on, with LANG's vocabulary
  --weight W      the model's share in lattice rescoring; by default 0.5
  --stage N       start from: 1 train, 2 rescore lattices, 3 rescore and tune n-best lists, 4 compare
  --dir DIR       where the results go; by default egs/rescore/exp"
options="model text weight stage dir"
model='' text='' weight=0.5 stage=0 dir=$root/egs/rescore/exp
. "$root/utils/parse_options.sh"
if [ $# -eq 0 ]; then
  example=$root/egs/rescore/example
  set -- "$example/lang" "$example/decode" "$example/decode/text"
  text=${text:-$example/text}
fi
[ $# -eq 3 ] && [ -n "$model$text" ] || { echo "$usage" >&2; exit 2; }
lang=$1 decode=$2 references=$3
. "$root/utils/setup.sh"
rnnlm=("$python" -P -m rnnlm)

if [ -z "$model" ]; then
  model=$dir/rnnlm
  if [ "$stage" -le 1 ]; then
    "$python" -P -m rnnlm prepare --vocab "$lang/words.txt" -- "$text" "$model"
    "$python" -P -m rnnlm.train -- "$model"
  fi
fi
if [ "$stage" -le 2 ]; then
  "${rnnlm[@]}" rescore-lattices --weight "$weight" -- "$lang" "$model" "$decode" "$dir/decode_rnnlm"
fi
if [ "$stage" -le 3 ]; then
  "${rnnlm[@]}" rescore-nbest --lang "$lang" --ref "$references" -- "$model" "$decode" "$dir/nbest_tuned.txt"
fi
if [ "$stage" -le 4 ]; then
  "${rnnlm[@]}" wer --lang "$lang" -- "$references" "$decode" "$dir/decode_rnnlm"
fi
