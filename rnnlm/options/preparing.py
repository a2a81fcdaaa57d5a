"""The options of preparing."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import flag, option
from rnnlm.options.text import TextOptions

_STAGES, _MODEL, _VOCABULARY, _DATA = "Stages", "Model", "Vocabulary", "Splits and sampling"
_EXCLUSIONS = {
    "config_dir": ("vocabulary", ("vocab", "max_vocab", "min_count", "unk_word")),
    "vocab": ("vocabulary", ("max_vocab", "min_count")),
    "init_from": ("model", ("preset", "config_dir", "xconfig", "features", "max_vocab", "unk_word")),
}


@dataclass(frozen=True)
class PrepareOptions(TextOptions):
    stage: int = option(
        0,
        "Start from: 0 validate, 1 count, 2 vocabulary, 3 letter features, 4 splits, 5 initial model, 6 sampling LM.",
        _STAGES,
        at_least=-(2**31),
    )
    overwrite: bool = option(False, "Go ahead even if DIR has models trained on other inputs.", _STAGES)

    preset: str | None = option(
        None,
        "The network and training options, sized to the text. By default quick, or none with --config-dir.",
        _MODEL,
        choices=("tiny", "quick", "base", "large"),
    )
    config_dir: Path | None = option(
        None, "Kaldi's config folder: words.txt, oov.txt, data_weights.txt, xconfig, features.txt.", _MODEL
    )
    init_from: Path | None = option(
        None, "Fine-tune this model: a working directory, Kaldi's too, or a Vosk model. It is never changed.", _MODEL
    )
    xconfig: Path | None = option(
        None, "A network of your own, in place of the preset's or the config folder's.", _MODEL
    )
    features: bool | None = option(
        None, "Build word vectors from letter features too. By default as the preset or config folder says.", _MODEL
    )
    reverse: bool = option(False, "Make a backward model, which reads each sentence from its end.", _MODEL)
    seed: int = option(0, "Seed for the initial model.", _MODEL)

    vocab: Path | None = option(None, "A decoder's words.txt, whose ids are kept.", _VOCABULARY)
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

    data_weights: Path | None = option(
        None, "A line 'NAME REPEATS WEIGHT' for each corpus. By default TEXT/data_weights.txt, if it exists.", _DATA
    )
    old_share: float = option(
        0.0, "With --init-from: the share of each epoch that is the old model's own text.", _DATA, at_most=0.99
    )
    words_per_split: int | None = option(
        None,
        "Words that a job reads in an iteration. By default a quarter of the text, at most 5000000; "
        "5000000 for a config folder with no preset.",
        _DATA,
        at_least=1,
        at_most=2**62,
    )
    sampling: bool = option(True, "Train on sampled words instead of the whole vocabulary.", _DATA)
    unigram_factor: float = option(100.0, "Larger values prune the sampling LM more.", _DATA, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (what, others) in _EXCLUSIONS.items():
            for other in others:
                if getattr(self, name) is not None and getattr(self, other) is not None:
                    raise RnnlmError(f"{flag(name)} fixes the {what}; leave out {flag(other)}.")
        if self.old_share and not self.init_from:
            raise RnnlmError("--old-share needs a model whose text it takes; add --init-from OLD.")

    @property
    def preset_name(self) -> str | None:
        return self.preset or (None if self.config_dir or self.init_from else "quick")
