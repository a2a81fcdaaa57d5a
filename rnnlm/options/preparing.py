"""The options of preparing."""

import re
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError, quoted
from rnnlm.options.declaration import declared_options, flag, option
from rnnlm.options.text import TextOptions

_STAGES, _MODEL, _VOCABULARY, _UNITS, _DATA = "Stages", "Model", "Vocabulary", "Units", "Splits and sampling"
_OF_WORDS = ("vocab", "max_vocab", "min_count", "unk_word")
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_OF_NETWORK = ("preset", "dim", "num_epochs", "budget", "xconfig", "features")
_OF_UNITS = ("tokens", "bpe_model", "units", "num_units")
# For an option: what it fixes, and the options that therefore cannot stand beside it.
_EXCLUSIONS = {
    "config_dir": ("vocabulary", (*_OF_WORDS, *_OF_UNITS)),
    "vocab": ("vocabulary", ("max_vocab", "min_count")),
    "init_from": ("model", (*_OF_NETWORK, "config_dir", "max_vocab", "unk_word", *_OF_UNITS)),
    "xconfig": ("network", ("dim",)),
    "budget": ("network and the epochs", ("preset", "dim", "num_epochs", "xconfig", "config_dir")),
    "tokens": ("units", (*_OF_WORDS, "units", "num_units")),
    "bpe_model": ("units", (*_OF_WORDS, "units", "num_units")),
}


