"""A model as an ARPA file: its network distilled, mixed with its text's counts and another LM, and pruned to a size."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.errors import RnnlmError
from rnnlm.export.arpa.distilling import distil
from rnnlm.export.arpa.model_text import ModelText, sample_of_sentences
from rnnlm.export.arpa.teacher import Progress, Teacher
from rnnlm.formats.files.output import is_output_stream, open_output
from rnnlm.formats.files.text import open_bytes
from rnnlm.model.final_model import load_final_model, model_files
from rnnlm.ngram.arpa_file import read_arpa, write_arpa
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.ngram.mixing import best_weights, mix
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.pruning import check_room_for_words, prune
from rnnlm.ngram.vocabulary import restrict, with_rare_words
from rnnlm.options.arpa import LEAST_MIX_WEIGHT, MIX_WEIGHT, MOST_MIX_WEIGHT, ArpaOptions, distilled_ngrams
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.ngram import warn_of_other_words
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.ownership import check_named_outputs

_BYTES_OF_A_HEADER = 4096
_NETWORK_WEIGHT = 0.6  # where there is no dev text to tune it on
# Pruning chooses well only from more n-grams than it is to keep. Each distilled order offers it half the size asked
# and this many more, and the counts several times as many as that.
_SPARE_CANDIDATES = 1_000_000
_COUNTED_FACTOR = 4
# How much text the network reads. Its time goes with that, and more brings little once the file has no room for it.
_WORDS_FOR_EACH_WORD, _WORDS_FOR_EACH_CANDIDATE, _MOST_WORDS = 200, 2, 5_000_000
# On PTB the training text alone gives a perplexity 6% lower than as many sampled words, and adding those gains 0.3%.
_WORTH_OF_A_REAL_WORD = 2
_LEAST_SAMPLED_SHARE = 0.1
_MOST_ROOM_FOR_RARE_WORDS = 0.1  # of a size that the user has given


@dataclass(frozen=True)
class ArpaFigures:
    """Perplexities are on dev, in the network's words, the unknown one too. A figure that does not apply is None."""

    ngrams: list[int]  # of each order
    dev_perplexity: float | None
    kneser_ney_dev_perplexity: float | None  # of the counts alone, before pruning
    network_weight: float | None  # beside the counts
    mix_weight: float | None


def _no_progress(step: str, share: float) -> None:
    pass


def _num_candidates(size: int) -> int:
    return size // 2 + _SPARE_CANDIDATES


def _check_kind_of_model(path: Path, tokenizer: Tokenizer, source: ModelText, options: ArpaOptions) -> None:
    if not tokenizer.has_word_units:
        raise RnnlmError(
            f"{path}: its units are smaller than words, and an n-gram model needs a probability for each whole word; "
            "train a model of words on the same text."
        )
    if options.distil and tokenizer.reverse:
        raise RnnlmError(
            f"{path}: this model reads backwards, so it cannot tell which word comes next; "
            "give a forward model, or only count its text with --distil false."
        )
    if not options.distil and not source.has_training_text:
        raise RnnlmError(f"{path}: it has no training text to count; leave out --distil false.")


def _read_other_lm(path: Path, tokenizer: Tokenizer) -> NgramModel:
    other = read_arpa(path)
    warn_of_other_words(path, other.words, tokenizer)
    if tokenizer.unknown is None or tokenizer.unknown in other.ids:
        return other
    return restrict(other, other.words, tokenizer.unknown)  # or the mixture would have two unknown words


def weight_of_general_lm(general: NgramModel, ours: NgramModel, dev: list[list[str]]) -> float:
    if not dev:
        return MIX_WEIGHT
    return float(np.clip(best_weights([general, ours], dev)[0], LEAST_MIX_WEIGHT, MOST_MIX_WEIGHT))


