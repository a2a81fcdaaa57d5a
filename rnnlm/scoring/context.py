"""Scoring a sentence after what was said before it, in the same document or recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.cache import Cache, CacheCounts
from rnnlm.scoring.scorer import Scores
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Encoded

_POSITIONS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Context:
    """What has been said so far. It never changes, and only the model that made it can use it."""

    memory: Floats  # [1, S] of the network
    next_input: int  # `<s>`, or the `</s>` of the sentence before
    cache: Cache


@dataclass(frozen=True)
class ScoresInContext:
    """Of some sentences. The cache is not yet mixed in, and unknown words are not yet priced."""

    by_word: WordScores
    cache_counts: CacheCounts
    by_id: Scores

    @staticmethod
    def joined(parts: Sequence["ScoresInContext"]) -> "ScoresInContext":
        return ScoresInContext(
            WordScores.joined([part.by_word for part in parts]),
            CacheCounts.joined([part.cache_counts for part in parts]),
            Scores.joined([part.by_id for part in parts]),
        )


class ContextScorer:
    """Every model has the cache. Only one that was trained on running text keeps its state, which would harm others.

    With `spell_unknown` the cache keeps unknown words apart, and otherwise they are one class.
    """

    def __init__(self, model: TextScorer, normalize: bool, spell_unknown: bool) -> None:
        self._model, self._scorer = model, model.scorer
        self._normalize, self._spell_unknown = normalize, spell_unknown
        scorer = model.scorer
        self.start = Context(scorer.backend.initial_state(1), scorer.special.bos, Cache.empty(scorer.vectors.shape[1]))

    def score(self, context: Context, rivals: Sequence[Encoded], said: int) -> tuple[ScoresInContext, Context]:
        """Each of the rivals follows the context. The new context goes on from the one whose number is `said`."""
        outputs, cache_counts, context = self._read(context, rivals, said)
        return self._scores(rivals, outputs, cache_counts), context

    def score_running_text(self, context: Context, sentences: Sequence[Encoded]) -> tuple[ScoresInContext, Context]:
        """One or more sentences in turn. An empty one, from a blank line, ends a document."""
        all_outputs, all_counts = [], []
        for sentence in sentences:
            outputs, cache_counts, following = self._read(context if sentence.words else self.start, [sentence], 0)
            context = following if sentence.words else self.start
            all_outputs.append(outputs)
            all_counts.append(cache_counts)
        return self._scores(sentences, np.concatenate(all_outputs), CacheCounts.joined(all_counts)), context

    def _as_split(self, sentences: Sequence[Encoded]) -> Split:
        return Split.of([sentence.ids for sentence in sentences], self._scorer.special.eos)

    def _scores(self, sentences: Sequence[Encoded], outputs: Floats, cache_counts: CacheCounts) -> ScoresInContext:
        """From the [N, D] outputs before their ids."""
        text = self._as_split(sentences)
        raw = self._scorer.raw_scores(outputs, text.targets)
        zeros = np.zeros_like(raw)
        by_id = Scores(raw, self._log_normalizers(outputs) if self._normalize else zeros, zeros, zeros)
        by_word = self._model.by_word(sentences, np.split(by_id.normalized, text.offsets[1:-1]))
        return ScoresInContext(by_word, cache_counts, by_id)

    def _log_normalizers(self, outputs: Floats) -> Floats:
        logs = np.empty(len(outputs), np.float32)

        def normalize(rows: Ints) -> int:
            logs[rows] = self._scorer.log_normalizers(outputs[rows])
            return len(rows)

        blocks = np.array_split(np.arange(len(outputs)), math.ceil(len(outputs) / _POSITIONS_AT_ONCE))
        list(self._scorer.backend.map(normalize, blocks))
        return logs

    def _read(self, context: Context, rivals: Sequence[Encoded], said: int) -> tuple[Floats, CacheCounts, Context]:
        """The [N, D] outputs before the rivals' ids, what the cache has of their words, and the new context."""
        text, special = self._as_split(rivals), self._scorer.special
        outputs, memory = self._outputs(context, text, said)
        words = [self._cached_words(sentence) for sentence in rivals]
        before_words = [outputs[start + self._first_ids(sentence)] for start, sentence in zip(text.offsets, rivals)]
        counts = context.cache.counts(list(chain.from_iterable(words)), np.concatenate(before_words))
        cache = context.cache.extended(words[said], before_words[said])
        if self._model.tokenizer.running_text:
            return outputs, counts, Context(memory, special.eos, cache)
        return outputs, counts, Context(self.start.memory, special.bos, cache)

    def _outputs(self, context: Context, text: Split, said: int) -> tuple[Floats, Floats]:
        """The [N, D] outputs before the targets, and the [1, S] memory before the `</s>` of sentence `said`."""
        inputs, lengths = text.inputs(context.next_input), text.lengths
        outputs = np.empty((len(inputs), self._scorer.vectors.shape[1]), np.float32)
        memory = memory_of_said = context.memory.repeat(len(text), axis=0)
        first = 0
        block_ends = range(_POSITIONS_AT_ONCE, lengths.max(), _POSITIONS_AT_ONCE)
        for end in sorted({*block_ends, lengths[said], lengths.max()}):
            positions = np.arange(first, end)[:, None]
            is_word = positions < lengths
            at = text.offsets[:-1] + np.where(is_word, positions, 0)
            some, memory = self._scorer.backend.advance(inputs[at], memory)
            outputs[at[is_word]] = some[is_word]
            if end == lengths[said]:
                memory_of_said = memory
            first = end
        return outputs, memory_of_said[said : said + 1].copy()

    def _cached_words(self, sentence: Encoded) -> list[str]:
        words = [*sentence.words, EOS]
        if not self._spell_unknown and self._model.tokenizer.has_word_units:
            for position in sentence.unknown_positions:
                words[position] = str(self._model.tokenizer.unknown)
        return words

    def _first_ids(self, sentence: Encoded) -> Ints:
        """For each word in the order of writing, and then `</s>`, the position at which the model starts to read it."""
        tokenizer = self._model.tokenizer
        *of_words, of_end = offsets_of(tokenizer.in_reading_order(sentence.spans)).tolist()
        return np.array([*tokenizer.in_reading_order(of_words), of_end], np.int64)
