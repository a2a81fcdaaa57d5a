"""Where a model does well and badly on dev. The result is plain data, for `report.json`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.job_log import perplexity_of
from rnnlm.formats.text_file import read_blocks
from rnnlm.report.machine import describe_machine
from rnnlm.scoring.perplexity import evaluation_of, fixed_subset
from rnnlm.scoring.scorer import Scorer, Scores
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.splits import Split, read_split
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import finite

_RANK_EDGES = (0, 10, 100, 1000, 10_000, 100_000, 2**31)
_POSITION_EDGES = (0, 1, 2, 3, 5, 10, 20, 40, 2**31)
_NORMALIZER_EDGES = np.linspace(-1, 1, 41)
_WORDS_FOR_RANKS = 20_000  # which gives each accuracy to within 0.7 points
_WORDS_FOR_FREQUENCIES = 5_000_000
_NUM_HARDEST = 8
_TELLING_LENGTHS = 6, 60  # with </s>. Shorter sentences recur by chance, and are hard by chance.


def _short(number: int) -> str:
    return f"{number // 1000}k" if number >= 1000 else str(number)


def _bands(scores: Floats, members: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"band": name, "words": int(chosen.sum()), "perplexity": finite(perplexity_of(float(scores[chosen].mean())))}
        for name, chosen in members.items()
        if chosen.any()
    ]


def _ranges(values: Ints, edges: tuple[int, ...]) -> dict[str, Any]:
    """Values count from 0, and the names from 1."""
    members = {}
    for low, high in pairwise(edges):
        first = _short(low) if low >= 1000 else str(low + 1)
        name = f"{first}+" if high == edges[-1] else first if high == low + 1 else f"{first}–{_short(high)}"
        members[name] = (low <= values) & (values < high)
    return members


def _frequency_ranks(work: WorkDir, tokenizer: Tokenizer, left_out: list[int]) -> Ints:
    counts = np.zeros(len(tokenizer.vocabulary), np.int64)
    for number in range(load_split_counts(work)[0]):
        if counts.sum() < _WORDS_FOR_FREQUENCIES:
            split = read_split(work.splits.split(number + 1), tokenizer.vocabulary)
            counts += np.bincount(split.targets, minlength=len(counts))
    counts[left_out] = -1
    return np.argsort(np.argsort(-counts, kind="stable"))


def _overlap(work: WorkDir, dev: Split, on_progress: Callable[[int], None]) -> dict[str, int]:
    """Lines are compared as text, since parsing every split of a large corpus would take long."""
    telling = np.flatnonzero(dev.lengths >= _TELLING_LENGTHS[0])
    lines = [" ".join(map(str, dev.targets[dev.offsets[one] : dev.offsets[one + 1] - 1].tolist())) for one in telling]
    unseen = set(lines)
    for number in range(load_split_counts(work)[0]):
        for block in read_blocks(work.splits.split(number + 1)):
            unseen.difference_update(line.partition(" ")[2].strip() for line in block.text.split("\n"))
        on_progress(len(dev.targets))
    return {"sentences": len(lines), "in_training_text": sum(line not in unseen for line in lines)}


def _hardest(dev: Split, scores: Floats, tokenizer: Tokenizer) -> list[dict[str, Any]]:
    means = np.add.reduceat(scores, dev.offsets[:-1]) / dev.lengths
    is_telling = (dev.lengths >= _TELLING_LENGTHS[0]) & (dev.lengths <= _TELLING_LENGTHS[1])
    hardest = []
    for sentence in np.lexsort([means, ~is_telling])[:_NUM_HARDEST]:
        at = np.arange(dev.offsets[sentence], dev.offsets[sentence + 1])
        at = (np.roll(at[::-1], -1) if tokenizer.reverse else at)[: _TELLING_LENGTHS[1]]
        hardest.append(
            {
                "perplexity": finite(perplexity_of(float(means[sentence]))),
                "words": [tokenizer.vocabulary.words[word] for word in dev.targets[at]],
                "scores": [finite(round(score, 2)) for score in scores[at].tolist()],
            }
        )
    return hardest


def _analysis(
    work: WorkDir, scorer: Scorer, tokenizer: Tokenizer, dev: Split, scores: Scores, on_progress: Callable[[int], None]
) -> dict[str, Any]:
    """`scores` are the normalised ones of `dev`."""
    vocabulary, normalized = tokenizer.vocabulary, scores.normalized.astype(np.float64)
    eos, unknown = vocabulary.special.eos, tokenizer.unknown_id or 0
    is_end, is_unknown = dev.targets == eos, dev.targets == unknown
    ranks = np.where(is_end | is_unknown, -1, _frequency_ranks(work, tokenizer, [eos, unknown])[dev.targets])
    positions = np.arange(len(dev.targets)) - np.repeat(dev.offsets[:-1], dev.lengths)
    beaten_by = scorer.score(fixed_subset(dev, _WORDS_FOR_RANKS), False, ranks=True, on_progress=on_progress).ranks
    histogram, _ = np.histogram(np.clip(np.nan_to_num(scores.log_normalizers), -1, 1), _NORMALIZER_EDGES)
    return {
        "by_frequency": _bands(normalized, _ranges(ranks, _RANK_EDGES) | {"unknown": is_unknown, "</s>": is_end}),
        "by_position": _bands(normalized, _ranges(positions, _POSITION_EDGES)),
        "unknown_rate": float(is_unknown.sum() / max(1, (~is_end).sum())),
        "accuracy": {f"top_{n}": float((beaten_by < n).mean()) for n in (1, 5, 10)} | {"words": len(beaten_by)},
        "log_normalizers": {"edges": _NORMALIZER_EDGES.round(2).tolist(), "words": histogram.tolist()},
        "overlap": _overlap(work, dev, on_progress),
        "hardest": _hardest(dev, normalized, tokenizer),
    }


def evaluate_in_depth(
    work: WorkDir, model: TextScorer, on_progress: Callable[[int], None], scored: tuple[Split, Scores] | None = None
) -> dict[str, Any]:
    """All of a report that needs the model to be run. `scored` is all of dev, if that has been scored already."""
    found = {"model": model.sizes, "machine": describe_machine(), "dev": None, "analysis": None}
    if not (work.splits.dev.exists() and work.splits.num_splits.exists()):
        return found
    dev = scored[0] if scored else read_split(work.splits.dev, model.tokenizer.vocabulary)
    scores = scored[1] if scored else model.scorer.score(dev, normalize=True)
    unknown = model.tokenizer.unknown_id or 0
    return found | {
        "dev": evaluation_of(dev, scores, int((dev.targets == unknown).sum())).summary(),
        "analysis": _analysis(work, model.scorer, model.tokenizer, dev, scores, on_progress),
    }