class _Builder:
    """It keeps the figures of the steps that it has taken."""

    def __init__(self, path: Path, options: ArpaOptions, progress: Progress) -> None:
        self._options, self._progress = options, progress
        self._network, self._tokenizer = load_final_model(path)
        self._source = ModelText(path, self._tokenizer)
        _check_kind_of_model(path, self._tokenizer, self._source, options)
        self._dev = self._source.dev_sentences()
        self._texts = self._source.training_texts()
        self._size = options.max_ngrams  # of our own model, or None for all that is counted
        if self._size is None and options.distil:
            self._size = distilled_ngrams(sum(map(len, self._texts.values()))) + len(self._source.words)
        self._final_perplexity: float | None = None
        self._counts_perplexity: float | None = None
        self._network_weight: float | None = None
        self._mix_weight: float | None = None

    def build(self, may_add_rare_words: bool) -> NgramModel:
        options, unknown = self._options, self._tokenizer.unknown
        other = _read_other_lm(options.mix, self._tokenizer) if options.mix else None
        words = {*self._source.words, *(other.words if other else ())}
        if options.max_ngrams is not None:
            check_room_for_words(len(words), options.max_ngrams)
        rare_words = self._rare_words(words) if may_add_rare_words and unknown in words else []
        size = options.max_ngrams and options.max_ngrams - len(rare_words)
        model = self._pruned(self._own_model(), size or self._size)
        if other is not None:
            self._mix_weight = options.mix_weight or weight_of_general_lm(other, model, self._dev)
            model = self._pruned(self._mixed(other, model, self._mix_weight), size)
        self._final_perplexity = self._perplexity(model)
        return with_rare_words(model, rare_words, unknown) if rare_words and unknown else model

    def figures(self, model: NgramModel) -> ArpaFigures:
        return ArpaFigures(
            model.counts, self._final_perplexity, self._counts_perplexity, self._network_weight, self._mix_weight
        )

    def _rare_words(self, others: set[str]) -> list[str]:
        """A decoder cannot output a word that its LM lacks, and these are 0.2 to 0.7% of our test sets' words."""
        words, size = [word for word in self._source.words_seen_once() if word not in others], self._options.max_ngrams
        return words if size is None or len(words) <= _MOST_ROOM_FOR_RARE_WORDS * (size - len(others)) else []

    def _own_model(self) -> NgramModel:
        texts = self._texts
        if not texts:
            return self._distilled([])
        counted = self._counted(texts)
        self._counts_perplexity = self._perplexity(counted)
        if not self._options.distil:
            return counted
        distilled = self._distilled(list(texts.values()))
        self._network_weight = float(best_weights([distilled, counted], self._dev)[0]) if self._dev else _NETWORK_WEIGHT
        return self._mixed(distilled, counted, self._network_weight)

    def _counted(self, texts: dict[float, Ints]) -> NgramModel:
        """A model of the text of each weight, since Kneser-Ney smoothing needs whole counts."""
        most = None if self._size is None else _COUNTED_FACTOR * _num_candidates(self._size)
        models: list[NgramModel] = []
        for text in texts.values():
            self._progress("Counting n-grams", len(models) / len(texts))
            models.append(kneser_ney(self._source.words, text, self._options.order, most))
        self._progress("Counting n-grams", 1)
        if len(models) == 1:
            return models[0]
        sizes = np.array([weight * len(text) for weight, text in texts.items()])
        return mix(models, best_weights(models, self._dev) if self._dev else sizes / sizes.sum())

    def _distilled(self, texts: list[Ints]) -> NgramModel:
        assert self._size is not None
        source, options, rng = self._source, self._options, np.random.default_rng(0)
        candidates = _num_candidates(self._size)
        scorer = Scorer(self._network, self._tokenizer.vocabulary.special, options.use_gpu)
        teacher = Teacher(scorer, source.words, source.model_ids, rng)
        num_words = min(_WORDS_FOR_EACH_WORD * len(source.words), _WORDS_FOR_EACH_CANDIDATE * candidates, _MOST_WORDS)
        text = teacher.new_ids[sample_of_sentences(texts, num_words, rng)]
        lacking = num_words - _WORTH_OF_A_REAL_WORD * len(text)
        num_sampled = options.sample_words or max(lacking, math.ceil(_LEAST_SAMPLED_SHARE * num_words))
        text = np.concatenate([text, teacher.write(num_sampled, self._progress)])
        return distil(teacher, text, options.order, candidates, rng, self._progress)

    def _mixed(self, added: NgramModel, base: NgramModel, weight: float) -> NgramModel:
        self._progress("Mixing", 0)
        mixed = mix([base, added], [1 - weight, weight])
        self._progress("Mixing", 1)
        return mixed

    def _pruned(self, model: NgramModel, size: int | None) -> NgramModel:
        return model if size is None else prune(model, size, lambda share: self._progress("Pruning", share))

    def _perplexity(self, model: NgramModel) -> float | None:
        return math.exp(-model.score_sentences(self._dev).mean()) if self._dev else None


def dev_sentences(path: Path) -> list[list[str]]:
    """Those of the model's dev text, if its folder has one."""
    return ModelText(path, load_final_model(path)[1]).dev_sentences()


def ngram_model_of(path: Path, options: ArpaOptions, progress: Progress = _no_progress) -> NgramModel:
    """Of the network's words alone."""
    return _Builder(path, options, progress).build(may_add_rare_words=False)


def _check_is_an_ngram(out: Path) -> None:
    """OUT may be the corpus by mistake."""
    if out.is_file() and out.stat().st_size and not is_output_stream(out) and ".arpa" not in out.suffixes:
        with open_bytes(out) as file:
            if b"\\data\\" not in file.read(_BYTES_OF_A_HEADER):
                raise RnnlmError(f"{out}: this is not an ARPA file, so it is kept; name another file as OUT.")


def export_arpa(path: Path, out: Path, options: ArpaOptions, progress: Progress = _no_progress) -> ArpaFigures:
    check_named_outputs([out], [options.mix, *model_files(path)])
    _check_is_an_ngram(out)
    builder = _Builder(path, options, progress)
    model = builder.build(may_add_rare_words=True)
    with open_output(out) as file:
        write_arpa(file, model, lambda share: progress("Writing", share))
    return builder.figures(model)
