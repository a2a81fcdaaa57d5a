#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] TEXT DEV TEST
Trains a model on TEXT, puts it into faster-whisper, tunes its weights on DEV, and prints word error rates on TEST.
DEV and TEST are folders of audio files. Each has a file 'text', with a line 'NAME WORD...' for each NAME.mp3, NAME.wav
and so on. Or it has Kaldi's wav.scp, with lines 'NAME AUDIO_FILE'.

  --stage N            start from: 1 train, 2 transcribe, 3 tune, 4 transcribe with the tuned weights, 5 print the table
  --whisper NAME       one of faster-whisper's names, or a folder; by default base
  --language CODE      such as de; by default Whisper detects it, and TEXT is read as English
  --preset NAME        tiny, quick (the default), base or large
  --clean-text false   TEXT is one sentence a line, with no capitals or punctuation
  --hotwords FILE      words and phrases to favour, whose recall is then printed too
  --pretrained hf:NAME a causal language model from Hugging Face, to use beside ours
  --dir DIR            where the model and results go; by default egs/whisper/exp

Any option of rnnlm train can be set in the environment, as in RNNLM_NUM_EPOCHS=4 $0 ..."
options="stage whisper language preset clean_text hotwords pretrained dir"
stage=0 whisper=base language='' preset=quick clean_text=true hotwords='' pretrained='' dir=$root/egs/whisper/exp
. "$root/utils/parse_options.sh"
[ $# -eq 3 ] || { echo "$usage" >&2; exit 2; }
text=$1 dev=$2 test=$3
for path in "$text" "$dev/text" "$test/text" ${hotwords:+"$hotwords"}; do
  [ -e "$path" ] || { echo "$0: $path does not exist; see --help." >&2; exit 1; }
done
extras=whisper${pretrained:+,transformers}
. "$root/utils/setup.sh"
rnnlm=("$python" -P -m rnnlm)
in_language=(${language:+--language "$language"})
models=("$dir/rnnlm" ${pretrained:+"$pretrained"})
transcribe=("$python" "$root/egs/whisper/transcribe.py" --whisper "$whisper" "${in_language[@]}")
for model in "${models[@]}"; do rescoring+=(--model "$model"); done

if [ "$stage" -le 1 ]; then
  "${rnnlm[@]}" prepare --preset "$preset" --clean-text "$clean_text" --lowercase "$clean_text" "${in_language[@]}" \
    -- "$text" "$dir/rnnlm"
  "${rnnlm[@]}" train -- "$dir/rnnlm"
fi
if [ "$stage" -le 2 ]; then
  "${transcribe[@]}" --lists "$dir/dev.jsonl" -- "$dev" "$dir/dev.plain.txt"
  "${transcribe[@]}" --lists "$dir/test.jsonl" -- "$test" "$dir/test.plain.txt"
  "${transcribe[@]}" "${rescoring[@]}" ${hotwords:+--hotwords "$hotwords"} -- "$test" "$dir/test.default.txt"
fi
if [ "$stage" -le 3 ]; then
  "${rnnlm[@]}" rescore-nbest --ref "$dev/text" --output-config "$dir/weights.conf" ${hotwords:+--hotwords "$hotwords"} \
    -- "${models[@]}" "$dir/dev.jsonl" "$dir/dev.rescored.txt" >&2
fi
if [ "$stage" -le 4 ]; then
  "${transcribe[@]}" "${rescoring[@]}" --config "$dir/weights.conf" -- "$test" "$dir/test.tuned.txt"
fi
for name in plain default tuned; do
  "${rnnlm[@]}" wer --normalize true "${in_language[@]}" ${hotwords:+--terms "$hotwords"} \
    -- "$test/text" "$dir/test.$name.txt"
done | tee "$dir/wer.txt"
