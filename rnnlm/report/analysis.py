"""Where a model does well and badly on dev."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.job_log import perplexity_of
from rnnlm.formats.text_file import read_blocks
from rnnlm.report.machine import describe_machine
from rnnlm.report.records import (
    Accuracy,
    Analysis,
    Band,
    Findings,
    Histogram,
    ModelDescription,
    Overlap,
    ScoredSentence,
)
from rnnlm.scoring.perplexity import Evaluation, evaluation_of, fixed_subset
from rnnlm.scoring.scorer import Scores
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.splits import Split, read_split
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import ModelName, WorkDir
from rnnlm.workdir.records import checksums

_RANK_EDGES = (0, 10, 100, 1000, 10_000, 100_000)
_POSITION_EDGES = (0, 1, 2, 3, 5, 10, 20, 40)
_NORMALIZER_EDGES = np.linspace(-1, 1, 41)
_WORDS_FOR_ACCURACY = 20_000  # which gives each accuracy to within 0.7 points
_WORDS_FOR_FREQUENCIES = 5_000_000
_NUM_HARDEST = 8
_MIN_SENTENCE_LENGTH = 6  # with </s>. Shorter sentences recur by chance, and are hard by chance.
_MAX_WORDS_SHOWN = 60

Mask = NDArray[np.bool_]
OnProgress = Callable[[int], None]  # is given a number of words


def analysed_files(work: WorkDir, name: ModelName) -> dict[str, str]:
    """The checksums by which stored findings are known to be still true."""
    return checksums([work.network(name), work.embedding(name), work.splits.dev])


def evaluate_split(text: Split, scores: Scores, tokenizer: Tokenizer) -> Evaluation:
    return evaluation_of(text, scores, oovs=int(_is_unknown(text, tokenizer).sum()))


def examine_model(work: WorkDir, name: ModelName, model: TextScorer) -> Findings:
    """Without a dev set, only the model's size is found."""
    if not (work.splits.dev.exists() and work.splits.num_splits.exists()):
        return Findings(analysed_files(work, name), ModelDescription(**model.sizes), describe_machine(), None, None)
    dev = read_split(work.splits.dev, model.tokenizer.vocabulary)
    return findings_from_scores(work, name, model, dev, model.scorer.score(dev, normalize=True), lambda words: None)


def findings_from_scores(
    work: WorkDir, name: ModelName, model: TextScorer, dev: Split, scores: Scores, on_progress: OnProgress
) -> Findings:
    """`scores` are the normalised ones of all of `dev`."""
    tokenizer, log_probs = model.tokenizer, scores.normalized.astype(np.float64)
    positions = np.arange(len(dev.targets)) - np.repeat(dev.offsets[:-1], dev.lengths)
    num_words = np.count_nonzero(dev.targets != tokenizer.vocabulary.special.eos)
    analysis = Analysis(
        by_frequency=_bands(log_probs, _frequency_masks(work, dev, tokenizer)),
        by_position=_bands(log_probs, _range_masks(positions, _POSITION_EDGES)),
        unknown_rate=float(_is_unknown(dev, tokenizer).sum() / max(1, num_words)),
        accuracy=_accuracy(model, dev, on_progress),
        log_normalizers=_histogram(scores.log_normalizers),
        overlap=_overlap(work, dev, on_progress),
        hardest=list(islice(_hardest_first(dev, log_probs, tokenizer), _NUM_HARDEST)),
    )
    figures = evaluate_split(dev, scores, tokenizer).figures()
    return Findings(analysed_files(work, name), ModelDescription(**model.sizes), describe_machine(), figures, analysis)


def _is_unknown(text: Split, tokenizer: Tokenizer) -> Mask:
    if tokenizer.unknown_id is None:
        return np.zeros(len(text.targets), bool)
    return text.targets == tokenizer.unknown_id


def _training_splits(work: WorkDir) -> list[Path]:
    num_splits, _ = load_split_counts(work)
    return [work.splits.split(number) for number in range(1, num_splits + 1)]


def _bands(log_probs: Floats, masks: dict[str, Mask]) -> list[Band]:
    return [
        Band(label, int(mask.sum()), perplexity_of(float(log_probs[mask].mean())))
        for label, mask in masks.items()
        if mask.any()
    ]


