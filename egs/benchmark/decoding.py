"""What a decoder asks of `quick` on PTB, on one thread: a new process, one step, and many candidates."""

import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

from measuring import spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

import rnnlm
from rnnlm.text.sentences import read_sentences

_CANDIDATES = 5000
_STATES = 100
_SENTENCES = 1000
_PROCESSES_IN_A_RUN = 5
_SCORE_ONE_SENTENCE = "import sys, rnnlm; rnnlm.load(sys.argv[1], use_gpu=False).score('the market fell')"


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _time_calls(model: Path, text: Path) -> Figures:
    """The text is read as one sentence, so that no history comes twice and every step runs the network."""
    lm = rnnlm.load(model, use_gpu=False)
    words = [word for sentence in list(read_sentences(text))[:_SENTENCES] for word in sentence]
    states, start = [lm.start()], time.perf_counter()
    for word in words:
        _, states = lm.step(states, [word], normalize=False)
    step = (time.perf_counter() - start) / len(words)

    candidates = random.Random(0).sample(lm.words, min(_CANDIDATES, len(lm.words)))

    def score_candidates() -> None:
        for word in candidates[:_STATES]:
            lm.next_scores(lm.advance(states[0], word), candidates, normalize=False)

    score_candidates()  # The first call also builds the table of words.
    _, states = lm.step(states, [words[0]], normalize=False)
    return {"step_microseconds": 1e6 * step, "candidates_milliseconds": 1e3 * _seconds(score_candidates) / _STATES}


def measure(benchmark: Benchmark) -> Figures:
    quick, slim = benchmark.trained(benchmark.data / "text", "quick", "--preset", "quick"), benchmark.out / "slim"
    benchmark.rnnlm("export", quick.path, slim)

    def python(*arguments: object) -> tuple[float, str]:
        # An installed package has its bytecode, so a checkout may write that too.
        timing = timed(["env", "-u", "PYTHONDONTWRITEBYTECODE", sys.executable, *arguments], benchmark.log, threads=1)
        return timing.seconds, timing.output

    python("-c", _SCORE_ONE_SENTENCE, slim)
    ours, numpys = [], []
    for _ in range(_PROCESSES_IN_A_RUN * benchmark.runs):
        ours.append(python("-c", _SCORE_ONE_SENTENCE, slim)[0])
        numpys.append(python("-c", "import numpy")[0])
    calls = [json.loads(python(__file__, slim, benchmark.data / "test.txt")[1]) for _ in range(benchmark.runs)]
    return {
        "slim_megabytes": sum(path.stat().st_size for path in slim.rglob("*")) / 1e6,
        "process_seconds": spread(ours),
        "numpy_seconds": spread(numpys),
        **{name: spread([one[name] for one in calls]) for name in calls[0]},
    }


def table(figures: Figures) -> str:
    ours, numpys = figures["process_seconds"], figures["numpy_seconds"]
    rows = [
        ["the slim model, MB", f"{figures['slim_megabytes']:.1f}"],
        ["a new process: import, load it, score one sentence, s", with_range(ours, ".3f")],
        ['`python -c "import numpy"`, s', with_range(numpys, ".3f")],
        ["the ratio of these two", f"{ours['median'] / numpys['median']:.1f}"],
        ["`lm.step`, one new state, raw scores, µs", with_range(figures["step_microseconds"], ".0f")],
        [
            f"`lm.next_scores`, {_CANDIDATES:,} words after a new state, ms",
            with_range(figures["candidates_milliseconds"], ".2f"),
        ],
    ]
    return markdown("`quick` on PTB, one thread | measured", rows)


if __name__ == "__main__":  # `measure` times the calls in a process that has one thread
    print(json.dumps(_time_calls(Path(sys.argv[1]), Path(sys.argv[2]))))
