"""N-best lists with the scores of every model, from which any weights give a ranking at once."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.errors import quoted
from rnnlm.formats.files.text import split_words
from rnnlm.formats.nbest import Hypothesis
from rnnlm.formats.symbols import BOS
from rnnlm.options.rescoring import ACWT
from rnnlm.rescoring.nbest.hypotheses import Hypotheses, RescoredHypothesis, RescoredList
from rnnlm.rescoring.nbest.shortfall import shortfalls
from rnnlm.rescoring.nbest.trust import trust_in_lists
from rnnlm.rescoring.weights import Weights
from rnnlm.scoring.opening import is_unknown_to_all
from rnnlm.scoring.word_model import Request, Turn, WordModel
from rnnlm.scoring.wrappers.boosted import Boosted
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.sentences import unwrapped
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.unspaced import pieces
from rnnlm.text.variants import spellings_of

_log = logging.getLogger(__name__)
_SILENCE = Hypothesis("", 0.0, avg_logprob=0.0)  # stands in for the hypotheses of an empty list
_MIN_LISTS_FOR_BALANCE = 20
_MAX_IMBALANCE = 8
_LITTLE_TRUST = 0.2
_MIN_HYPOTHESES_FOR_PROGRESS = 10_000
_WORDS_AT_ONCE = 100_000


def _without_repeats(words: list[str]) -> list[str]:
    """A word is left out where it has followed the same word before."""
    pairs = dict.fromkeys(pairwise([BOS, *words]))
    return [word for _, word in pairs]


def _in_likeliest_spellings(model: WordModel, sentences: list[list[str]]) -> list[list[str]]:
    """A model of a text that says "OK" would otherwise punish a recogniser that writes "okay"."""
    choices = {}
    for word in set(chain(*sentences)):
        others = [other for other in spellings_of(word)[1:] if model.has_seen(other)]
        if others:
            choices[word] = [word, *others] if model.has_seen(word) else others
    if not choices:
        return sentences
    candidates = sorted(set(chain(*choices.values())))
    scores = dict(zip(candidates, model.unigram(candidates).tolist()))
    likeliest = {word: max(spellings, key=scores.__getitem__) for word, spellings in choices.items()}
    return [[likeliest.get(word, word) for word in words] for words in sentences]


class ScoredLists:
    """Arrays over the H hypotheses of all the lists. All scores are natural logarithms, and higher is better."""

    def __init__(
        self,
        hypotheses: Hypotheses,
        models: Sequence[WordModel],
        normalize: bool,
        ngram_weights: Sequence[float] = (),
        contexts: Sequence[Any] = (),
    ) -> None:
        """Any `ngram_weights` are all those that will be asked for. `contexts` are each model's from earlier lists."""
        self.hypotheses, self._models, self.ngram_weights = hypotheses, models, list(ngram_weights)
        self.contexts = list(contexts) or [None] * len(models)  # and afterwards, from these
        lists = [nbest.hypotheses or [_SILENCE] for nbest in hypotheses.lists]
        self._sizes = np.array([len(nbest) for nbest in lists], np.int64)
        self.offsets = offsets_of(self._sizes)
        flat = list(chain(*lists))
        self.texts = [one.text for one in flat]

        self._sentences = self._sentences_for(models[0])
        self._word_counts = Counter(chain(*self._sentences))
        self.num_words = np.array([len(words) for words in self._sentences])
        self.num_letters = np.array([sum(map(len, words)) for words in self._sentences])
        self.num_unknown = self._count(lambda word: is_unknown_to_all(models, word))
        self._num_pieces = self._count(lambda word: len(pieces([word])))

        mean_lengths = self._list_means(self._num_pieces)[self.offsets[:-1]].tolist()
        given_scores = zip(*map(hypotheses.score_kind.log_probs, lists, mean_lengths))
        self.acoustic, self.old_lm = map(np.concatenate, given_scores)
        self.graph = np.array([one.graph_score or 0.0 for one in flat])
        acwt = ACWT if hypotheses.has_lm_score else 1
        self.first_pass = self._best(acwt * self.acoustic + self.old_lm + self.graph)  # the recogniser's own choices

        self.shortfall = np.concatenate(
            [
                shortfalls(self._sentences[start:end], choice - start)
                for (start, end), choice in zip(pairwise(self.offsets.tolist()), self.first_pass.tolist())
            ]
        )
        self._model_scores = np.stack([self._score(number, normalize) for number in range(len(models))], axis=-1)

    @property
    def tokenizer(self) -> Tokenizer:
        """The first model's, in whose form of text words are counted."""
        return self._models[0].tokenizer

    def _count(self, value_of: Callable[[str], int]) -> Ints:
        """[H] the sum over each hypothesis's words."""
        values = {word: value_of(word) for word in self._word_counts}
        return np.array([sum(map(values.__getitem__, words)) for words in self._sentences], np.int64)

    def _sentences_for(self, model: WordModel) -> list[list[str]]:
        sentences = [list(map(sys.intern, self._words_for(model.tokenizer, text))) for text in self.texts]
        # A lattice's words stay, since `rescore-lattices` is to give the same scores.
        return sentences if self.hypotheses.from_lattices else _in_likeliest_spellings(model, sentences)

    def _blocks(self) -> list[Ints]:
        """The numbers of the lists, in the order in which they were spoken, in blocks that take little memory."""
        order = np.array(list(chain(*self.hypotheses.recordings or ())) or range(len(self._sizes)))
        words_so_far = np.cumsum(np.add.reduceat(self.num_words + 1, self.offsets[:-1])[order])
        return np.split(order, np.flatnonzero(np.diff(words_so_far // _WORDS_AT_ONCE)) + 1)

    def _turns(self, numbers: Ints) -> list[Turn]:
        """The context is what the recogniser chose, so that no score depends on the weights."""
        if self.hypotheses.recordings is None:
            return []
        firsts = {recording[0] for recording in self.hypotheses.recordings[1:]}
        choices = self.first_pass - self.offsets[:-1]
        return [Turn(int(self._sizes[number]), int(choices[number]), number in firsts) for number in numbers.tolist()]

    def _score(self, number: int, normalize: bool) -> Floats:
        """[n-gram weights + 1, H] under one model. The last row is without the n-gram."""
        model = self._models[number]
        sentences = self._sentences_for(model) if number else self._sentences
        if len(sentences) >= _MIN_HYPOTHESES_FOR_PROGRESS:
            _log.info(
                "Scoring %s hypotheses with model %d of %d.", f"{len(sentences):,}", number + 1, len(self._models)
            )
        ngram_weights = np.array([*self.ngram_weights, 0]) if self.ngram_weights else None
        totals = np.zeros((len(self.ngram_weights) + 1, len(sentences)))
        for block in self._blocks():
            rows = concatenated_ranges(self.offsets[block], self._sizes[block])
            request = Request(normalize, True, self._turns(block), self.contexts[number], ngram_weights)
            scored = model.score([sentences[row] for row in rows.tolist()], request)
            totals[:, rows], self.contexts[number] = scored.totals(), scored.context
        return totals

    def _words_for(self, tokenizer: Tokenizer, text: str) -> list[str]:
        if self.hypotheses.from_lattices:
            return [tokenizer.word(word) for word in split_words(text)]
        if "<" in text:
            text = " ".join(unwrapped(split_words(text), f"{self.hypotheses.source}, in {quoted(text, 80)}"))
        return tokenizer.normalize(text)

    def _list_means(self, values: np.ndarray) -> Floats:
        """[H] -> [H] the mean of each hypothesis's list."""
        return np.repeat(np.add.reduceat(values, self.offsets[:-1]) / self._sizes, self._sizes)

    def model_scores(self, ngram_weight: float | None) -> Floats:
        """[H, models]."""
        return self._model_scores[-1 if ngram_weight is None else self.ngram_weights.index(ngram_weight)]

    @cached_property
    def _leaders(self) -> list[int]:
        """For each model, the first of its kind, pretrained or not, which stands for the rest."""
        kinds = [model.is_pretrained for model in self._models]
        return list(map(kinds.index, kinds))

    def _unigram_of(self, number: int) -> Floats:
        """Without the end of the sentence.

        Repeats do not count. Taking the unigram out would otherwise reward a recogniser's loop, "ha ha ha ...".
        """
        sentences = self._sentences_for(self._models[number]) if number else self._sentences
        words = list(dict.fromkeys(chain(*sentences)))
        scores = dict(zip(words, self._models[number].unigram(words).tolist()))
        return np.array([sum(scores[word] for word in _without_repeats(one)) for one in sentences], np.float64)

    @cached_property
    def _unigrams(self) -> dict[int, Floats]:
        return {number: self._unigram_of(number) for number in set(self._leaders)}

    @property
    def has_several_unigrams(self) -> bool:
        return any(self._leaders)

    def unigram(self, model_shares: Sequence[float]) -> Floats:
        return np.dot(model_shares, [self._unigrams[leader] for leader in self._leaders])

    def _recognisers_part(self, weights: Weights) -> Floats:
        return weights.acwt * self.acoustic + self.graph + (1 - weights.weight) * self.old_lm

    @cached_property
    def _trust(self) -> Floats:
        """[lists] by the leader that fits best. It is whole where there is a hot word, which the user vouches for."""
        num_unseen = self._count(lambda word: not any(model.has_seen(word) for model in self._models))
        gains = np.max([self._model_scores[-1, :, number] - one for number, one in self._unigrams.items()], axis=0)
        trust = trust_in_lists(gains, num_unseen, self._num_pieces, self.offsets, self.hypotheses.score_kind.kind)
        if isinstance(first := self._models[0], Boosted):
            has_hot_word = list(map(first.has_phrase, self._sentences))
            return np.maximum(trust, np.logical_or.reduceat(has_hot_word, self.offsets[:-1]))
        return trust

    def trust(self, least: float) -> Floats:
        """[H] the share of their weight that the models have."""
        if least == 1:
            return np.ones(len(self.texts))
        return np.repeat(least + (1 - least) * self._trust, self._sizes)

    def _totals(self, weights: Weights, model_scores: Floats) -> Floats:
        of_models = weights.weight * (model_scores @ weights.model_shares) - weights.word_penalty * self.num_words
        if weights.unigram_weight > 0:  # finding the unigram takes a second or so
            of_models -= weights.unigram_weight * self.unigram(weights.model_shares)
        return (
            self._recognisers_part(weights)
            + self.trust(weights.least_trust if weights.weight else 1) * of_models
            - weights.letter_penalty * self.num_letters
            - weights.oov_penalty * self.num_unknown
            - weights.shortfall_penalty * self.shortfall
        )

    def _best_first(self, totals: Floats) -> Ints:
        """Within each list. Of equals, the one that was given first comes first."""
        return np.lexsort([-totals, np.repeat(np.arange(len(self._sizes)), self._sizes)])

    def _best(self, totals: Floats) -> Ints:
        return self._best_first(totals)[self.offsets[:-1]]

    def winners(self, weights: Weights) -> Ints:
        """For each list, the position of its best hypothesis among the H."""
        return self._best(self._totals(weights, self.model_scores(weights.ngram_weight)))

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
        warn_of_unknown_words(self.hypotheses.source, self._word_counts, self.tokenizer)

    def _spread(self, scores: Floats) -> float:
        """How far a typical hypothesis is from the mean of its list."""
        return float(np.median(np.abs(scores - self._list_means(scores))[np.repeat(self._sizes > 1, self._sizes)]))

    def warn_of_imbalance(self, weights: Weights) -> None:
        """Where the default weights give the model far too much say, or next to none."""
        if np.count_nonzero(self._sizes > 1) < _MIN_LISTS_FOR_BALANCE:
            return
        if self.trust(weights.least_trust).mean() < _LITTLE_TRUST:
            _log.warning(
                "%s: the model fits this speech poorly, so it is given little say; "
                "train it on more text like the speech, or tune the weights with --ref.",
                self.hypotheses.source,
            )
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
