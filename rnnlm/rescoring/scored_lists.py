"""N-best lists with the scores of every model, from which any weights give a ranking at once."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import quoted
from rnnlm.formats.nbest import Hypothesis
from rnnlm.formats.symbols import BOS
from rnnlm.formats.text_file import split_words
from rnnlm.options.rescoring import ACWT
from rnnlm.rescoring.hypotheses import Hypotheses, RescoredHypothesis, RescoredList
from rnnlm.rescoring.models import RescoringModel, Utterance, is_unknown_to_all
from rnnlm.rescoring.weights import Weights
from rnnlm.scoring.hotwords import Hotwords
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.sentences import unwrapped
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
_SILENCE = Hypothesis("", 0.0)  # stands in for the hypotheses of an empty list
_MIN_LISTS_FOR_BALANCE = 20
_MAX_IMBALANCE = 8
_MIN_HYPOTHESES_FOR_PROGRESS = 10_000


def _without_repeats(words: list[str]) -> list[str]:
    """A word is left out where it has followed the same word before."""
    pairs = dict.fromkeys(pairwise([BOS, *words]))
    return [word for _, word in pairs]


class ScoredLists:
    """Arrays over the H hypotheses of all the lists. All scores are natural logarithms, and higher is better."""

    def __init__(
        self, hypotheses: Hypotheses, models: Sequence[RescoringModel], hotwords: Hotwords | None, cache_weight: float
    ) -> None:
        self.hypotheses, self._first_model = hypotheses, models[0]
        lists = [nbest.hypotheses or [_SILENCE] for nbest in hypotheses.lists]
        self._sizes = np.array([len(nbest) for nbest in lists], np.int64)
        self.offsets = offsets_of(self._sizes)
        flat = list(chain(*lists))

        self.sentences = [self.words_of(one.text) for one in flat]
        self._word_counts = Counter(chain(*self.sentences))
        unknown = {word for word in self._word_counts if is_unknown_to_all(models, word)}
        self.num_words = np.array([len(words) for words in self.sentences])
        self.num_letters = np.array([sum(map(len, words)) for words in self.sentences])
        self.num_unknown = np.array([sum(map(unknown.__contains__, words)) for words in self.sentences])

        scale = self._scale_of_given_scores()
        self.acoustic = scale * np.array([one.score for one in flat])
        self.old_lm = scale * np.array([one.lm_score or 0.0 for one in flat])
        self.graph = np.array([one.graph_score or 0.0 for one in flat])
        self._bonuses = np.array([hotwords.total(words) if hotwords else 0.0 for words in self.sentences])
        self._model_scores = []
        for number, model in enumerate(models, 1):
            if len(flat) >= _MIN_HYPOTHESES_FOR_PROGRESS:
                _log.info("Scoring %s hypotheses with model %d of %d.", f"{len(flat):,}", number, len(models))
            sentences = self.sentences if number == 1 else [self._words_for(model.tokenizer, one.text) for one in flat]
            if hypotheses.recordings is None:
                self._model_scores.append(model.score(sentences))
            else:
                recordings = [list(map(self._utterance, numbers)) for numbers in hypotheses.recordings]
                self._model_scores.append(model.score_in_context(sentences, recordings, cache_weight))

    def _utterance(self, number: int) -> Utterance:
        """The context is what the recogniser chose, so that no score depends on the weights."""
        rows = range(self.offsets[number], self.offsets[number + 1])
        acwt = ACWT if self.hypotheses.has_lm_score else 1
        return Utterance(rows, int(np.argmax(acwt * self.acoustic[rows] + self.old_lm[rows] + self.graph[rows])))

    def _words_for(self, tokenizer: Tokenizer, text: str) -> list[str]:
        if self.hypotheses.from_lattices:
            return [tokenizer.match_case(word) for word in split_words(text)]
        if "<" in text:
            text = " ".join(unwrapped(split_words(text), f"{self.hypotheses.source}, in {quoted(text, 80)}"))
        return tokenizer.normalize(text)

    def words_of(self, text: str) -> list[str]:
        """In the first model's form of text, in which words are counted and compared with references."""
        return self._words_for(self._first_model.tokenizer, text)

    def _list_means(self, values: np.ndarray) -> Floats:
        """[H] -> [H] the mean of each hypothesis's list."""
        return np.repeat(np.add.reduceat(values, self.offsets[:-1]) / self._sizes, self._sizes)

    def _scale_of_given_scores(self) -> Floats:
        scale = np.full(len(self.num_words), -1.0 if self.hypotheses.are_costs else 1.0)
        if self.hypotheses.are_means:
            # One length for a whole list keeps the order in which the recogniser put it.
            scale *= self._list_means(self.num_words + 1)
        return scale

    def model_scores(self, ngram_weight: float | None) -> Floats:
        """[H, models]. Each model has the hot words' bonuses in its scores."""
        return np.column_stack([scores.totals(ngram_weight) + self._bonuses for scores in self._model_scores])

    @cached_property
    def unigram(self) -> Floats:
        """Under the first model, and without the end of the sentence.

        Repeats do not count. Taking the unigram out would otherwise reward a recogniser's loop, "ha ha ha ...".
        """
        words = list(self._word_counts)
        scores = dict(zip(words, self._first_model.unigram_scores(words).tolist()))
        sums = [sum(scores[word] for word in _without_repeats(sentence)) for sentence in self.sentences]
        return np.array(sums, np.float64)

    def _recognisers_part(self, weights: Weights) -> Floats:
        return weights.acwt * self.acoustic + self.graph + (1 - weights.weight) * self.old_lm

    def _totals(self, weights: Weights, model_scores: Floats) -> Floats:
        totals = (
            self._recognisers_part(weights)
            + weights.weight * (model_scores @ weights.model_shares)
            - weights.word_penalty * self.num_words
            - weights.letter_penalty * self.num_letters
            - weights.oov_penalty * self.num_unknown
        )
        if weights.unigram_weight > 0:  # finding the unigram takes a second or so
            totals -= weights.unigram_weight * self.unigram
        return totals

    def _best_first(self, totals: Floats) -> Ints:
        """Within each list. Of equals, the one that was given first comes first."""
        return np.lexsort([-totals, np.repeat(np.arange(len(self._sizes)), self._sizes)])

    def winners(self, weights: Weights) -> Ints:
        """For each list, the position of its best hypothesis among the H."""
        totals = self._totals(weights, self.model_scores(weights.ngram_weight))
        return self._best_first(totals)[self.offsets[:-1]]

    def rescored(self, weights: Weights) -> Iterator[RescoredList]:
        model_scores = self.model_scores(weights.ngram_weight)
        totals = self._totals(weights, model_scores)
        order = self._best_first(totals)
        for nbest, start in zip(self.hypotheses.lists, self.offsets.tolist()):
            rows = order[start : start + len(nbest.hypotheses)]
            columns = zip((rows - start).tolist(), totals[rows].tolist(), model_scores[rows].tolist())
            ranking = [
                RescoredHypothesis(nbest.hypotheses[index].text, index, total, tuple(scores))
                for index, total, scores in columns
            ]
            yield RescoredList(nbest, ranking)

    def warn_of_unknown_words(self) -> None:
        warn_of_unknown_words(self.hypotheses.source, self._word_counts, self._first_model.tokenizer)

    def _spread(self, scores: Floats) -> float:
        """How far a typical hypothesis is from the mean of its list."""
        return float(np.median(np.abs(scores - self._list_means(scores))[np.repeat(self._sizes > 1, self._sizes)]))

    def warn_of_imbalance(self, weights: Weights) -> None:
        """The default weights suit the natural log-probability of a whole hypothesis, and not every other scale."""
        if np.count_nonzero(self._sizes > 1) < _MIN_LISTS_FOR_BALANCE:
            return
        theirs = self._spread(self._recognisers_part(weights))
        ours = weights.weight * self._spread(self.model_scores(weights.ngram_weight) @ weights.model_shares)
        if ours > _MAX_IMBALANCE * theirs:
            _log.warning(
                "%s: the scores in a list are so close that the recogniser has little say; "
                "add --mean-scores true if they are means over tokens, or tune the weights with --ref.",
                self.hypotheses.source,
            )
        elif theirs > _MAX_IMBALANCE * ours:
            _log.warning(
                "%s: the scores in a list are so far apart that the model has little say; "
                "lower --acwt, or tune the weights with --ref.",
                self.hypotheses.source,
            )
