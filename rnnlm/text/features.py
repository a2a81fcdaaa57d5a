"""Letter features: their definitions (`features.txt`), and their values for each word (`word_feats.txt`)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnnlm.arrays import SparseRows
from rnnlm.errors import RnnlmError, place, quoted, suggestion
from rnnlm.formats.symbols import BACKOFF_SYMBOL, Vocabulary
from rnnlm.formats.text_file import read_rows

# Whether each kind has an argument: a word, some letters, or the unigram's offset.
_KINDS = {"constant": False, "length": False} | dict.fromkeys(
    ("special", "unigram", "word", "initial", "final", "match"), True
)


@dataclass(frozen=True)
class Feature:
    kind: str
    argument: str
    scale: float


def feature_lines(features: list[Feature]) -> Iterator[str]:
    for index, feature in enumerate(features):
        yield "\t".join(filter(None, (str(index), feature.kind, feature.argument, str(feature.scale))))


def read_features(path: Path) -> list[Feature]:
    features: dict[tuple[str, str], Feature] = {}
    for number, (index, *fields) in read_rows(path):
        where, kind = place(path, number), fields[0] if fields else ""
        if kind not in _KINDS:
            raise RnnlmError(f"{where}: {quoted(kind)} is not a kind of feature; {suggestion(kind, _KINDS)}")
        try:
            feature = Feature(kind, "".join(fields[1:-1]), float(fields[-1]))
            is_valid = 0 < feature.scale <= 1 and (kind != "unigram" or math.isfinite(float(feature.argument)))
        except ValueError:
            is_valid = False
        if not is_valid or index != str(len(features)) or len(fields) != 2 + _KINDS[kind]:
            shape = f"{len(features)} {kind}{' ARGUMENT' * _KINDS[kind]} SCALE"
            raise RnnlmError(
                f"{where}: this is not a feature; write it as '{shape}', with SCALE above 0 and at most 1."
            )
        key = kind, "" if kind == "unigram" else feature.argument
        if key in features:
            raise RnnlmError(f"{where}: this {kind} feature is defined twice; keep one.")
        features[key] = feature
    if not features:
        raise RnnlmError(f"{path}: it defines no features; remove it to train without them.")
    return list(features.values())


def word_features(
    vocabulary: Vocabulary,
    features: list[Feature],
    unigram: list[float] | None,
    treated_as_bos: Sequence[str] = (BACKOFF_SYMBOL,),
) -> Iterator[dict[int, float]]:
    """For each word in id order, its features' values by feature number."""
    by_kind: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for index, feature in enumerate(features):
        by_kind[feature.kind][feature.argument] = index
    if by_kind["unigram"] and unigram is None:
        raise RnnlmError("the unigram feature needs unigram probabilities; give them with --unigram-probs.")
    lengths = {kind: sorted(set(map(len, by_kind[kind]))) for kind in ("initial", "final", "match")}
    scales = [feature.scale for feature in features]
    initial, final, match = by_kind["initial"], by_kind["final"], by_kind["match"]

    yield {}
    for word_id, word in enumerate(vocabulary.words[1:], 1):
        if word in treated_as_bos:
            word = vocabulary.words[vocabulary.special.bos]
        values = {index: scales[index] for index in by_kind["constant"].values()}
        found = [by_kind["special"].get(word)]
        if found == [None]:
            for offset, index in by_kind["unigram"].items():
                if unigram is None or unigram[word_id] <= 0:
                    raise RnnlmError(f"{quoted(word)} has no unigram probability; make it a special feature.")
                values[index] = float(offset) + scales[index] * math.log(unigram[word_id])
            values |= {index: scales[index] * len(word) for index in by_kind["length"].values()}
            size = len(word)
            found = [
                by_kind["word"].get(word),
                *[initial.get(word[:n]) for n in lengths["initial"] if n <= size],
                *[final.get(word[-n:]) for n in lengths["final"] if n <= size],
                *[match.get(word[start : start + n]) for n in lengths["match"] for start in range(size - n + 1)],
            ]
        for number in found:
            if number is not None:
                values[number] = values.get(number, 0.0) + scales[number]
        yield values


def defined_features(vocabulary: Vocabulary, features: list[Feature], unigram: list[float]) -> SparseRows:
    """The same as a matrix, to the three digits that Kaldi's `word_feats.txt` has."""
    rows = word_features(vocabulary, features, unigram)
    return SparseRows.of([{column: float(f"{row[column]:.3g}") for column in sorted(row)} for row in rows])
