"""Scoring a user's text file with the model that a folder offers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import is_ordinary
from rnnlm.formats.text_file import read_blocks, source_name
from rnnlm.model.device import choose_device
from rnnlm.model.final_model import load_final_model
from rnnlm.scoring.perplexity import Evaluation, evaluation_of
from rnnlm.scoring.scorer import Scorer
from rnnlm.text.splits import Split


class TextScorer:
    def __init__(self, path: Path, may_use_gpu: bool = True, reverse: bool | None = None) -> None:
        model, encoder = load_final_model(path)
        self.encoder = encoder if reverse is None else replace(encoder, reverse=reverse)
        self.scorer = Scorer(model, encoder.vocabulary.special, choose_device(may_use_gpu))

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
        return [*np.split(scores.raw - scores.log_normalizers, text.offsets[1:])[:-1]]

    def line_scores(self, path: Path, normalize: bool) -> Iterator[Floats]:
        for block in read_blocks(path):
            yield from self.word_scores(
                [ids for ids, _ in self.encoder.encode_block(block, keep_blank=True)], normalize
            )

    def evaluate(self, path: Path, keep_blank: bool = False) -> Evaluation:
        total = Evaluation()
        for block in read_blocks(path):
            encoded = self.encoder.encode_block(block, keep_blank)
            text = self._as_split([ids for ids, _ in encoded])
            total += evaluation_of(text, self.scorer.score(text, normalize=True), sum(oovs for _, oovs in encoded))
        if not total.sentences:
            raise RnnlmError(f"{source_name(path)}: there is no text in it; give one sentence a line.")
        return total
