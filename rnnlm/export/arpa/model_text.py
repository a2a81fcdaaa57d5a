"""A model's words and its training text, as an ARPA file needs them.

A text here is one array of ids, in the order of writing, in which each sentence has its `<s>` and its `</s>`.
"""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from rnnlm.arrays import Ints, concatenated_ranges
from rnnlm.formats.symbols import BOS, EOS, is_ordinary
from rnnlm.model.final_model import model_folder
from rnnlm.ngram.model import ABSENT
from rnnlm.text.counts import read_counts, read_data_weights
from rnnlm.text.splits import read_split
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import counts_file

BOS_ID, EOS_ID = 0, 1
_MAX_DEV_SENTENCES = 20_000


def with_sentence_starts(targets: Ints) -> Ints:
    """From words in which each sentence ends with `</s>`, to a text."""
    starts = np.append(0, np.flatnonzero(targets == EOS_ID) + 1)[:-1]
    return np.insert(targets, starts, BOS_ID).astype(np.int32)


def sentences_of(text: Ints) -> list[Ints]:
    return np.split(text, np.flatnonzero(text == BOS_ID))[1:]


def sample_of_sentences(texts: list[Ints], num_words: int, rng: np.random.Generator) -> Ints:
    """One text of about that many words, taken evenly from the texts; or all of them, if they have no more."""
    share = num_words / max(1, sum(map(len, texts)))
    parts: list[Ints] = [np.zeros(0, np.int32)]
    for text in texts:
        starts = np.flatnonzero(text == BOS_ID)
        lengths = np.diff(starts, append=len(text))
        is_taken = rng.random(len(starts)) < share
        parts.append(text[concatenated_ranges(starts[is_taken], lengths[is_taken])])
    return np.concatenate(parts)


def _without_repeats(parts: list[Ints]) -> list[Ints]:
    """Each sentence only where it first occurs."""
    seen: set[bytes] = set()
    distinct = []
    for part in parts:
        sentences = {sentence.tobytes(): sentence for sentence in sentences_of(part)}
        distinct.append(np.concatenate([part[:0], *(ids for key, ids in sentences.items() if key not in seen)]))
        seen.update(sentences)
    return distinct


class ModelText:
    """The words are `<s>`, `</s>`, and then those that a recogniser can output."""

    def __init__(self, path: Path, tokenizer: Tokenizer) -> None:
        self._work, self._tokenizer = model_folder(path), tokenizer
        vocabulary, special = tokenizer.vocabulary, tokenizer.vocabulary.special
        symbols = {special.eos, *vocabulary.never_predicted}
        ordinary = [index for index, word in enumerate(vocabulary.words) if is_ordinary(word) and index not in symbols]
        self.words = [BOS, EOS, *(vocabulary.words[index] for index in ordinary)]
        self.model_ids = np.array([special.bos, special.eos, *ordinary])  # for each of `words`
        self._own_ids = np.full(len(vocabulary), ABSENT, np.int32)
        self._own_ids[self.model_ids[EOS_ID:]] = np.arange(EOS_ID, len(self.words))

    @property
    def has_training_text(self) -> bool:
        return self._work.splits.num_splits.exists() and self._work.splits.split(1).exists()

    def _text(self, targets: Ints) -> Ints:
        """From the model's ids, in the order in which it reads them."""
        ids = self._own_ids[targets]
        ids = ids[ids != ABSENT]
        if self._tokenizer.reverse:
            # Turned round, each `</s>` stands before its sentence. Moving the first to the end puts one after each.
            ids = np.roll(ids[::-1], -1)
        return with_sentence_starts(ids)

    def _has_repeats(self) -> bool:
        weights = self._work.config.data_weights
        return weights.exists() and any(weight.repeats > 1 for weight in read_data_weights(weights).values())

    def training_texts(self) -> dict[float, Ints]:
        """By the weight of their sentences, which is all that the splits keep of the corpora."""
        if not self.has_training_text:
            return {}
        parts: dict[float, list[Ints]] = defaultdict(list)
        num_splits, _ = load_split_counts(self._work)
        for number in range(1, num_splits + 1):
            split = read_split(self._work.splits.split(number), self._tokenizer.vocabulary)
            for weight in sorted(set(split.weights.tolist())):
                parts[weight].append(self._text(split.take(np.flatnonzero(split.weights == weight)).targets))
        if self._has_repeats():  # In a corpus that is there twice no n-gram is rare, which would spoil the smoothing.
            parts = {weight: _without_repeats(some) for weight, some in parts.items()}
        return {weight: np.concatenate(some) for weight, some in parts.items()}

    def words_seen_once(self) -> list[str]:
        """Those that were left out only to teach the network the unknown word: none if the user chose the words."""
        work, tokenizer = self._work, self._tokenizer
        corpora = read_data_weights(work.config.data_weights) if work.config.data_weights.exists() else ()
        counts = read_counts(*filter(Path.exists, (counts_file(work.counts, corpus) for corpus in corpora)))
        outside = sorted(word for word in counts if is_ordinary(word) and not tokenizer.knows(word))
        is_cut_at_two = all(counts[word] == 1 for word in outside) and 1 not in map(counts.get, tokenizer.known_words)
        return outside if is_cut_at_two else []

    def dev_sentences(self) -> list[list[str]]:
        """Without their marks. There are none if the folder has no dev text."""
        if not self._work.splits.dev.exists():
            return []
        text = self._text(read_split(self._work.splits.dev, self._tokenizer.vocabulary).targets)
        sentences = sentences_of(text)
        step = math.ceil(len(sentences) / _MAX_DEV_SENTENCES)
        return [[self.words[index] for index in ids[1:-1].tolist()] for ids in sentences[::step]]
