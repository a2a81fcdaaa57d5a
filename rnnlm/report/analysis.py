"""Where a model does well and badly on dev."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.kaldi.job_log import perplexity_of
from rnnlm.ngram.held_out_scores import held_out_scores, highest_order
from rnnlm.options.scoring import NGRAM_WEIGHT
from rnnlm.report.machine import describe_machine
from rnnlm.report.records import (
    Accuracy,
    Analysis,
    Band,
    Findings,
    Histogram,
    ModelDescription,
    NgramBaseline,
    Overlap,
    ScoredSentence,
)
from rnnlm.report.training_text import OnProgress, TextSample, count_in_training_text, sample_training_text
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.network.scorer import Scores, evaluation_of
from rnnlm.scoring.perplexity import Evaluation, fixed_subset
from rnnlm.text.held_out import LONG_SENTENCE
from rnnlm.text.splits import Split, read_split
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.threads import side_by_side
from rnnlm.workdir.layout import ModelName, WorkDir
from rnnlm.workdir.records import checksums

_RANK_EDGES = (0, 10, 100, 1000, 10_000, 100_000)
_POSITION_EDGES = (0, 1, 2, 3, 5, 10, 20, 40)
_NORMALIZER_EDGES = np.linspace(-1, 1, 41)
_WORDS_FOR_ACCURACY = 10_000  # which gives each accuracy to within a point
_NUM_HARDEST = 8
_MIN_SENTENCE_LENGTH = 6  # with </s>. Shorter sentences are hard by chance.
_MAX_WORDS_SHOWN = 60

Mask = NDArray[np.bool_]


def analysed_files(work: WorkDir, name: ModelName) -> dict[str, str]:
    """The checksums by which stored findings are known to be still true."""
    return checksums([work.network(name), work.embedding(name), work.splits.dev])


def evaluate_split(text: Split, scores: Scores, tokenizer: Tokenizer) -> Evaluation:
    return evaluation_of(
        text, scores, oovs=int(_is_unknown(text, tokenizer).sum()), words=tokenizer.count_words(text.targets)
    )


def examine_model(work: WorkDir, name: ModelName, model: Network) -> Findings:
    """Without a dev set, only the model's size is found."""
    if not (work.splits.dev.exists() and work.splits.num_splits.exists()):
        return Findings(analysed_files(work, name), _description(model), describe_machine(), None, None)
    dev = read_split(work.splits.dev, model.tokenizer.vocabulary)
    return findings_from_scores(work, name, model, dev, model.scorer.score(dev, normalize=True), lambda words: None)


def findings_from_scores(
    work: WorkDir, name: ModelName, model: Network, dev: Split, scores: Scores, on_progress: OnProgress
) -> Findings:
    """`scores` are the normalised ones of all of `dev`."""
    tokenizer, log_probs = model.tokenizer, scores.normalized.astype(np.float64)
    positions = np.arange(len(dev.targets)) - np.repeat(dev.offsets[:-1], dev.lengths)
    num_units = np.count_nonzero(dev.targets != tokenizer.vocabulary.special.eos)
    sample = sample_training_text(work, tokenizer.vocabulary, on_progress)
    ngram, overlap, accuracy = side_by_side(
        partial(_ngram_baseline, sample, dev, log_probs, tokenizer),
        partial(_overlap, work, dev, tokenizer, on_progress),
        partial(_accuracy, model, dev, on_progress),
    )
    analysis = Analysis(
        by_frequency=_bands(log_probs, _frequency_masks(sample.text, dev, tokenizer)),
        by_position=_bands(log_probs, _range_masks(positions, _POSITION_EDGES)),
        unknown_rate=float(_is_unknown(dev, tokenizer).sum() / max(1, num_units)),
        accuracy=accuracy,
        log_normalizers=_histogram(scores.log_normalizers),
        overlap=overlap,
        hardest=list(islice(_hardest_first(dev, log_probs, tokenizer), _NUM_HARDEST)),
        ngram=ngram,
    )
    figures = evaluate_split(dev, scores, tokenizer).figures()
    return Findings(analysed_files(work, name), _description(model), describe_machine(), figures, analysis)


def _is_unknown(text: Split, tokenizer: Tokenizer) -> Mask:
    if tokenizer.unknown_id is None:
        return np.zeros(len(text.targets), bool)
    return text.targets == tokenizer.unknown_id


