"""pyctcdecode over wav2vec2, with KenLM's 4-gram and with `quick`, both trained on `novels_2m` and tuned on dev.

The speech is synthetic. Its emissions take minutes to make, so they are kept in the folder `ctc` for the next run.
"""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

from decoding_audio import synthesize
from measuring import timed
from parts import Benchmark
from speech_folds import plain_text, speech_file
from tables import Figures, cells, markdown

_ROOT = Path(__file__).resolve().parents[2]
_CTC_MODEL = "facebook/wav2vec2-base-960h"
_SENTENCES = {"dev": ("nbest/dev_clean.ref.gz", 100), "test": ("nbest/dev_other.ref.gz", 150)}
_LABELS = {"greedy": "none: greedy", "n-gram": "KenLM's 4-gram", "ours": "`quick`", "ours+n-gram": "the two mixed"}


def _light_python(benchmark: Benchmark) -> str:
    """One that has pyctcdecode and KenLM, and no torch."""
    script = 'root=$0 python=$1 light_extras=kenlm; . "$root/utils/get_light_python.sh"; echo "$light_python"'
    return timed(["bash", "-ec", script, _ROOT, sys.executable], benchmark.log).output.strip()


def _emissions(benchmark: Benchmark, name: str) -> tuple[Path, Path]:
    """Their file, and that of the references."""
    data = benchmark.out / "ctc" / name
    path = data.with_suffix(".npz")
    if not path.exists():
        if shutil.which("espeak-ng") is None:
            sys.exit("espeak-ng is not on PATH; install it, to synthesise the speech.")
        if importlib.util.find_spec("transformers") is None:
            sys.exit(f"wav2vec2 needs more packages; run: {sys.executable} -m pip install -e '{_ROOT}[ctc]'")
        references, count = _SENTENCES[name]
        synthesize(speech_file(benchmark, references), count, data)
        timed([sys.executable, _ROOT / "egs/ctc/emit.py", _CTC_MODEL, data, path], benchmark.log)
    return path, data / "text"


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    if shutil.which("lmplz") is None:
        sys.exit("KenLM's lmplz is not on PATH; docs/benchmarks.md says how to build it.")
    folder, text = benchmark.out / "ctc", plain_text(benchmark, "novels_2m", ["novels_2m"])
    quick = benchmark.trained(speech_file(benchmark, "text/novels_2m.txt.xz"), "speech_quick").path
    slim, arpa = folder / "slim", folder / "4gram.arpa"
    benchmark.rnnlm("export", quick, slim)
    timed(["lmplz", "-o", 4, "-S", "1G", "-T", f"{folder}/", "--text", text, "--arpa", arpa], benchmark.log)
    data = ["--dev", *_emissions(benchmark, "dev"), "--test", *_emissions(benchmark, "test")]
    decode = [_light_python(benchmark), _ROOT / "egs/ctc/compare.py", *data, slim, arpa, folder / "decode"]
    timed(decode, benchmark.log, threads=1)
    return json.loads((folder / "decode/results.json").read_bytes())


def table(figures: Figures) -> str:
    kenlm, rows = figures["n-gram"], []
    for name, one in figures.items():
        rows.append(
            [
                _LABELS[name],
                *cells(one, dev_wer=".2f", test_wer=".2f"),
                f"{one['test_wer'] / kenlm['test_wer']:.2f}",
                *cells(one, untuned_test_wer=".2f", test_seconds=".1f"),
                f"{one['test_seconds'] / kenlm['test_seconds']:.2f}",
            ]
        )
    header = (
        "language model, on **synthetic speech** (eSpeak NG) | dev WER | test WER | over KenLM's | untuned | "
        "processor seconds at beam 100 | over KenLM's"
    )
    return markdown(header, rows)
