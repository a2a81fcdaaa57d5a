#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] TEXT DEV_DATA TEST_DATA
Trains a model and an n-gram on TEXT, and puts each into pyctcdecode's beam search over a Hugging Face CTC model.
Tunes their weights on DEV_DATA, and prints the word error rates on TEST_DATA: greedy, n-gram, ours, and both mixed.
A data folder has wav.scp, with lines 'UTTERANCE AUDIO_FILE', and text, with lines 'UTTERANCE WORD...'.
With Kaldi's segments beside them, text may have a line for each recording.

  --stage N            start from: 1 train, 2 slim model and n-gram, 3 run the CTC model, 4 tune and decode
  --ctc-model NAME     a name on Hugging Face, or a folder; by default facebook/wav2vec2-base-960h
  --preset NAME        tiny, quick (the default), base or large
  --clean-text BOOL    whether TEXT is prose; by default as it looks
  --ngram LM.arpa      an n-gram of your own, in place of a 4-gram of TEXT
  --beam N             the beam's width; by default 100
  --dir DIR            where the models and results go; by default egs/ctc/exp

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0 ..."
options="stage ctc_model preset clean_text ngram beam dir"
stage=0 ctc_model=facebook/wav2vec2-base-960h preset=quick clean_text='' ngram='' beam=100 dir=$root/egs/ctc/exp
. "$root/utils/parse_options.sh"
[ $# -eq 3 ] || { echo "$usage" >&2; exit 2; }
text=$1 dev=$2 test=$3
for path in "$text" "$dev/wav.scp" "$dev/text" "$test/wav.scp" "$test/text" ${ngram:+"$ngram"}; do
  [ -e "$path" ] || { echo "$0: $path does not exist; see --help." >&2; exit 1; }
done
extras=ctc light_extras=kenlm
. "$root/utils/setup.sh"
. "$root/utils/get_light_python.sh"
rnnlm=("$python" -P -m rnnlm)

if [ "$stage" -le 1 ]; then
  "$python" -P -m rnnlm prepare --preset "$preset" ${clean_text:+--clean-text "$clean_text" --lowercase "$clean_text"} \
    -- "$text" "$dir/rnnlm"
  "$python" -P -m rnnlm.train -- "$dir/rnnlm"
fi
if [ "$stage" -le 2 ]; then
  "${rnnlm[@]}" export -- "$dir/rnnlm" "$dir/slim"
  [ -n "$ngram" ] || "${rnnlm[@]}" export-arpa --distil false --order 4 -- "$dir/rnnlm" "$dir/ngram.arpa"
fi
if [ "$stage" -le 3 ]; then
  "$python" "$root/egs/ctc/emit.py" -- "$ctc_model" "$dev" "$dir/dev.npz"
  "$python" "$root/egs/ctc/emit.py" -- "$ctc_model" "$test" "$dir/test.npz"
fi
if [ "$stage" -le 4 ]; then
  OPENBLAS_NUM_THREADS=1 "$light_python" "$root/egs/ctc/compare.py" --beam "$beam" \
    --dev "$dir/dev.npz" "$dev/text" --test "$dir/test.npz" "$test/text" \
    -- "$dir/slim" "${ngram:-$dir/ngram.arpa}" "$dir/decode"
  echo "The weights and the transcripts are in $dir/decode. docs/ctc.md shows how to decode with $dir/slim." >&2
fi