def _description(model: Network) -> ModelDescription:
    return ModelDescription(
        vocabulary=len(model.scorer.vectors),
        dimension=model.scorer.vectors.shape[1],
        parameters=model.num_parameters,
        has_word_units=model.tokenizer.has_word_units,
    )


def _ngram_baseline(sample: TextSample, dev: Split, log_probs: Floats, tokenizer: Tokenizer) -> NgramBaseline:
    """`log_probs` are the model's."""
    eos = tokenizer.vocabulary.special.eos
    scores = held_out_scores(sample.text.by_sentence(eos), dev.by_sentence(eos), tokenizer.vocabulary)
    mixed = np.log(NGRAM_WEIGHT * np.exp(scores) + (1 - NGRAM_WEIGHT) * np.exp(log_probs))
    num_words = tokenizer.count_words(dev.targets)
    return NgramBaseline(
        order=highest_order(len(tokenizer.vocabulary)),
        share_of_text=sample.share,
        perplexity=perplexity_of(float(scores.sum()) / num_words),
        unit_perplexity=perplexity_of(float(scores.mean())),
        mixed_perplexity=perplexity_of(float(mixed.sum()) / num_words),
    )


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


def _frequency_masks(training: Split, dev: Split, tokenizer: Tokenizer) -> dict[str, Mask]:
    """Words by their rank in the training text. The unknown word and `</s>` have no rank, but bands of their own."""
    vocabulary = tokenizer.vocabulary
    counts = np.bincount(training.targets, minlength=len(vocabulary))
    unranked = [index for index in (vocabulary.special.eos, tokenizer.unknown_id) if index is not None]
    counts[unranked] = -1
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    ranks[unranked] = -1
    masks = _range_masks(ranks[dev.targets], _RANK_EDGES)
    return masks | {"unknown": _is_unknown(dev, tokenizer), "</s>": dev.targets == vocabulary.special.eos}


def _accuracy(model: Network, dev: Split, on_progress: OnProgress) -> Accuracy:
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


def _words_per_sentence(text: Split, tokenizer: Tokenizer) -> Ints:
    """With `</s>`."""
    return np.add.reduceat(tokenizer.starts_word[text.targets], text.offsets[:-1], dtype=np.int64)


def _overlap(work: WorkDir, dev: Split, tokenizer: Tokenizer, on_progress: OnProgress) -> Overlap:
    eos = tokenizer.vocabulary.special.eos
    dev = dev.by_sentence(eos)
    long_enough = np.flatnonzero(_words_per_sentence(dev, tokenizer) > LONG_SENTENCE)
    sentences = [_ids_without_end(dev, number) for number in long_enough.tolist()]
    return Overlap(len(sentences), count_in_training_text(work, sentences, eos, on_progress))


def _hardest_first(dev: Split, log_probs: Floats, tokenizer: Tokenizer) -> Iterator[ScoredSentence]:
    """Very short and very long sentences come after all the others."""
    num_words = _words_per_sentence(dev, tokenizer)
    means = np.add.reduceat(log_probs, dev.offsets[:-1]) / num_words
    has_odd_length = (num_words < _MIN_SENTENCE_LENGTH) | (num_words > _MAX_WORDS_SHOWN)
    end = tokenizer.vocabulary.words[tokenizer.vocabulary.special.eos]
    for index in np.lexsort([means, has_odd_length]).tolist():
        *scores, end_score = log_probs[dev.offsets[index] : dev.offsets[index + 1]].tolist()
        all_words = chain(_scored_words(_ids_without_end(dev, index), scores, tokenizer), [(end, end_score)])
        words = list(islice(all_words, _MAX_WORDS_SHOWN))
        yield ScoredSentence(
            perplexity=perplexity_of(float(means[index])),
            words=[word for word, _ in words],
            scores=[round(score, 2) for _, score in words],
        )


def _scored_words(ids: list[int], scores: list[float], tokenizer: Tokenizer) -> Iterator[tuple[str, float]]:
    """From ids and their scores in reading order, to words and theirs in the order of writing."""
    ids, scores = tokenizer.in_reading_order(ids), tokenizer.in_reading_order(scores)
    starts = [position for position, index in enumerate(ids) if position == 0 or tokenizer.starts_word[index]]
    for start, end in pairwise([*starts, len(ids)]):
        word = "".join(tokenizer.decode(tokenizer.in_reading_order(ids[start:end])))
        yield word, sum(scores[start:end])
