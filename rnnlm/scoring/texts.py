"""Scoring a user's file with a word model, a batch at a time, in context or not."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.kaldi.job_log import Objective
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.text_input import read_documents, read_sentence_batches
from rnnlm.scoring.word_model import Request, Sentences, Turn, WordModel, WordScores


class TextScorer:
    """In context, each call goes on from the last, and an empty sentence ends a document."""

    def __init__(self, model: WordModel, normalize: bool, in_context: bool, before: Any = None) -> None:
        self._model, self._normalize, self._in_context = model, normalize, in_context
        self.context = before

    def score(self, sentences: Sentences) -> WordScores:
        if not self._in_context:
            return self._model.score(sentences, Request(self._normalize))
        follows_an_end = [self.context is None, *(not words for words in sentences)]
        turns = [Turn(1, 0, is_first or not words) for words, is_first in zip(sentences, follows_an_end)]
        scored = self._model.score(sentences, Request(self._normalize, turns=turns, before=self.context))
        self.context = scored.context if sentences[-1] else None
        return scored

    def score_lines(self, lines: list[list[list[str]]]) -> list[Floats]:
        """For each line, the score of every word and `</s>` of its sentences."""
        if not lines:
            return []
        scored = self.score([words for line in lines for words in line])
        return np.split(scored.scores, scored.offsets[np.cumsum(list(map(len, lines)))])[:-1]


def _evaluation_of(scored: WordScores) -> Evaluation:
    log_prob, count = float(scored.scores.sum()), len(scored.scores)
    if scored.evaluation:
        return replace(scored.evaluation, log_prob=log_prob)
    oovs = int(np.count_nonzero(~scored.is_known))
    return Evaluation(Objective(weight=count), log_prob, words=count, sentences=len(scored.offsets) - 1, oovs=oovs)


def evaluate_file(
    model: WordModel,
    path: Path,
    in_context: bool = False,
    keep_blank: bool = False,
    on_batch: Callable[[Sentences, WordScores], object] = lambda sentences, scores: None,
) -> Evaluation:
    """A blank line is skipped, unless it is kept as an empty sentence, or in context ends a document."""
    scorer, total = TextScorer(model, True, in_context), Evaluation()
    batches: Iterator[list[list[str]]] = (
        read_documents(path, model.tokenizer)
        if in_context
        else read_sentence_batches(path, model.tokenizer, keep_blank)
    )
    for sentences in batches:
        if not sentences:
            scorer.context = None
            continue
        scored = scorer.score(sentences)
        total += _evaluation_of(scored)
        on_batch(sentences, scored)
    return total
