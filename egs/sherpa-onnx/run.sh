#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

usage="Usage: $0 [options] [MODEL TEXT [WAV ...]]
Trains a language model on TEXT for the sherpa-onnx transducer in the folder MODEL, exports it, and decodes each WAV
without and with it. With no arguments it uses a toy recogniser, which hears FLOWER for FLOUR.

  --stage N          start from: 1 prepare, 2 train, 3 export, 4 decode
  --streaming true   the recogniser is a streaming one
  --preset NAME      tiny, quick (the default), base or large
  --lm-scale X       the language model's weight; by default 0.3
  --dir DIR          the working directory; by default egs/sherpa-onnx/exp/lm. The export goes into DIR/onnx"
options="stage streaming preset lm_scale dir"
stage=0 streaming=false preset=quick lm_scale=0.3 dir=$root/egs/sherpa-onnx/exp/lm
. "$root/utils/parse_options.sh"
if [ $# -eq 0 ]; then
  example=$root/egs/sherpa-onnx/example
  kind=offline
  [ "$streaming" != true ] || kind=streaming
  set -- "$example/$kind" "$example/text.txt" "$example/buy.wav" "$example/pick.wav"
fi
[ $# -ge 2 ] || { echo "$usage" >&2; exit 2; }
model=$1 text=$2
shift 2
for path in "$model/tokens.txt" "$text" "$@"; do
  [ -e "$path" ] || { echo "$0: $path does not exist; check the path." >&2; exit 1; }
done
extras=sherpa
. "$root/utils/setup.sh"

if [ "$stage" -le 1 ]; then
  units=(--tokens "$model/tokens.txt")
  [ ! -e "$model/bpe.model" ] || units+=(--bpe-model "$model/bpe.model")
  "$python" -P -m rnnlm prepare --preset "$preset" "${units[@]}" -- "$text" "$dir"
fi
if [ "$stage" -le 2 ]; then
  "$python" -P -m rnnlm.train -- "$dir"
fi
if [ "$stage" -le 3 ]; then
  "$python" -P -m rnnlm export-onnx -- "$dir" "$dir/onnx"
fi
if [ "$stage" -le 4 ] && [ $# -gt 0 ]; then
  "$python" "$root/egs/sherpa-onnx/decode.py" --streaming "$streaming" --lm-scale "$lm_scale" -- "$model" "$dir/onnx" "$@"
fi
