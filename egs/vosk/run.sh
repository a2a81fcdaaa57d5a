#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] VOSK TEXT
Makes the unpacked Vosk model VOSK know your text. rnnlm restore-vosk VOSK undoes it.
TEXT is one file of prose or of sentences, or a folder of NAME.txt corpora and a dev.txt.

  --stage N                start from: 1 prepare, 2 train, 3 export
  --first-pass true|false  mix the text into the grammar, or add an RNNLM; by default true for a small model
  --clean-text true|false  split prose, strip punctuation, spell out numbers and use lower case; by default true
  --language CODE          of the text, such as de; by default en
  --preset NAME            tiny, quick (the default), base or large
  --dir DIR                the working directory; by default egs/vosk/exp/rnnlm"
options="stage first_pass clean_text language preset dir"
stage=0 first_pass='' clean_text=true language='' preset=quick dir=$root/egs/vosk/exp/rnnlm
. "$root/utils/parse_options.sh"
[ $# -eq 2 ] || { echo "$usage" >&2; exit 2; }
vosk=$1 text=$2
[ -e "$text" ] || { echo "$0: $text does not exist; check the path." >&2; exit 1; }

if [ -e "$vosk/graph/HCLG.fst" ] || [ -e "$vosk/HCLG.fst" ]; then
  is_small=false
elif [ -e "$vosk/graph/Gr.fst" ] || [ -e "$vosk/Gr.fst" ]; then
  is_small=true
else
  echo "$0: $vosk is not a Vosk model; give the unpacked folder that holds am/ and graph/." >&2
  exit 1
fi
case ${first_pass:=$is_small} in
  true)
    $is_small || { echo "$0: only a small model's grammar can be replaced; leave out --first-pass." >&2; exit 1; }
    # The old grammar supplies the other words, and distilling takes time in proportion to the vocabulary.
    vocabulary=(--min-count 1) ;;
  false) vocabulary=(--vocab "$vosk") ;;
  *) echo "$0: --first-pass is true or false." >&2; exit 2 ;;
esac
. "$root/utils/setup.sh"

if [ "$stage" -le 1 ]; then
  "$python" -P -m rnnlm prepare --preset "$preset" "${vocabulary[@]}" --clean-text "$clean_text" \
    --lowercase "$clean_text" ${language:+--language "$language"} -- "$text" "$dir"
fi
if [ "$stage" -le 2 ]; then
  "$python" -P -m rnnlm.train -- "$dir"
fi
if [ "$stage" -le 3 ]; then
  "$python" -P -m rnnlm export-vosk --first-pass "$first_pass" -- "$dir" "$vosk"
fi
