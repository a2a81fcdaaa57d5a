#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] TEXT
Trains a language model on your own text, and prints its perplexity.
TEXT is one file with a sentence on each line, or a folder of NAME.txt corpora and a dev.txt.

  --stage N         start from: 1 prepare, 2 train, 3 evaluate
  --train-stage N   redo training from this iteration; by default it continues where it stopped
  --test FILE       also print the perplexity of this text
  --dir DIR         the working directory; by default egs/custom/exp/rnnlm

These are passed on to rnnlm prepare, whose --help describes them:
  --preset NAME     tiny, quick (the default), base or large
  --dim N           the preset's width
  --vocab WORDS     your decoder's words.txt, whose ids are kept, or a Vosk model
  --tokens FILE, --bpe-model FILE, --units bpe|chars, --num-units N
  --lowercase, --uppercase, --clean-text, --utt-ids, --context, each true or false
  --language CODE, --encoding NAME

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0 TEXT"
of_prepare="preset dim vocab tokens bpe_model units num_units lowercase uppercase clean_text language context"
of_files="encoding utt_ids" # A model does not keep these, so scoring needs them again.
options="stage train_stage test dir $of_prepare $of_files"
for name in $options; do printf -v "$name" ''; done
stage=0 preset=quick dir=$root/egs/custom/exp/rnnlm
. "$root/utils/parse_options.sh"
[ $# -eq 1 ] || { echo "$usage" >&2; exit 2; }
text=$1
for path in "$text" ${vocab:+"$vocab"} ${tokens:+"$tokens"} ${bpe_model:+"$bpe_model"} ${test:+"$test"}; do
  [ -e "$path" ] || { echo "$0: $path does not exist; check the path." >&2; exit 1; }
done
prepare_options=() file_options=()
for name in $of_prepare $of_files; do
  [ -z "${!name}" ] || prepare_options+=("--${name//_/-}" "${!name}")
done
for name in $of_files; do
  [ -z "${!name}" ] || file_options+=("--${name//_/-}" "${!name}")
done
if [ "$units" = bpe ] || [ -n "$bpe_model" ]; then
  extras=units
fi
. "$root/utils/setup.sh"

if [ "$stage" -le 1 ]; then
  "$root/steps/prepare.sh" "${prepare_options[@]}" -- "$text" "$dir"
fi
if [ "$stage" -le 2 ]; then
  "$root/steps/train.sh" ${train_stage:+--stage "$train_stage"} -- "$dir"
fi
if [ "$stage" -le 3 ]; then
  if [ -d "$text" ]; then
    dev=("$text"/[dD][eE][vV].[tT][xX][tT]*)
    "$root/steps/evaluate.sh" "$dir" dev "${dev[0]}" ${file_options[@]+"${file_options[@]}"}
  else
    "$root/steps/evaluate.sh" "$dir" dev "$dir/held_out/dev.txt" # which is plain UTF-8, without ids
  fi
  [ -z "$test" ] || "$root/steps/evaluate.sh" "$dir" test "$test" ${file_options[@]+"${file_options[@]}"}
fi