def _range_label(low: int, high: int | None) -> str:
    """For the values from `low` to below `high`. They count from 0, and the label from 1."""
    first = f"{low // 1000}k" if low >= 1000 else str(low + 1)
    if high is None:
        return f"{first}+"
    if high == low + 1:
        return first
    last = f"{high // 1000}k" if high >= 1000 else str(high)
    return f"{first}–{last}"


def _range_masks(values: Ints, edges: tuple[int, ...]) -> dict[str, Mask]:
    masks = {_range_label(low, high): (low <= values) & (values < high) for low, high in pairwise(edges)}
    masks[_range_label(edges[-1], None)] = values >= edges[-1]
    return masks


def _frequency_masks(work: WorkDir, dev: Split, tokenizer: Tokenizer) -> dict[str, Mask]:
    """Words by their rank in the training text. The unknown word and `</s>` have no rank, but bands of their own."""
    vocabulary = tokenizer.vocabulary
    counts = np.zeros(len(vocabulary), np.int64)
    for path in _training_splits(work):
        counts += np.bincount(read_split(path, vocabulary).targets, minlength=len(vocabulary))
        if counts.sum() >= _WORDS_FOR_FREQUENCIES:
            break
    unranked = [index for index in (vocabulary.special.eos, tokenizer.unknown_id) if index is not None]
    counts[unranked] = -1
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    ranks[unranked] = -1
    masks = _range_masks(ranks[dev.targets], _RANK_EDGES)
    return masks | {"unknown": _is_unknown(dev, tokenizer), "</s>": dev.targets == vocabulary.special.eos}


def _accuracy(model: TextScorer, dev: Split, on_progress: OnProgress) -> Accuracy:
    sample = fixed_subset(dev, _WORDS_FOR_ACCURACY)
    num_better = model.scorer.score(sample, normalize=False, ranks=True, on_progress=on_progress).ranks
    top_1, top_5, top_10 = (float(np.mean(num_better < n)) for n in (1, 5, 10))
    return Accuracy(top_1, top_5, top_10, len(num_better))


def _histogram(log_normalizers: Floats) -> Histogram:
    """Values beyond the edges count in the outermost bins."""
    clipped = np.clip(np.nan_to_num(log_normalizers), _NORMALIZER_EDGES[0], _NORMALIZER_EDGES[-1])
    counts, _ = np.histogram(clipped, _NORMALIZER_EDGES)
    return Histogram(_NORMALIZER_EDGES.round(2).tolist(), counts.tolist())


def _ids_without_end(text: Split, sentence: int) -> list[int]:
    return text.targets[text.offsets[sentence] : text.offsets[sentence + 1] - 1].tolist()


def _overlap(work: WorkDir, dev: Split, on_progress: OnProgress) -> Overlap:
    """Lines are compared as text, since parsing every split of a large corpus would take long."""
    long_enough = np.flatnonzero(dev.lengths >= _MIN_SENTENCE_LENGTH).tolist()
    lines = [" ".join(map(str, _ids_without_end(dev, sentence))) for sentence in long_enough]
    unseen = set(lines)
    for path in _training_splits(work):
        for block in read_blocks(path):
            without_weights = (line.partition(" ")[2].strip() for line in block.text.split("\n"))
            unseen.difference_update(without_weights)
        on_progress(len(dev.targets))
    return Overlap(sentences=len(lines), in_training_text=sum(line not in unseen for line in lines))


def _hardest_first(dev: Split, log_probs: Floats, tokenizer: Tokenizer) -> Iterator[ScoredSentence]:
    """Very short and very long sentences come after all the others."""
    means = np.add.reduceat(log_probs, dev.offsets[:-1]) / dev.lengths
    has_odd_length = (dev.lengths < _MIN_SENTENCE_LENGTH) | (dev.lengths > _MAX_WORDS_SHOWN)
    end = tokenizer.vocabulary.words[tokenizer.vocabulary.special.eos]
    for index in np.lexsort([means, has_odd_length]).tolist():
        sentence = tokenizer.encode(tokenizer.decode(_ids_without_end(dev, index)), "dev")
        scores = tokenizer.scores_by_word(sentence, log_probs[dev.offsets[index] : dev.offsets[index + 1]])
        yield ScoredSentence(
            perplexity=perplexity_of(float(means[index])),
            words=[*sentence.words, end][:_MAX_WORDS_SHOWN],
            scores=[round(score, 2) for score in scores[:_MAX_WORDS_SHOWN].tolist()],
        )
