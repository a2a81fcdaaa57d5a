"""Scoring a text in its order, a batch at a time, with what came before carried along."""

from collections.abc import Sequence
from dataclasses import replace

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.scoring.context import Context, ContextScorer, ScoresInContext
from rnnlm.scoring.mixed_model import MixedModel, by_line
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Encoded


class RunningText:
    """It answers as a `MixedModel` does, but each call goes on from the last. An empty sentence ends a document."""

    def __init__(self, mixed: MixedModel, cache_weight: float, context: Context | None = None) -> None:
        if mixed.others:
            raise RnnlmError("--context is for one model; give one, or combine several in rescore-nbest.")
        self._mixed, self._cache_weight = mixed, cache_weight
        self.context = context

    def _scores(self, sentences: Sequence[Encoded], normalize: bool) -> tuple[ScoresInContext, WordScores]:
        """Those of the network, and those with the n-gram and the cache mixed in."""
        scorer = ContextScorer(self._mixed.model, normalize, self._mixed.spell_unknown)
        own, self.context = scorer.score_running_text(self.context or scorer.start, sentences)
        mixed = self._mixed.mixed(sentences, own.by_word, normalize)
        return own, replace(mixed, scores=own.cache_counts.mixed(mixed.scores, self._cache_weight))

    def scores_of_lines(self, lines: Sequence[list[Encoded]], normalize: bool) -> list[Floats]:
        _, scores = self._scores([sentence for line in lines for sentence in line], normalize)
        return by_line(scores, lines)

    def evaluate_sentences(self, sentences: Sequence[Encoded]) -> tuple[WordScores, Evaluation]:
        """None of these may be empty. The word scores are the network's own."""
        own, scores = self._scores(sentences, normalize=True)
        _, evaluation = self._mixed.model.evaluate_scores(sentences, own.by_id)
        return own.by_word, replace(evaluation, log_prob=float(scores.scores.sum()))
