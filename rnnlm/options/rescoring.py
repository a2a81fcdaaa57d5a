"""The options of rescoring."""

import math
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Options, Settings, declared_options, option, parse_settings, read_settings_file
from rnnlm.options.scoring import MAX_PENALTY, ModelOptions, check_companions

_SCORES, _SEARCH, _FILES, _LISTS, _TUNING = "Scores", "Search", "Files", "Lists", "Tuning"
_RECORDINGS = "Recordings"
WEIGHT = 0.5
ACWT = 0.1
# For lists with one score, as multiples of --weight. The benchmark's panel measures them.
# That score has the recogniser's own idea of the language in it.
UNIGRAM_FACTOR = 0.6
WORD_PENALTY_FACTOR = 1.5
# And a recogniser that may stop early pays nothing for the speech that it leaves out, while the model rewards that.
SHORTFALL_FACTOR = 6.0


@dataclass(frozen=True)
class RescoringOptions(ModelOptions):
    weight: float | None = option(
        None, f"The models' share; the old LM keeps the rest. By default {WEIGHT}.", _SCORES, at_most=1
    )
    acwt: float | None = option(
        None, f"Scale of the acoustic scores. By default {ACWT}, or 1 for lists with one score.", _SCORES, above=0
    )
    model_shares: str = option("", "How several models divide --weight, as in 0.6,0.4. By default equally.", _SCORES)
    unigram_weight: float | None = option(
        None,
        "How much of each word's unigram score is taken out, as the recogniser has counted it already. "
        f"By default 0, or {UNIGRAM_FACTOR:g} x --weight for lists with one score.",
        _SCORES,
        at_most=MAX_PENALTY,
    )
    word_penalty: float | None = option(
        None,
        f"Cost added for each word. By default 0, or {WORD_PENALTY_FACTOR:g} x --weight for lists with one score.",
        _SCORES,
        at_least=-MAX_PENALTY,
        at_most=MAX_PENALTY,
    )
    letter_penalty: float = option(
        0.0, "Cost added for each letter of a word.", _SCORES, at_least=-MAX_PENALTY, at_most=MAX_PENALTY
    )
    oov_penalty: float = option(
        0.0, "Cost added for each word that no word model has.", _SCORES, at_least=-MAX_PENALTY, at_most=MAX_PENALTY
    )
    normalize: bool = option(False, "Use exact log-probabilities in place of raw scores; slower.", _SCORES)
    tuned_for: str = option("", "The fingerprints of the only models to accept. Tuning saves them.", _TUNING)
    old_lm: Path | None = option(None, "The lattices' LM, as G.fst, G.carpa or ARPA, if not LANG's.", _FILES)
    backoff: str = option(
        "failure",
        "How G.fst backs off: only for a word with no arc, as in ARPA, or whenever that is cheaper.",
        _FILES,
        choices=("failure", "best-path"),
    )

    @property
    def acoustic_scale(self) -> float:
        """For lattices."""
        return ACWT if self.acwt is None else self.acwt


@dataclass(frozen=True)
class LatticeOptions(RescoringOptions):
    # Against Kaldi's 4 and 8, these give a lower WER at every acoustic scale, and sooner.
    max_ngram_order: int = option(
        6, "Merge histories that agree in the last N - 1 words; 0 is exact.", _SEARCH, at_most=100
    )
    beam: float = option(6.0, "Drop paths this much worse than the best; inf keeps all.", _SEARCH, at_most=math.inf)
    max_arcs: int = option(100_000, "Bound on the arcs, and so the time and memory, of a lattice.", _SEARCH, at_least=1)
    binary: bool = option(True, "Write binary lattices, or text.", _FILES)


