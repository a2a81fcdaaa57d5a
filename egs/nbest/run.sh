#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] TEXT DEV_NBEST DEV_REF TEST_NBEST
Trains a model on TEXT, tunes the weights on the dev lists, and rescores the test lists.
The lists are in any format of rnnlm rescore-nbest. The result is DIR/test.txt.

  --stage N            start from: 1 train, 5 tune, 6 rescore
  --preset NAME        tiny, quick (the default), base or large
  --clean-text BOOL    whether TEXT is prose; by default as it looks
  --costs true         lower scores are better
  --mean-scores true   scores are means over a hypothesis's tokens, as Whisper's are
  --score-columns N    2 for an acoustic and an LM score, 1 for one score; by default as the lines have
  --context true       use the earlier utterances of a recording; JSON lists name theirs, and others need:
  --dev-utt2spk FILE   lines of UTTERANCE RECORDING for the dev lists
  --test-utt2spk FILE  the same for the test lists
  --test-ref FILE      also print the test set's word error rate
  --dir DIR            where the models and results go; by default egs/nbest/exp

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0 ..."
options="stage preset clean_text costs mean_scores score_columns context dev_utt2spk test_utt2spk test_ref dir"
stage=0 preset=quick clean_text='' costs='' mean_scores='' score_columns='' test_ref=''
context=false dev_utt2spk='' test_utt2spk='' dir=$root/egs/nbest/exp
. "$root/utils/parse_options.sh"
[ $# -eq 4 ] || { echo "$usage" >&2; exit 2; }
text=$1 dev_nbest=$2 dev_ref=$3 test_nbest=$4
for path in "$@" ${test_ref:+"$test_ref"} ${dev_utt2spk:+"$dev_utt2spk"} ${test_utt2spk:+"$test_utt2spk"}; do
  [ -e "$path" ] || { echo "$0: $path does not exist; check the path." >&2; exit 1; }
done
if [ -n "$dev_utt2spk$test_utt2spk" ]; then
  [[ -n $dev_utt2spk && -n $test_utt2spk && $context == true ]] ||
    { echo "$0: --dev-utt2spk, --test-utt2spk and --context true go together; give all three." >&2; exit 2; }
fi
. "$root/utils/setup.sh"
rnnlm=("$python" -P -m rnnlm)
text_options=(--preset "$preset" ${clean_text:+--clean-text "$clean_text" --lowercase "$clean_text"})
list_options=(--context "$context" ${costs:+--costs "$costs"} ${mean_scores:+--mean-scores "$mean_scores"}
  ${score_columns:+--score-columns "$score_columns"})

if [ "$stage" -le 1 ]; then
  "${rnnlm[@]}" prepare "${text_options[@]}" -- "$text" "$dir/forward"
  "${rnnlm[@]}" train -- "$dir/forward"
fi
if [ "$stage" -le 5 ]; then
  "${rnnlm[@]}" rescore-nbest --ref "$dev_ref" --output-config "$dir/weights.conf" \
    "${list_options[@]}" ${dev_utt2spk:+--utt2spk "$dev_utt2spk"} -- "$dir/forward" "$dev_nbest" "$dir/dev.txt"
fi
if [ "$stage" -le 6 ]; then
  "${rnnlm[@]}" rescore-nbest --config "$dir/weights.conf" --output-nbest "$dir/test.jsonl" \
    ${test_utt2spk:+--utt2spk "$test_utt2spk"} -- "$dir/forward" "$test_nbest" "$dir/test.txt"
  echo "The best hypotheses are in $dir/test.txt, and all of them in $dir/test.jsonl."
  [ -z "$test_ref" ] || "${rnnlm[@]}" wer --normalize true --model "$dir/forward" -- "$test_ref" "$dir/test.txt"
fi
