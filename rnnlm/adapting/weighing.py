"""Proposing corpus weights: the mixture of a bigram model of each corpus that predicts dev best."""

import logging
from collections import Counter
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, mixture_weights
from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import EOS
from rnnlm.formats.text_file import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import TextFolder
from rnnlm.text.counts import DataWeight, count_words
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import read_sentences, sentences

_log = logging.getLogger(__name__)
_MAX_DEV_SENTENCES = 10_000
_BIGRAM_PRIOR = 200  # how many occurrences of a history weigh as much as the unigram
_UNIGRAM_PRIOR = 1000
_MAX_REPEATS = 4  # more would only overfit
_LEAST_WEIGHT = 0.01
Bigram = tuple[str, str]


def _bigrams(text: list[list[str]]) -> list[Bigram]:
    return list(pairwise(chain([EOS], *([*words, EOS] for words in text))))


def _count_wanted(wanted: frozenset[Bigram], style: TextOptions, block: Block) -> Counter[Bigram]:
    return Counter(filter(wanted.__contains__, _bigrams([words for _, words in sentences(block, style)])))


def _probabilities(path: Path, style: TextOptions, counts: Counter[str], dev: list[Bigram], floor: float) -> Floats:
    """Only dev's bigrams are counted, so memory does not grow with the corpus."""
    pairs: Counter[Bigram] = Counter()
    for of_block in map_blocks(partial(_count_wanted, frozenset(dev), style), path, style.encoding):
        pairs.update(of_block)
    of_history, of_word, of_pair = np.array([(counts[pair[0]], counts[pair[1]], pairs[pair]) for pair in dev]).T
    unigram = (of_word + _UNIGRAM_PRIOR * floor) / (counts.total() + _UNIGRAM_PRIOR)
    return (of_pair + _BIGRAM_PRIOR * unigram) / (of_history + _BIGRAM_PRIOR)


def propose_weights(text: TextFolder) -> dict[str, DataWeight]:
    counts = {name: count_words(path, text.style) for name, path in text.corpora.items()}
    known = set().union(*counts.values())
    held_out = list(islice(read_sentences(text.dev, text.style), _MAX_DEV_SENTENCES))
    if not (dev := [pair for pair in _bigrams(held_out) if pair[1] in known]):
        raise RnnlmError(f"{text.dev}: there is no text in it; add one sentence a line.")
    probs = [_probabilities(path, text.style, counts[name], dev, 1 / len(known)) for name, path in text.corpora.items()]
    shares, sizes = mixture_weights(np.stack(probs)), np.array([one.total() for one in counts.values()])
    for name, size, of_corpus, share in zip(counts, sizes, probs, shares):
        perplexity = np.exp(-np.log(of_corpus).mean())
        _log.info("%s: %s words, bigram perplexity %.0f on dev, share %.2f", name, f"{size:,}", perplexity, share)
    # Unlike a bigram model, a network also learns from text of another kind, so the proposal goes only half way.
    worths = np.sqrt(shares / sizes)
    worths = np.maximum(worths / worths.max(), _LEAST_WEIGHT)
    # A corpus that is worth more than the largest is read more often, rather than all the rest faintly.
    repeats = np.clip(np.floor(np.sqrt(worths / worths[sizes.argmax()])), 1, _MAX_REPEATS)
    weights = worths / repeats / (worths / repeats).max()
    return {name: DataWeight(int(n), float(f"{weight:.2g}")) for name, n, weight in zip(counts, repeats, weights)}
