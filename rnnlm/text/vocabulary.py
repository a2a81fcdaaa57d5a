"""Choosing a vocabulary, and unigram probabilities."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, read_symbols
from rnnlm.formats.vosk import VoskDir, read_vosk_words, read_word_ids
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.counts import DataWeight, by_falling_count
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.sentences import read_text, sentences
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)


def vocabulary_by_count(
    counts: Counter[str], unknown: str | None = None, min_count: int = 1, max_words: int | None = None
) -> Vocabulary:
    """The special symbols, then words by falling count, ties by spelling. `max_words` includes `unknown`."""
    ranked = by_falling_count(counts)
    frequent = [word for word in ranked if word != unknown and counts[word] >= min_count]
    if max_words is not None:
        frequent = frequent[: max_words if unknown is None else max_words - 1]
    kept = {*frequent, unknown}
    words = [word for word in ranked if word in kept]
    if unknown is not None and unknown not in counts:
        words.append(unknown)
    return Vocabulary([EPS, BOS, EOS, BRK, *words])


def read_decoder_symbols(path: Path) -> list[str]:
    """From a `words.txt`, in id order, or from a Vosk model of either kind."""
    if not path.is_dir():
        return read_symbols(path)
    if not VoskDir(path).exists:
        raise RnnlmError(f"{path}: this folder is not a Vosk model; give one that is, or a words.txt.")
    ids = read_word_ids(VoskDir(path))
    symbols = sorted(ids, key=ids.__getitem__)
    if ids.get(EPS) == 0 and [ids[symbol] for symbol in symbols] == list(range(len(symbols))):
        return symbols
    # A small model's ids may have gaps, and then cannot be kept. Exporting matches words by their spelling.
    return [EPS, *read_vosk_words(VoskDir(path))]


def extended_vocabulary(words: list[str], unknown: str | None) -> Vocabulary:
    """A decoder's words with their ids, then whichever symbols it lacks."""
    present = set(words)
    missing = [symbol for symbol in (BOS, EOS, BRK) if not {symbol, symbol.upper()} & present]
    if unknown is not None and unknown not in present:
        _log.warning(
            "the vocabulary has no word for unknown words, so %s was added; --unk-word names another.", unknown
        )
        missing.insert(0, unknown)
    return Vocabulary(words + missing)


def check_coverage(tokenizer: Tokenizer, path: Path, counts: Counter[str], style: TextOptions = PLAIN_TEXT) -> None:
    """Fail at the first word that cannot be encoded, and warn if many are unknown."""
    warn_of_unknown_words(path, counts, tokenizer)
    if tokenizer.unknown is None and not all(map(tokenizer.knows, counts)):
        for block in read_text(path, style):
            for number, words in sentences(block, style):
                tokenizer.encode(words, place(block.source, number))


def unigram_probs(
    tokenizer: Tokenizer, counts: dict[str, Counter[str]], weights: dict[str, DataWeight], smoothing: float = 1.0
) -> list[float]:
    """Kaldi's smoothed unigram. Sums run in id order, so that the printed digits are Kaldi's too."""
    vocabulary = tokenizer.vocabulary
    totals = [0.0] * len(vocabulary)
    for name, weight in weights.items():
        where = f"the corpus {name}"
        for word, count in counts[name].items():
            for index in tokenizer.word_ids(word, where):
                totals[index] += weight.repeats * weight.weight * count
    excluded = vocabulary.never_predicted
    num_seen = len([total for total in totals if total > 0])
    extra = smoothing * num_seen / (len(totals) - len(excluded))
    smoothed = [0.0 if index in excluded else total + extra for index, total in enumerate(totals)]
    norm = plain_sum(smoothed)
    return [value / norm for value in smoothed]


def plain_sum(values: Iterable[float]) -> float:
    """Left to right, with the rounding that `sum` had before Python 3.12."""
    total = 0.0
    for value in values:
        total += value
    return total


def unigram_lines(probs: list[float]) -> Iterable[str]:
    return (f"{index} {prob}" for index, prob in enumerate(probs))


def read_unigram_probs(path: Path, vocab_size: int) -> list[float]:
    probs: dict[int, float] = {}
    for number, fields in read_rows(path):
        try:
            index, prob = fields
            probs[int(index)] = float(prob)
            is_valid = 0 <= float(prob) < math.inf
        except ValueError:
            is_valid = False
        if not is_valid:
            raise RnnlmError(f"{place(path, number)}: expected a word id and a probability; make the file again.")
    if probs.keys() != set(range(vocab_size)):
        raise RnnlmError(f"{path}: it does not list exactly the {vocab_size} ids of the vocabulary; make it again.")
    return [probs[index] for index in range(vocab_size)]
