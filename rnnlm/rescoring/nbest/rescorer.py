"""N-best rescoring from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.formats.nbest import Hypothesis, NbestList
from rnnlm.formats.nbest_json import parse_hypothesis
from rnnlm.options.declaration import as_settings
from rnnlm.options.rescoring import NbestOptions, rescoring_options
from rnnlm.rescoring.nbest.hypotheses import Hypotheses, RescoredHypothesis
from rnnlm.rescoring.nbest.rescore import tune_on_texts
from rnnlm.rescoring.nbest.score_kinds import Kind, ScoreKind, find_score_kind, tell_score_kind
from rnnlm.rescoring.nbest.scored_lists import ScoredLists
from rnnlm.rescoring.nbest.tuning import Tuning, ngram_weights_to_try
from rnnlm.rescoring.weights import check_tuned_for, weights_of
from rnnlm.scoring.context import Context, context_of, for_each_model
from rnnlm.scoring.opening import open_models
from rnnlm.scoring.word_model import WordModel
from rnnlm.scoring.wrappers.boosted import HotwordSource

GivenList = Iterable[Mapping[str, object] | Sequence[object]]
_OPTIONS_FOR_FILES = (
    "ref",
    "output_config",
    "output_nbest",
    "ranked_ids",
    "lang",
    "old_lm",
    "backoff",
    "n",
    "segments",
    "utt2spk",
)


class Rescorer:
    """Reorders a recogniser's hypotheses with one or more models, as `rnnlm rescore-nbest` does.

    The keywords are that command's options, such as `ngram="lm.arpa"` or `weight=0.3`, and `config` is a file of tuned
    weights. A hypothesis is `(text, score)` or `{"text": ..., "score": ...}`. With `score_columns=2` it is
    `(text, score, lm_score)`, or has the key "lm_score" too. `hotwords` is a file or a list of its lines, and those of
    one call come on top.
    """

    def __init__(
        self,
        *models: str | os.PathLike[str],
        config: str | os.PathLike[str] | None = None,
        hotwords: HotwordSource | None = None,
        **options: object,
    ) -> None:
        self._given = as_settings(options)
        for name in _OPTIONS_FOR_FILES:
            if name in self._given:
                raise RnnlmError(f"{name} is an option for the files of rescore-nbest; leave it out.")
        self._options = rescoring_options(NbestOptions, None if config is None else Path(config), self._given)
        self.has_lm_score = self._options.score_columns == 2
        self.opened = open_models([Path(model) for model in models], self._options, hotwords=hotwords)  # not public
        self._weights = weights_of(self._options, len(models), self.has_lm_score)
        self._models = self.opened.each()
        check_tuned_for(self._models, self._options)
        self._has_checked_lists = False

    def _as_list(self, number: int, given: GivenList) -> NbestList:
        keys = ("text", "score", "lm_score") if self.has_lm_score else ("text", "score")
        records = []
        for hypothesis in given:
            if isinstance(hypothesis, Mapping):
                records.append(hypothesis)
            elif isinstance(hypothesis, tuple | list) and len(hypothesis) == len(keys):
                records.append(dict(zip(keys, hypothesis)))
            else:
                raise RnnlmError(f"a hypothesis is not ({', '.join(keys)}); give that, or a dict with those keys.")
        return NbestList(str(number), [parse_hypothesis(record, self.has_lm_score) for record in records])

    def _with_hotwords(self, hotwords: HotwordSource | None) -> list[WordModel]:
        return self._models if hotwords is None else self.opened.with_hotwords(hotwords).each()

    def _scored(
        self,
        lists: list[GivenList],
        models: list[WordModel],
        tunes_ngram: bool = False,
        contexts: Sequence[Any] = (),
    ) -> ScoredLists:
        source, nbests = "the lists", [self._as_list(number, given) for number, given in enumerate(lists)]
        score_kind = find_score_kind(source, nbests, self._options.costs, self._options.mean_scores)
        recordings = [list(range(len(lists)))] if self._options.context or contexts else None
        hypotheses = Hypotheses(source, nbests, self.has_lm_score, score_kind, recordings=recordings)
        ngram_weights = ngram_weights_to_try(self._weights, tunes_ngram)
        scored = ScoredLists(hypotheses, models, self._options.normalize, ngram_weights, contexts)
        if not self._has_checked_lists:  # only the first, since a program may call for every utterance
            self._has_checked_lists = True
            tell_score_kind(source, nbests, score_kind)
            scored.warn_of_unknown_words()
        return scored

    def rescore(self, hypotheses: GivenList, *, hotwords: HotwordSource | None = None) -> list[RescoredHypothesis]:
        """The hypotheses of one utterance, best first."""
        return self.rescore_batch([hypotheses], hotwords=hotwords)[0]

    def rescore_batch(
        self, lists: Iterable[GivenList], *, hotwords: HotwordSource | None = None
    ) -> list[list[RescoredHypothesis]]:
        """The same for many utterances, which is quicker. With `context=True` they are one recording, in order."""
        lists = list(lists)
        if not lists:
            return []
        return [one.ranking for one in self._scored(lists, self._with_hotwords(hotwords)).rescored(self._weights)]

    def rescore_in_context(
        self, hypotheses: GivenList, context: Context | None = None, *, hotwords: HotwordSource | None = None
    ) -> tuple[list[RescoredHypothesis], Context]:
        """One utterance after the earlier ones, and the context for the next. None starts a recording."""
        models = self._with_hotwords(hotwords)
        scored = self._scored([hypotheses], models, contexts=for_each_model(context, models))
        return next(scored.rescored(self._weights)).ranking, context_of(models, scored.contexts)

    def order_of(self, hypotheses: list[Hypothesis], kind: Kind, earlier: str, may_stop_early: bool) -> list[int]:
        """Not public. The positions of Whisper's hypotheses, best first, after the text that came before them."""
        lists = [NbestList("window", hypotheses)]
        if self._options.context and earlier:
            lists.insert(0, NbestList("earlier", [Hypothesis(earlier, 0.0)]))
        recordings = [list(range(len(lists)))] if self._options.context else None
        given = Hypotheses("Whisper", lists, False, ScoreKind(kind, counts_tokens=True), recordings=recordings)
        weights = self._weights if may_stop_early else replace(self._weights, shortfall_penalty=0.0)
        ngram_weights = ngram_weights_to_try(weights, is_tuned=False)
        *_, last = ScoredLists(given, self._models, self._options.normalize, ngram_weights).rescored(weights)
        return [one.index for one in last.ranking]

    def tune(self, lists: Iterable[GivenList], references: Iterable[str]) -> Tuning:
        """Find the weights that suit these lists, which have a reference each, and use them from now on."""
        lists, references = list(lists), list(references)
        if not lists or len(lists) != len(references):
            raise RnnlmError(f"there are {len(lists)} lists and {len(references)} references; give one for each list.")
        pieces = {str(number): [number] for number in range(len(lists))}
        scored = self._scored(lists, self._models, tunes_ngram="ngram_weight" not in self._given)
        tuning = tune_on_texts(scored, dict(zip(pieces, references)), pieces, self._weights, self._given)
        self._weights = tuning.weights
        if tuning.weights.ngram_weight is not None:
            self.opened = self.opened.with_options(ngram_weight=tuning.weights.ngram_weight)
            self._models = self.opened.each()
        return tuning