@dataclass(frozen=True)
class NbestOptions(RescoringOptions):
    shortfall_penalty: float | None = option(
        None,
        "For lists with one score: the cost of each letter, beyond two, by which a hypothesis is shorter than the "
        f"recogniser's choice. By default {SHORTFALL_FACTOR:g} x --weight.",
        _SCORES,
        at_most=MAX_PENALTY,
    )
    least_trust: float | None = option(
        None,
        "For lists with one score: the share of their weight that the models keep where they do not fit the "
        "utterance. By default 0.",
        _SCORES,
        at_most=1,
    )
    score_columns: int | None = option(
        None,
        "2 for an acoustic and an LM score, 1 for one score. By default as the lines have; 1 for JSON.",
        _LISTS,
        at_least=1,
        at_most=2,
    )
    costs: bool | None = option(None, "Lower scores are better, as in Kaldi. Lists that look so need this.", _LISTS)
    mean_scores: bool | None = option(
        None, "Scores are means over a hypothesis's tokens, as Whisper's are. By default as the lists show.", _LISTS
    )
    ranked_ids: bool | None = option(
        None, "Ids are UTTERANCE-RANK. By default so if every line has such an id of its own.", _LISTS
    )
    segments: Path | None = option(None, "Kaldi's segments: each utterance's recording and time.", _RECORDINGS)
    utt2spk: Path | None = option(None, "Or Kaldi's utt2spk: a speaker's utterances count as a recording.", _RECORDINGS)
    n: int = option(100, "Hypotheses taken from each lattice.", _LISTS, at_least=1, at_most=100_000)
    ref: Path | None = option(None, "References, by utterance or by recording, to tune the weights on.", _TUNING)
    output_config: Path | None = option(None, "Where the tuned weights are saved. By default OUT.conf.", _TUNING)
    lang: Path | None = option(None, "For a decode folder: the folder with its words.txt and LM.", _FILES)
    output_nbest: Path | None = option(
        None, "Also write every hypothesis with its scores, best first, as JSON lines.", _FILES
    )


@dataclass(frozen=True)
class WerOptions:
    normalize: bool | None = option(
        None,
        "true also spells numbers out, unifies spellings such as OK and okay, and drops fillers and tags. false "
        "compares words as they stand. By default only letter case and punctuation are ignored.",
        "Text",
    )
    characters: bool | None = option(
        None, "Count errors by character. By default so for Chinese, Japanese, Thai and the like.", "Text"
    )
    model: Path | None = option(None, "With --normalize true: first put the text into this model's form.", "Text")
    terms: Path | None = option(None, "Words or phrases, one a line, whose recall and false alarms to print.", "Text")


# Files of tuned weights from format version 1 have these, and were tuned without two later terms.
# They name no number of scores if they were tuned on lattices.
_FIRST_WEIGHTS = {"weight", "acwt", "unigram_weight", "word_penalty", "letter_penalty", "oov_penalty", "model_shares"}
_BEFORE_LATER_TERMS = {"shortfall_penalty": "0", "least_trust": "1", "score_columns": "2"}


@dataclass(frozen=True)
class _OptionsOfEither(LatticeOptions, NbestOptions):
    """What a file of weights may hold."""


def _read_weights(config: Path, for_lattices: bool) -> Settings:
    """Weights that were tuned on lists with an acoustic and an LM score mean the same for lattices."""
    settings = read_settings_file(_OptionsOfEither, config)
    if settings.keys() >= _FIRST_WEIGHTS:
        settings = _BEFORE_LATER_TERMS | settings
    if for_lattices and settings.get("score_columns") == "1":
        raise RnnlmError(
            f"{config}: these weights are for lists with one score, but lattices have an acoustic and an LM score; "
            "tune on a decode folder, with rescore-nbest --ref and --lang."
        )
    return settings


def rescoring_options(
    options_class: type[Options], config: Path | None, given: Settings, for_lattices: bool = False
) -> Options:
    """What is given overrides the file."""
    from_file = {} if config is None else _read_weights(config, for_lattices)
    if options_class is LatticeOptions and from_file.get("context") == "true":
        raise RnnlmError(
            f"{config}: these weights were tuned with context, which rescore-lattices cannot use; "
            "tune without --context, or give the decode folder to rescore-nbest."
        )
    settings = {name: text for name, text in from_file.items() if name in declared_options(options_class)} | given
    check_companions(settings)
    return parse_settings(options_class, settings)
