"""Proposing corpus weights, from the mixture of a bigram model of each corpus that predicts dev best."""

import logging
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, mixture_weights
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.text import Block
from rnnlm.formats.symbols import EOS
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import TextFolder
from rnnlm.text.counts import DataWeight, count_words
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import read_sentences, sentences

_log = logging.getLogger(__name__)
_MAX_DEV_SENTENCES = 10_000
_BIGRAM_PRIOR = 200  # how many occurrences of a history weigh as much as the unigram
_UNIGRAM_PRIOR = 1000  # and how many words of text weigh as much as the uniform distribution
_MAX_REPEATS = 4  # more would only overfit
_LEAST_WORTH = 0.01
_LEAST_COVERAGE = 0.2  # of dev's words, by a corpus in the same language and letter case

Bigram = tuple[str, str]


@dataclass(frozen=True)
class Proposal:
    """For one corpus."""

    words: int
    dev_perplexity: float  # of its bigram model
    share: float  # in the best mixture of those
    weight: DataWeight


def _bigrams(text: list[list[str]]) -> list[Bigram]:
    """The end of one sentence is the history of the next."""
    stream = [EOS]
    for words in text:
        stream += [*words, EOS]
    return list(pairwise(stream))


def _count_wanted(wanted: frozenset[Bigram], style: TextOptions, block: Block) -> Counter[Bigram]:
    text = [words for _, words in sentences(block, style)]
    return Counter(pair for pair in _bigrams(text) if pair in wanted)


def _probabilities(path: Path, style: TextOptions, counts: Counter[str], dev: list[Bigram], uniform: float) -> Floats:
    """Only dev's bigrams are counted, so memory does not grow with the corpus."""
    pairs: Counter[Bigram] = Counter()
    for of_block in map_blocks(partial(_count_wanted, frozenset(dev), style), path, style):
        pairs.update(of_block)
    of_history = np.array([counts[history] for history, _ in dev])
    of_word = np.array([counts[word] for _, word in dev])
    of_pair = np.array([pairs[pair] for pair in dev])
    unigram = (of_word + _UNIGRAM_PRIOR * uniform) / (counts.total() + _UNIGRAM_PRIOR)
    return (of_pair + _BIGRAM_PRIOR * unigram) / (of_history + _BIGRAM_PRIOR)


def _warn_of_other_words(path: Path, counts: Counter[str], dev_words: list[str]) -> None:
    """Such a corpus gets a low weight for a reason that has nothing to do with its subject."""
    lacking = [word for word in dev_words if word not in counts]
    if len(lacking) <= (1 - _LEAST_COVERAGE) * len(dev_words):
        return
    folded = {word.casefold() for word in counts}
    in_other_case = [word for word in lacking if word.casefold() in folded]
    if len(in_other_case) > len(dev_words) - len(lacking):
        example = quoted(in_other_case[0])
        _log.warning("%s: it has dev's words, such as %s, in another case; add --lowercase true.", path, example)
    else:
        _log.warning("%s: it lacks most of dev's words; check that the two are in the same language and form.", path)


def _data_weights(shares: Floats, sizes: Ints) -> list[DataWeight]:
    # Unlike a bigram model, a network also learns from text of another kind, so the proposal goes only half way.
    worths = np.sqrt(shares / sizes)
    worths = np.maximum(worths / worths.max(), _LEAST_WORTH)
    # A corpus that is worth more than the largest is read more often, rather than all the rest faintly.
    repeats = np.clip(np.floor(np.sqrt(worths / worths[sizes.argmax()])), 1, _MAX_REPEATS)
    weights = worths / repeats
    return [DataWeight(int(times), float(f"{weight:.2g}")) for times, weight in zip(repeats, weights / weights.max())]


def propose_weights(text: TextFolder) -> dict[str, Proposal]:
    held_out = list(islice(read_sentences(text.dev, text.style), _MAX_DEV_SENTENCES))
    dev_words = [word for words in held_out for word in words]
    if not dev_words:
        raise RnnlmError(f"{text.dev}: there is no text in it; add one sentence a line.")
    counts = {name: count_words(path, text.style) for name, path in text.corpora.items()}
    known = set().union(*counts.values())
    dev = [(history, word) for history, word in _bigrams(held_out) if word in known]
    probs = []
    for name, path in text.corpora.items():
        _warn_of_other_words(path, counts[name], dev_words)
        probs.append(_probabilities(path, text.style, counts[name], dev, 1 / len(known)))
    shares = mixture_weights(np.stack(probs))
    sizes = np.array([of_corpus.total() for of_corpus in counts.values()])
    perplexities = np.exp(-np.log(probs).mean(axis=1))
    proposals = map(Proposal, sizes.tolist(), perplexities.tolist(), shares.tolist(), _data_weights(shares, sizes))
    return dict(zip(counts, proposals))
