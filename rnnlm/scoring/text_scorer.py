"""Scoring a user's text file with the final model of a working directory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.text_file import read_blocks, source_name
from rnnlm.model.device import choose_device
from rnnlm.model.storage import load_model
from rnnlm.scoring.perplexity import Evaluation, evaluate
from rnnlm.scoring.scorer import Scorer
from rnnlm.text.splits import Split
from rnnlm.text.vocabulary import Encoder
from rnnlm.workdir.inputs import load_unknown_word, load_vocabulary
from rnnlm.workdir.layout import FINAL, WorkDir


class TextScorer:
    def __init__(self, work: WorkDir, may_use_gpu: bool = True) -> None:
        if not work.network(FINAL).exists():
            raise RnnlmError(f"{work.path}: there is no {work.network(FINAL).name}; train a model here first.")
        vocabulary = load_vocabulary(work)
        self.encoder = Encoder(vocabulary, load_unknown_word(work.config, vocabulary))
        self._scorer = Scorer(load_model(work, FINAL), vocabulary.special, choose_device(may_use_gpu))

    def _as_split(self, sentences: list[list[int]]) -> Split:
        return Split.of(sentences, self.encoder.vocabulary.special.eos)

    def word_scores(self, sentences: list[list[int]], normalize: bool) -> list[Floats]:
        """For each sentence, the natural-log score of every word and then of `</s>`."""
        text = self._as_split(sentences)
        scores = self._scorer.score(text, normalize)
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
            total += evaluate(
                self._scorer, self._as_split([ids for ids, _ in encoded]), sum(oovs for _, oovs in encoded)
            )
        if not total.sentences:
            raise RnnlmError(f"{source_name(path)}: there is no text in it; give one sentence a line.")
        return total
