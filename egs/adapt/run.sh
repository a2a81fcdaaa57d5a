#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options]
Adapts a model of one kind of text to another: by default, one of the Penn Treebank's news to the book of Genesis.

  --stage N        start from: 1 train the old model, 2 add words, 3 weigh corpora, 4 fine-tune,
                   5 train on the new text alone, 6 compare
  --old-text FILE  the old model's text; by default the Penn Treebank, which is downloaded
  --text FILE      the new text
  --preset NAME    for the two models that are trained from nothing; by default tiny
  --dir DIR        where the results go; by default egs/adapt/exp"
options="stage old_text text preset dir"
stage=0 old_text='' text=$root/egs/rescore/example/text/genesis.txt.xz preset=tiny dir=$root/egs/adapt/exp
. "$root/utils/parse_options.sh"
[ $# -eq 0 ] || { echo "$usage" >&2; exit 2; }
. "$root/utils/setup.sh"
rnnlm=("$python" -P -m rnnlm)

if [ -z "$old_text" ]; then
  "$python" "$root/utils/get_ptb.py" "$root/egs/ptb/data"
  old_text=$root/egs/ptb/data/text/ptb.txt
fi
if [ "$stage" -le 1 ]; then
  "$python" -P -m rnnlm prepare --preset "$preset" -- "$old_text" "$dir/old"
  "$python" -P -m rnnlm.train -- "$dir/old" >&2
fi
# This holds a dev set out of the new text, and adds its words to the old vocabulary.
if [ "$stage" -le 2 ]; then
  "$python" -P -m rnnlm prepare --init-from "$dir/old" --min-count 2 --old-share 0.1 -- "$text" "$dir/fine_tuned"
fi
words=$dir/fine_tuned/config/words.txt
new_text=$dir/fine_tuned/held_out
for file in "$new_text"/*.txt; do
  [ "$file" = "$new_text/dev.txt" ] || new_corpus=$file
done
if [ "$stage" -le 2 ]; then
  "${rnnlm[@]}" change-vocab --text "$new_corpus" -- "$words" "$dir/old" "$dir/new_words"
fi
if [ "$stage" -le 3 ]; then
  mkdir -p "$dir/both"
  cp -- "$old_text" "$dir/both/old.txt"
  cp -- "$new_corpus" "$dir/both/new.txt"
  cp -- "$new_text/dev.txt" "$dir/both/dev.txt"
  echo "The weights with which rnnlm prepare would train one model on $dir/both:"
  "${rnnlm[@]}" weigh -- "$dir/both" | tee "$dir/both/data_weights.txt"
fi
if [ "$stage" -le 4 ]; then
  "$python" -P -m rnnlm.train -- "$dir/fine_tuned" >&2
fi
if [ "$stage" -le 5 ]; then
  "$python" -P -m rnnlm prepare --preset "$preset" --vocab "$words" -- "$new_text" "$dir/new_text_alone"
  "$python" -P -m rnnlm.train -- "$dir/new_text_alone" >&2
fi
if [ "$stage" -le 6 ]; then
  cd "$dir"
  "${rnnlm[@]}" report --out . --test fine_tuned/held_out/dev.txt --test old/held_out/dev.txt \
    fine_tuned new_text_alone new_words
fi
