"""From paths and options to word models. Every command and every call of the API opens them here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.kinds import KENLM_BINARY, SIGNATURE_BYTES, kind_of
from rnnlm.formats.hotwords import Hotword
from rnnlm.formats.symbols import is_ordinary
from rnnlm.model.final_model import pretrained_name
from rnnlm.ngram.arpa_file import read_arpa
from rnnlm.options.scoring import ModelOptions
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.scoring.kenlm_binary import KenlmBinary, read_kenlm_words
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.ngram import BackoffModel, Ngram, tokenizer_of_words, warn_of_other_words
from rnnlm.scoring.word_model import WordModel
from rnnlm.scoring.wrappers.boosted import Boosted, HotwordSource, read_hotword_source
from rnnlm.scoring.wrappers.cached import Cached
from rnnlm.scoring.wrappers.mixture import BothWays, Mixture
from rnnlm.scoring.wrappers.priced import Priced
from rnnlm.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Models:
    """As they were opened. Wrapping them costs little, and the results share their weights and their states."""

    named: list[WordModel]
    ngram: WordModel | None  # to mix in
    hotwords: list[Hotword]
    options: ModelOptions

    def with_options(self, **changes: float) -> "Models":
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]

    def with_hotwords(self, more: HotwordSource | None) -> "Models":
        return replace(self, hotwords=self.hotwords + read_hotword_source(more))

    def _with_ngram(self, model: WordModel, priced: Callable[[WordModel], WordModel]) -> WordModel:
        if self.ngram is None or model.tokenizer.reverse:
            return model
        return Mixture(model, priced(self.ngram), self.options.ngram_weight, other_is_ngram=True)

    def _finished(self, model: WordModel, spells_unknown: bool) -> WordModel:
        """Hot words come last, so that each is lifted from its final score."""
        model = Cached(model, self.options.cache_weight, spells_unknown)
        return Boosted(model, self.hotwords) if self.hotwords else model

    def each(self) -> list[WordModel]:
        """For a rescorer, which weighs their log scores. The n-gram is mixed into each forward network."""

        def priced(model: WordModel) -> WordModel:
            return Priced(model, self.options.unk_penalty)

        mixed = (
            self._with_ngram(priced(one), priced) if isinstance(one, Network) else priced(one) for one in self.named
        )
        return [self._finished(model, spells_unknown=True) for model in mixed]

    def as_one(self, spells_unknown: bool = True) -> WordModel:
        """Those of one direction in equal shares of the probability.

        Without `spells_unknown`, the words that the first lacks are one class. The others add to it only what they give
        to the word itself or to their own unknown word, so a mixture's perplexity is never flattered.
        """
        forward = [model for model in self.named if not model.tokenizer.reverse]
        backward = [model for model in self.named if model.tokenizer.reverse]
        only_if = None if spells_unknown else (forward or backward)[0].knows

        def priced(model: WordModel) -> WordModel:
            return Priced(model, self.options.unk_penalty, only_if)

        def mixed(models: list[WordModel]) -> WordModel:
            mixture = priced(models[0])
            for count, model in enumerate(models[1:], 2):
                mixture = Mixture(mixture, priced(model), 1 / count)
            return self._with_ngram(mixture, priced)

        both = BothWays(mixed(forward), mixed(backward)) if forward and backward else mixed(forward or backward)
        return self._finished(both, spells_unknown)


def _is_kenlm_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return kind_of(file.read(SIGNATURE_BYTES)) is KENLM_BINARY


def _is_ngram(path: Path) -> bool:
    return _is_kenlm_binary(path) or (".arpa" in map(str.lower, path.suffixes) and not path.is_dir())


def open_ngram(path: Path, beside: Tokenizer | None, reading: TextOptions = PLAIN_TEXT) -> BackoffModel:
    """Beside a network, it shares that one's form of text and its price for unknown words."""
    arpa = None if _is_kenlm_binary(path) else read_arpa(path)
    words = read_kenlm_words(path) if arpa is None else arpa.words
    if beside:
        warn_of_other_words(path, words, beside)
    tokenizer = replace(beside, reverse=False) if beside else tokenizer_of_words(words).with_text_options(reading)
    return KenlmBinary(path, words, tokenizer) if arpa is None else Ngram(arpa, tokenizer)


def _open_neural(path: Path, options: ModelOptions, reading: TextOptions) -> WordModel:
    if name := pretrained_name(path):
        from rnnlm.scoring.pretrained.model import Pretrained  # late, since it needs torch

        return Pretrained(name, options.use_gpu, reading)
    if path.is_file():
        raise RnnlmError(f"{path}: this is a file; give the folder that holds the model, or an n-gram named *.arpa.")
    return Network(path, options.use_gpu, options.reverse, reading)


def open_models(
    paths: Sequence[Path],
    options: ModelOptions,
    reading: TextOptions = PLAIN_TEXT,
    hotwords: HotwordSource | None = None,
) -> Models:
    """A path is a model's folder, an n-gram's file, or `hf:NAME`. `hotwords` come on top of those in the options."""
    if not paths:
        raise RnnlmError("there is no model; give the path of at least one.")
    if options.reverse is not None and len(paths) > 1:
        raise RnnlmError("--reverse is for one model; leave it out, and each reads as it was prepared.")
    entries = read_hotword_source(options.hotwords) + read_hotword_source(hotwords)
    opened = {path: _open_neural(path, options, reading) for path in paths if not _is_ngram(path)}
    networks = [model.tokenizer for model in opened.values() if isinstance(model, Network)]
    forward = [tokenizer for tokenizer in networks if not tokenizer.reverse]
    if options.ngram and networks and not forward:
        raise RnnlmError("a backward model cannot be mixed word by word with an n-gram; leave the n-gram out.")
    if options.ngram and not forward:
        raise RnnlmError(
            "--ngram is mixed word by word into a forward neural model, and there is none; "
            "give the n-gram as one more model instead."
        )
    for path in (*paths, options.ngram):
        if path is not None and path not in opened:
            same = (opened[other] for other in opened if other.resolve() == path.resolve())
            opened[path] = next(same, None) or open_ngram(path, next(iter(forward + networks), None), reading)
    return Models([opened[path] for path in paths], opened[options.ngram] if options.ngram else None, entries, options)


def is_unknown_to_all(models: Sequence[WordModel], word: str) -> bool:
    """Sub-word models do not count, as they can spell any word without having seen it."""
    word_models = [model for model in models if not model.spells_words]
    return bool(word_models) and is_ordinary(word) and not any(model.has_seen(word) for model in word_models)
