"""Scoring a user's text file with the model that a folder offers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.symbols import is_ordinary
from rnnlm.formats.text_file import Block, read_blocks, source_name
from rnnlm.model.device import choose_device
from rnnlm.model.final_model import load_final_model
from rnnlm.options.declaration import Settings, as_settings, parse_settings
from rnnlm.options.text import TextOptions
from rnnlm.scoring.perplexity import Evaluation, evaluation_of
from rnnlm.scoring.scorer import Scorer, Scores
from rnnlm.text.mistakes import warn_of_form, warn_of_unknown_words
from rnnlm.text.sentences import lines, sentences
from rnnlm.text.splits import Split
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
        model, encoder = load_final_model(path, name)
        style = parse_settings(TextOptions, as_settings(vars(encoder.style)) | (reading or {}))
        self.encoder = replace(encoder, reverse=encoder.reverse if reverse is None else reverse, style=style)
        self.scorer = Scorer(model, encoder.vocabulary.special, choose_device(may_use_gpu))
        self.sizes = {"vocabulary": model.num_words, "dimension": model.table.shape[1], "parameters": model.size}

    def unspeakable_ids(self) -> list[int]:
        """Those that are no use as a suggestion: the unknown word, and every symbol but `</s>`."""
        vocabulary = self.encoder.vocabulary
        symbols = {
            index
            for index, word in enumerate(vocabulary.words)
            if not is_ordinary(word) or word == self.encoder.unknown
        }
        return sorted((symbols | set(vocabulary.never_predicted)) - {vocabulary.special.eos})

    def _as_split(self, sentences: list[list[int]]) -> Split:
        return Split.of(sentences, self.encoder.vocabulary.special.eos)

    def word_scores(self, sentences: list[list[int]], normalize: bool) -> list[Floats]:
        """For each encoded sentence, the natural-log score of every word as it was written, and then of `</s>`."""
        scores = self.scores_as_read(sentences, normalize)
        return [np.roll(values[::-1], -1) for values in scores] if self.encoder.reverse else scores

    def scores_as_read(self, sentences: list[list[int]], normalize: bool) -> list[Floats]:
        text = self._as_split(sentences)
        scores = self.scorer.score(text, normalize)
        return [*np.split(scores.normalized, text.offsets[1:])[:-1]]

    def scores_of_lines(self, lines: list[list[list[int]]], normalize: bool) -> list[Floats]:
        """A line may have several sentences, whose scores are joined."""
        scores = iter(self.word_scores([ids for sentences in lines for ids in sentences], normalize))
        return [np.concatenate([next(scores) for _ in sentences]) for sentences in lines]

    def blocks(self, path: Path) -> Iterator[Block]:
        style = self.encoder.style
        for block in read_blocks(path, style.encoding):
            if block.first_line == 1:
                sample = [words for _, words in islice(sentences(block, style), _SENTENCES_CHECKED)]
                warn_of_form(block.source, sample)
                warn_of_unknown_words(block.source, Counter(chain(*sample)), self.encoder.vocabulary)
            yield block

    def line_scores(self, path: Path, normalize: bool) -> Iterator[tuple[str, Floats]]:
        """The utterance id and the scores of every line, blank ones too."""
        for block in self.blocks(path):
            utterances, encoded = [], []
            for number, utterance, found in lines(block, self.encoder.style):
                utterances.append(utterance)
                encoded.append([self.encoder.encode(words, place(block.source, number))[0] for words in found or [[]]])
            yield from zip(utterances, self.scores_of_lines(encoded, normalize))

    def scored_blocks(self, path: Path, keep_blank: bool = False) -> Iterator[tuple[Block, Scores, Evaluation]]:
        is_empty = True
        for block in self.blocks(path):
            encoded = self.encoder.encode_block(block, keep_blank)
            text = self._as_split([ids for ids, _ in encoded])
            scores, is_empty = self.scorer.score(text, normalize=True), is_empty and not encoded
            yield block, scores, evaluation_of(text, scores, sum(oovs for _, oovs in encoded))
        if is_empty:
            raise RnnlmError(f"{source_name(path)}: there is no text in it; give one sentence a line.")

    def evaluate(self, path: Path, keep_blank: bool = False) -> Evaluation:
        return sum((evaluation for _, _, evaluation in self.scored_blocks(path, keep_blank)), Evaluation())
