"""Scoring a user's text file with the model that a folder offers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.text_file import Block, read_blocks, source_name
from rnnlm.model.device import choose_device
from rnnlm.model.final_model import load_final_model
from rnnlm.options.declaration import Settings, parse_settings
from rnnlm.options.text import TextOptions
from rnnlm.scoring.perplexity import Evaluation, evaluation_of
from rnnlm.scoring.scorer import NetworkStepper, Scorer, Scores
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.word_map import WordStepper, map_words
from rnnlm.text.mistakes import warn_of_form, warn_of_unknown_words
from rnnlm.text.sentences import lines, sentences
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Encoded
from rnnlm.workdir.layout import FINAL, ModelName

_SENTENCES_CHECKED = 1000


class TextScorer:
    def __init__(
        self,
        path: Path,
        may_use_gpu: bool = True,
        reverse: bool | None = None,
        reading: Settings | None = None,
        name: ModelName = FINAL,
    ) -> None:
        """`reading` holds options of `TextOptions`, which override the model's own."""
        parse_settings(TextOptions, reading or {})  # before the slow part
        model, tokenizer = load_final_model(path, name)
        if reverse is not None:
            tokenizer = replace(tokenizer, reverse=reverse)
        self.tokenizer = tokenizer.with_text_options(reading or {})
        self.scorer = Scorer(model, tokenizer.vocabulary.special, choose_device(may_use_gpu))
        self.sizes = {"vocabulary": model.num_words, "dimension": model.table.shape[1], "parameters": model.size}

    def _as_split(self, sentences: list[list[int]]) -> Split:
        return Split.of(sentences, self.tokenizer.vocabulary.special.eos)

    def stepper(self, normalize: bool) -> NetworkStepper:
        """Over the model's own ids."""
        return NetworkStepper(self.scorer, normalize)

    def word_stepper(self, words: list[str], normalize: bool, unk_penalty: float | None = None) -> Stepper:
        """Over a recogniser's word ids, which are positions in `words`."""
        return WordStepper(self.stepper(normalize), map_words(words, self.tokenizer, unk_penalty))

    def word_scores(self, sentences: list[Encoded], normalize: bool) -> list[Floats]:
        """For each sentence, the natural-log score of every word as it was written, and then of `</s>`."""
        scores = self.scores_as_read([sentence.ids for sentence in sentences], normalize)
        return list(map(self.tokenizer.scores_by_word, sentences, scores))

    def scores_as_read(self, sentences: list[list[int]], normalize: bool) -> list[Floats]:
        text = self._as_split(sentences)
        scores = self.scorer.score(text, normalize)
        return [*np.split(scores.normalized, text.offsets[1:])[:-1]]

    def scores_of_lines(self, lines: list[list[Encoded]], normalize: bool) -> list[Floats]:
        """A line may have several sentences, whose scores are joined."""
        scores = iter(self.word_scores([sentence for sentences in lines for sentence in sentences], normalize))
        return [np.concatenate([next(scores) for _ in sentences]) for sentences in lines]

    def blocks(self, path: Path) -> Iterator[Block]:
        style = self.tokenizer.style
        for block in read_blocks(path, style.encoding):
            if block.first_line == 1:
                sample = [words for _, words in islice(sentences(block, style), _SENTENCES_CHECKED)]
                warn_of_form(block.source, sample)
                warn_of_unknown_words(block.source, Counter(chain(*sample)), self.tokenizer.vocabulary)
            yield block

    def line_scores(self, path: Path, normalize: bool) -> Iterator[tuple[str, Floats]]:
        """The utterance id and the scores of every line, blank ones too."""
        for block in self.blocks(path):
            utterances, encoded = [], []
            for number, utterance, found in lines(block, self.tokenizer.style):
                utterances.append(utterance)
                encoded.append([self.tokenizer.encode(words, place(block.source, number)) for words in found or [[]]])
            yield from zip(utterances, self.scores_of_lines(encoded, normalize))

    def scored_blocks(self, path: Path, keep_blank: bool = False) -> Iterator[tuple[Block, Scores, Evaluation]]:
        is_empty = True
        for block in self.blocks(path):
            found = sentences(block, self.tokenizer.style, keep_blank)
            encoded = [self.tokenizer.encode(words, place(block.source, number)) for number, words in found]
            text = self._as_split([sentence.ids for sentence in encoded])
            scores, is_empty = self.scorer.score(text, normalize=True), is_empty and not encoded
            yield (
                block,
                scores,
                evaluation_of(text, scores, sum(len(sentence.unknown_positions) for sentence in encoded)),
            )
        if is_empty:
            raise RnnlmError(f"{source_name(path)}: there is no text in it; give one sentence a line.")

    def evaluate(self, path: Path, keep_blank: bool = False) -> Evaluation:
        return sum((evaluation for _, _, evaluation in self.scored_blocks(path, keep_blank)), Evaluation())
