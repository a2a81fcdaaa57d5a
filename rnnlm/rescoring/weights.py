"""The weights of a hypothesis's scores, and the file that tuning saves them in."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.formats.files.output import write_output_lines
from rnnlm.formats.files.text import read_lines
from rnnlm.formats.settings import setting_lines
from rnnlm.options.declaration import Settings
from rnnlm.options.rescoring import (
    ACWT,
    SHORTFALL_FACTOR,
    UNIGRAM_FACTOR,
    WEIGHT,
    WORD_PENALTY_FACTOR,
    NbestOptions,
    RescoringOptions,
)
from rnnlm.scoring.word_model import WordModel

_HEADER = "# Weights for --config, tuned by rnnlm rescore-nbest"


@dataclass(frozen=True)
class Weights:
    """The fields are the options of the same names."""

    weight: float
    acwt: float
    unigram_weight: float
    word_penalty: float
    letter_penalty: float
    oov_penalty: float
    shortfall_penalty: float
    least_trust: float
    model_shares: tuple[float, ...]  # they sum to 1
    ngram_weight: float | None  # None without an n-gram

    def as_settings(self) -> Settings:
        numbers = {name: value for name, value in asdict(self).items() if isinstance(value, int | float)}
        settings = {name: f"{value:g}" for name, value in numbers.items()}
        settings["model_shares"] = ",".join(f"{share:g}" for share in self.model_shares)
        return settings


def _parse_shares(text: str, num_models: int) -> tuple[float, ...]:
    if not text:
        return (1 / num_models,) * num_models
    problem = f"--model-shares cannot be {quoted(text)}"
    try:
        shares = [float(field) for field in text.split(",")]
    except ValueError:
        raise RnnlmError(f"{problem}; give numbers with commas between them, as in 0.6,0.4.") from None
    if min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise RnnlmError(f"{problem}; give numbers from 0, of which at least one is above 0.")
    if len(shares) != num_models:
        raise RnnlmError(
            f"--model-shares is for {len(shares)} models, not {num_models}; "
            "give the models that the weights were made for, in the same order."
        )
    return tuple(share / sum(shares) for share in shares)


def _given_or(given: float | None, default: float) -> float:
    return default if given is None else given


def weights_of(options: RescoringOptions, num_models: int, has_lm_score: bool = True) -> Weights:
    weight = _given_or(options.weight, WEIGHT)
    shortfall_penalty = options.shortfall_penalty if isinstance(options, NbestOptions) else None
    least_trust = options.least_trust if isinstance(options, NbestOptions) else None
    if has_lm_score and (shortfall_penalty or least_trust not in (None, 1)):
        raise RnnlmError("--shortfall-penalty and --least-trust are for lists with one score; leave them out.")
    scale = 0.0 if has_lm_score else weight  # of the terms that keep the models in balance with a single score
    return Weights(
        weight=weight,
        acwt=_given_or(options.acwt, ACWT if has_lm_score else 1.0),
        unigram_weight=_given_or(options.unigram_weight, UNIGRAM_FACTOR * scale),
        word_penalty=_given_or(options.word_penalty, WORD_PENALTY_FACTOR * scale),
        letter_penalty=options.letter_penalty,
        oov_penalty=options.oov_penalty,
        shortfall_penalty=_given_or(shortfall_penalty, SHORTFALL_FACTOR * scale),
        least_trust=_given_or(least_trust, 1.0 if has_lm_score else 0.0),
        model_shares=_parse_shares(options.model_shares, num_models),
        ngram_weight=None if options.ngram is None else options.ngram_weight,
    )


def fingerprints(models: Sequence[WordModel]) -> str:
    return ",".join(model.fingerprint for model in models)


def check_tuned_for(models: Sequence[WordModel], options: RescoringOptions) -> None:
    if options.tuned_for not in ("", fingerprints(models)):
        raise RnnlmError(
            "these weights were tuned for other models, or for these in another order; "
            "give those models, tune again with --ref, or add --tuned-for '' to use the weights all the same."
        )


def _with_checksum(lines: list[str]) -> list[str]:
    return [*lines, f"# checksum {zlib.crc32(to_bytes(''.join(lines))):08x}"]


def is_as_tuning_wrote_it(path: Path) -> bool:
    """Those of format version 1 have no checksum, and pass by their first line."""
    with path.open("rb") as file:
        if file.read(len(_HEADER)) != _HEADER.encode():
            return False
    lines = [line.rstrip("\n") for _, line in read_lines(path, keep_bad_bytes=True)]
    return lines == _with_checksum(lines[:-1]) or not any(line.startswith("tuned_for=") for line in lines)


def write_weights_file(path: Path, models: Sequence[Path], settings: Settings) -> None:
    header = f"{_HEADER} for the models {[str(model) for model in models]}."
    write_output_lines(path, _with_checksum([header, *setting_lines(settings)]))
