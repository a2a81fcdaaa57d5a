"""The model that a folder offers, with its tokenizer: scores of words, whatever its units and direction."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, offsets_of
from rnnlm.model.final_model import load_final_model
from rnnlm.ngram.model import NgramModel
from rnnlm.options.declaration import Settings, parse_settings
from rnnlm.options.scoring import NGRAM_WEIGHT
from rnnlm.options.text import TextOptions
from rnnlm.scoring.mixture import MixtureStepper, ngram_word_stepper, require_forward
from rnnlm.scoring.network_stepper import NetworkStepper
from rnnlm.scoring.perplexity import Evaluation, evaluation_of
from rnnlm.scoring.scorer import Scorer, Scores
from rnnlm.scoring.stepper import Stepper, scores_sharing_prefixes
from rnnlm.scoring.text_input import read_encoded_sentences
from rnnlm.scoring.unknown_words import PricedStepper, unknown_word_costs
from rnnlm.scoring.word_map import WordStepper, map_words
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Encoded
from rnnlm.workdir.layout import FINAL, ModelName


class TextScorer:
    def __init__(
        self,
        path: Path,
        may_use_gpu: bool = False,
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
        self.scorer = Scorer(model, tokenizer.vocabulary.special, may_use_gpu)
        self.sizes = {"vocabulary": model.num_words, "dimension": model.table.shape[1], "parameters": model.size}

    def on_cpu(self) -> "TextScorer":
        """The same model, for callers that ask for too little at a time to gain by a GPU."""
        other = copy.copy(self)
        other.scorer = self.scorer.on_cpu()
        return other

    def stepper(self, normalize: bool) -> NetworkStepper:
        """Over the model's own ids."""
        return NetworkStepper(self.scorer, normalize)

    def word_stepper(
        self,
        words: list[str],
        normalize: bool,
        unk_penalty: float | None = None,
        ngram: NgramModel | None = None,
        ngram_weight: float = NGRAM_WEIGHT,
    ) -> Stepper:
        """Over a recogniser's word ids, which are positions in `words`. Unknown words are priced."""
        word_map = map_words(words, self.tokenizer, unk_penalty)
        stepper = PricedStepper(WordStepper(self.stepper(normalize), word_map), word_map.costs)
        if ngram is None:
            return stepper
        require_forward(self.tokenizer)
        return MixtureStepper(stepper, ngram_word_stepper(ngram, self.tokenizer, words, unk_penalty), ngram_weight)

    def score_words(
        self, sentences: Sequence[list[str]], normalize: bool, unk_penalty: float | None = None
    ) -> WordScores:
        """For hypotheses in the model's form of text. Common beginnings are read once, and unknown words are priced."""
        encoded = [self.tokenizer.encode(words, "a hypothesis") for words in sentences]
        as_read = scores_sharing_prefixes(self.stepper(normalize), [sentence.ids for sentence in encoded])
        return self.priced(encoded, self.by_word(encoded, as_read), unk_penalty)

    def priced(self, sentences: Sequence[Encoded], scores: WordScores, unk_penalty: float | None = None) -> WordScores:
        """From the score of the unknown word to that of each word that it stands for."""
        words = [sentence.words[position] for sentence in sentences for position in sentence.unknown_positions]
        costs = np.zeros(len(scores.scores))
        costs[~scores.is_known] = unknown_word_costs(words, self.tokenizer, unk_penalty)
        return replace(scores, scores=scores.scores - costs)

    def by_word(self, sentences: Sequence[Encoded], as_read: list[Floats]) -> WordScores:
        """From the scores of each sentence's ids."""
        offsets = offsets_of([len(sentence.words) + 1 for sentence in sentences]).astype(np.int64)
        scores, is_known = np.zeros(offsets[-1]), np.ones(offsets[-1], bool)
        for sentence, values, start in zip(sentences, as_read, offsets.tolist()):
            scores[start : start + len(sentence.words) + 1] = self.tokenizer.scores_by_word(sentence, values)
            for position in sentence.unknown_positions:
                is_known[start + position] = False
        return WordScores(scores, is_known, offsets)

    def _as_split(self, sentences: list[list[int]]) -> Split:
        return Split.of(sentences, self.tokenizer.vocabulary.special.eos)

    def scores_as_read(self, sentences: list[list[int]], normalize: bool) -> list[Floats]:
        """For each sentence of ids, the score of every id and then of `</s>`."""
        text = self._as_split(sentences)
        return np.split(self.scorer.score(text, normalize).normalized, text.offsets[1:])[:-1]

    def word_scores(self, sentences: Sequence[Encoded], normalize: bool) -> WordScores:
        """A word that the model lacks has the score of the unknown word."""
        return self.by_word(sentences, self.scores_as_read([sentence.ids for sentence in sentences], normalize))

    def evaluate_sentences(self, sentences: Sequence[Encoded]) -> tuple[WordScores, Evaluation]:
        """The normalised `word_scores`, and their sums."""
        text = self._as_split([sentence.ids for sentence in sentences])
        return self.evaluate_scores(sentences, self.scorer.score(text, normalize=True))

    def evaluate_scores(self, sentences: Sequence[Encoded], scores: Scores) -> tuple[WordScores, Evaluation]:
        text = self._as_split([sentence.ids for sentence in sentences])
        by_word = self.by_word(sentences, np.split(scores.normalized, text.offsets[1:-1]))
        oovs = int(np.count_nonzero(~by_word.is_known))
        return by_word, evaluation_of(text, scores, oovs, words=len(by_word.scores))

    def evaluate(self, path: Path, keep_blank: bool = False) -> Evaluation:
        batches = read_encoded_sentences(path, self.tokenizer, keep_blank)
        return sum((self.evaluate_sentences(sentences)[1] for sentences in batches), Evaluation())
