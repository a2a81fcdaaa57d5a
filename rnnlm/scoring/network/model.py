"""The network that a folder offers, as a word model, whatever its units and direction."""

import zlib
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.symbols import EOS, is_ordinary
from rnnlm.model.final_model import load_final_model
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.scoring.memo import ByWord
from rnnlm.scoring.network.histories import History, HistoryTree
from rnnlm.scoring.network.running_text import read_in_context
from rnnlm.scoring.network.scorer import Scorer, Scores, evaluation_of
from rnnlm.scoring.network.stepper import NetworkStepper
from rnnlm.scoring.network.unigram import contexts_for_spelt_words, unigram_of_ids, unigram_of_spelt_words
from rnnlm.scoring.network.word_map import WordStepper, map_words
from rnnlm.scoring.stepper import States, Stepper, scores_sharing_prefixes
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Encoded
from rnnlm.workdir.layout import FINAL, ModelName

_WHERE = "the sentence"


class Network(WordModel):
    """A word that it lacks gets the score of the unknown word."""

    def __init__(
        self,
        path: Path,
        use_gpu: bool = False,
        reverse: bool | None = None,
        reading: TextOptions = PLAIN_TEXT,
        name: ModelName = FINAL,
    ) -> None:
        """What `reading` sets overrides the model's own text options."""
        model, tokenizer = load_final_model(path, name)
        if reverse is not None:
            tokenizer = replace(tokenizer, reverse=reverse)
        self.tokenizer = tokenizer.with_text_options(reading)
        self.scorer = Scorer(model, tokenizer.vocabulary.special, use_gpu)
        self.num_parameters, self._nnet = model.size, model.nnet
        self._ids = ByWord(self._ids_of)

    @cached_property
    def fingerprint(self) -> str:
        """Not of the word vectors, whose last digits depend on the machine that multiplied their features out."""
        crc = zlib.crc32("\n".join(self.tokenizer.vocabulary.words).encode())
        for component in self._nnet.components.values():
            for name in component.weight_fields:
                crc = zlib.crc32(np.ascontiguousarray(component.fields[name], np.float32).data, crc)
        return f"{crc:08x}"

    @cached_property
    def words(self) -> list[str]:
        tokenizer = self.tokenizer
        symbols = {tokenizer.vocabulary.words[index] for index in astuple(tokenizer.vocabulary.special)}
        unknown = [tokenizer.unknown] if tokenizer.unknown and tokenizer.has_word_units else []
        return [
            EOS,
            *(word for word in (*tokenizer.known_words, *unknown) if word not in symbols and is_ordinary(word)),
        ]

    def knows(self, word: str) -> bool:
        return self.tokenizer.knows(self.tokenizer.word(word))

    @cached_property
    def _frequent_words(self) -> set[str]:
        return set(self.tokenizer.frequent_words)

    def has_seen(self, word: str) -> bool:
        return self.tokenizer.word(word) in self._frequent_words if self._unigram_contexts else self.knows(word)

    @property
    def spells_words(self) -> bool:
        return not self.tokenizer.has_word_units

    def _ids_of(self, word: str) -> list[int]:
        return self.tokenizer.word_ids(self.tokenizer.word(word), _WHERE)

    @cached_property
    def _unigram_contexts(self) -> list[str]:
        return contexts_for_spelt_words(self.tokenizer)

    @cached_property
    def _unigram_of_ids(self) -> Floats:
        return unigram_of_ids(self.scorer)

    def unigram(self, words: list[str]) -> Floats:
        if contexts := self._unigram_contexts:
            return unigram_of_spelt_words(self.stepper([*contexts, *words], normalize=False), len(contexts), len(words))
        return np.array([self._unigram_of_ids[self._ids[word]].sum() for word in words])

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        tokenizer, outputs, context = self.tokenizer, None, None
        encoded = [tokenizer.encode(list(map(tokenizer.word, words)), _WHERE) for words in sentences]
        ids = [sentence.ids for sentence in encoded]
        if request.are_rivals and not request.turns:
            return self._by_word(encoded, scores_sharing_prefixes(NetworkStepper(self.scorer, request.normalize), ids))
        text = Split.of(ids, self.scorer.special.eos)
        if request.turns:
            outputs, context = read_in_context(self._on_cpu, ids, request, tokenizer.running_text)
            scores = self._on_cpu.score_outputs(outputs, text.targets, request.normalize)
            outputs = outputs[np.concatenate(list(map(self._first_ids, encoded, text.offsets)))]
        else:
            scores = self.scorer.score(text, request.normalize)
        return replace(self._evaluated(encoded, text, scores), outputs=outputs, context=context)

    def _first_ids(self, sentence: Encoded, start: int) -> list[int]:
        """For each word in the order of writing, and then `</s>`, the position at which the model starts to read it."""
        *of_words, of_end = np.cumsum([start, *self.tokenizer.in_reading_order(sentence.spans)]).tolist()
        return [*self.tokenizer.in_reading_order(of_words), of_end]

    def _by_word(self, sentences: Sequence[Encoded], as_read: list[Floats]) -> WordScores:
        """From the scores of each sentence's ids."""
        scores = np.concatenate(list(map(self.tokenizer.scores_by_word, sentences, as_read)), dtype=np.float64)
        by_word = WordScores.of([sentence.words for sentence in sentences], scores)
        for sentence, start in zip(sentences, by_word.offsets.tolist()):
            for position in sentence.unknown_positions:
                by_word.is_known[start + position] = False
        return by_word

    def _evaluated(self, sentences: Sequence[Encoded], text: Split, scores: Scores) -> WordScores:
        by_word = self._by_word(sentences, np.split(scores.normalized, text.offsets[1:-1]))
        oovs = int(np.count_nonzero(~by_word.is_known))
        return replace(by_word, evaluation=evaluation_of(text, scores, oovs, words=len(by_word.scores)))

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return WordStepper(NetworkStepper(self.scorer, normalize), map_words(words, self.tokenizer))

    @cached_property
    def _on_cpu(self) -> Scorer:
        """A GPU is slower at a few words, and cannot be used in the processes that a decoder forks."""
        return self.scorer.on_cpu()

    @cached_property
    def _tree(self) -> HistoryTree:
        return HistoryTree(self._on_cpu)

    def start(self) -> History:
        return self._tree.start

    def advance(self, state: History, word: str) -> History:
        """The network does not run until a score after the new state is needed."""
        for index in self._ids[word]:
            state = self._tree.extended(state, index)
        return state

    def step(self, state: History, word: str, normalize: bool) -> tuple[float, History]:
        score, tree = 0.0, self._tree
        for index in self._ids[word]:
            score += tree.score(state, index, normalize)
            state = tree.extended(state, index)
        return score, state

    def look_ahead(self, states: Sequence[History], words: Sequence[str], normalize: bool) -> None:
        needed = []
        for state, word in zip(states, words):
            needed.append(state)
            for index in self._ids[word][:-1]:
                needed.append(self._tree.extended(needed[-1], index))
        self._tree.compute(needed, normalize)

    def for_stepper(self, state: History, normalize: bool) -> States:
        self._tree.compute([state], normalize)
        return NetworkStepper.state_of(state.output, (state.log_normalizer or 0.0) if normalize else 0.0, state.memory)