@dataclass(frozen=True)
class PrepareOptions(TextOptions):
    stage: int = option(
        0,
        "Start from: 0 validate, 1 count, 2 vocabulary, 3 letter features, 4 splits, 5 initial model, 6 sampling LM.",
        _STAGES,
        at_least=-(2**31),
    )
    overwrite: bool = option(False, "Delete any models in DIR that were trained on other inputs.", _STAGES)

    preset: str | None = option(
        None,
        "The network and training options, sized to the text. By default quick, or none with --config-dir.",
        _MODEL,
        choices=("tiny", "quick", "base", "large"),
    )
    dim: int | None = option(
        None,
        "The width of the embedding, in place of the preset's. Its layers change in proportion.",
        _MODEL,
        at_least=8,
        at_most=8192,
    )
    num_epochs: float | None = option(
        None, "Passes over the text, in place of the preset's. Its rates and dropout change to suit.", _MODEL, above=0
    )
    budget: str | None = option(
        None,
        "A time for prepare and train together, such as 90s, 10m or 2h. The network and the epochs are chosen to fit "
        "it, from a short measurement of this machine.",
        _MODEL,
    )
    config_dir: Path | None = option(
        None, "Kaldi's config folder: words.txt, oov.txt, data_weights.txt, xconfig, features.txt.", _MODEL
    )
    init_from: Path | None = option(
        None,
        "Fine-tune this model: a working directory, Kaldi's too, a slim or a Vosk model. It is never changed.",
        _MODEL,
    )
    xconfig: Path | None = option(
        None, "A network of your own, in place of the preset's or the config folder's.", _MODEL
    )
    features: bool | None = option(
        None, "Build word vectors from letter features too. By default as the preset or config folder says.", _MODEL
    )
    reverse: bool = option(False, "Make a backward model, which reads each sentence from its end.", _MODEL)
    context: bool | None = option(
        None,
        "Train on running text: lines in their order, with a blank line or a new file between documents. "
        "By default not, unless the model of --init-from was.",
        _MODEL,
    )
    seed: int = option(0, "Seed for the initial model.", _MODEL)

    vocab: Path | None = option(None, "A decoder's words.txt, whose ids are kept, or a Vosk model.", _VOCABULARY)
    max_vocab: int | None = option(None, "Keep at most this many words, the most frequent.", _VOCABULARY, at_least=2)
    min_count: int | None = option(
        None,
        "Keep words seen this often. By default 2, so that the unknown word is learnt; 1 if the text already has it. "
        "With --init-from, add such words.",
        _VOCABULARY,
        at_least=1,
    )
    unk_word: str | None = option(
        None, "The word for all others. By default <unk>, or a usual spelling that is already there.", _VOCABULARY
    )

    tokens: Path | None = option(
        None, "A recogniser's tokens.txt, which fixes the units and their ids in ONNX.", _UNITS
    )
    bpe_model: Path | None = option(
        None, "Its sentencepiece model. Without one, words are split into the table's longest pieces.", _UNITS
    )
    space_characters: bool | None = option(
        None,
        "Its training text had blanks round each Chinese or Japanese character. By default as the table shows.",
        _UNITS,
    )
    units: str | None = option(
        None,
        "What to learn from the text, if there is no table. By default words.",
        _UNITS,
        choices=("words", "bpe", "chars"),
    )
    num_units: int | None = option(
        None,
        "With --units bpe: how many. By default 500 to 8,000, by the size of the text.",
        _UNITS,
        at_least=2,
        at_most=1_000_000,
    )

    data_weights: Path | None = option(
        None, "A line 'NAME REPEATS WEIGHT' for each corpus. By default TEXT/data_weights.txt, if it exists.", _DATA
    )
    old_share: float = option(
        0.0, "With --init-from: the share of each epoch that is the old model's own text.", _DATA, at_most=0.99
    )
    words_per_split: int | None = option(
        None,
        "Words that a job reads in an iteration. By default a quarter of the text, at most 5000000, or for a GPU "
        "25000000; 5000000 for a config folder with no preset.",
        _DATA,
        at_least=1,
        at_most=2**62,
    )
    for_gpu: bool | None = option(
        None,
        "Suit a GPU: fewer iterations, and larger minibatches for a large text. By default, if there is one.",
        _DATA,
    )
    sampling: bool = option(True, "Train on sampled words instead of the whole vocabulary.", _DATA)
    unigram_factor: float = option(100.0, "Larger values prune the sampling LM more.", _DATA, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (what, others) in _EXCLUSIONS.items():
            for other in others:
                if getattr(self, name) is not None and getattr(self, other) is not None:
                    raise RnnlmError(f"{flag(name)} fixes the {what}; leave out {flag(other)}.")
        if self.budget is not None and not self.budget_seconds:
            raise RnnlmError(f"--budget cannot be {quoted(self.budget)}; give a time such as 90s, 10m or 2h.")
        if self.num_epochs and not self.preset_name:
            raise RnnlmError("--num-epochs changes a preset; add --preset, or give it to rnnlm train instead.")
        if self.context and self.reverse:
            raise RnnlmError("a backward model cannot read on from what came before; leave out --context.")
        if self.num_units and self.units != "bpe":
            raise RnnlmError("--num-units is the number of BPE units to learn; add --units bpe.")
        if self.space_characters is not None and not (self.tokens or self.bpe_model):
            raise RnnlmError("--space-characters is about a recogniser's table; add --tokens.")
        if not self.has_word_units:
            given = [name for name in _OF_WORDS if getattr(self, name) is not None]
            if given:
                raise RnnlmError(f"--units {self.units} needs no vocabulary of words; leave out {flag(given[0])}.")
        if self.unk_word is not None and not _is_one_word(self.unk_word):
            raise RnnlmError(f"--unk-word cannot be {quoted(self.unk_word)}; give one ordinary word, such as <unk>.")
        if self.old_share and not self.init_from:
            raise RnnlmError("--old-share needs a model whose text it takes; add --init-from OLD.")

    @property
    def preset_name(self) -> str | None:
        if self.preset or self.config_dir or self.init_from:
            return self.preset
        return "quick"

    @property
    def budget_seconds(self) -> float:
        """0 if no time is given."""
        match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smhd])", self.budget or "")
        return float(match[1]) * _SECONDS_IN[match[2]] if match else 0.0

    @property
    def has_word_units(self) -> bool:
        return self.units in (None, "words") and not (self.tokens or self.bpe_model)

    def paths(self) -> dict[str, Path]:
        """The files and folders that options name, by the option's name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Path)}

    @property
    def text_options(self) -> TextOptions:
        return TextOptions(**{name: getattr(self, name) for name in declared_options(TextOptions)})


def _is_one_word(text: str) -> bool:
    return text.isprintable() and text.split() == [text] and text not in ("<eps>", "<s>", "</s>", "<brk>")
