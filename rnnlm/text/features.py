"""Letter features: their definitions (`features.txt`), and their values for each word (`word_feats.txt`)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnnlm.arrays import SparseRows
from rnnlm.errors import RnnlmError, place, quoted, suggestion
from rnnlm.formats.symbols import BACKOFF_SYMBOL, Vocabulary
from rnnlm.formats.text_file import read_rows

_KINDS_WITHOUT_ARGUMENT = ("constant", "length")
_KINDS = (*_KINDS_WITHOUT_ARGUMENT, "special", "unigram", "word", "initial", "final", "match")


@dataclass(frozen=True)
class Feature:
    kind: str
    argument: str  # a word, some letters, the unigram's offset, or nothing
    scale: float


def feature_lines(features: list[Feature]) -> Iterator[str]:
    for index, feature in enumerate(features):
        if feature.argument:
            yield f"{index}\t{feature.kind}\t{feature.argument}\t{feature.scale}"
        else:
            yield f"{index}\t{feature.kind}\t{feature.scale}"


def _number(text: str) -> float:
    """NaN if it is not one."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _parsed_feature(fields: list[str], index: int, where: str) -> Feature:
    kind = fields[1] if len(fields) > 1 else ""
    if kind not in _KINDS:
        raise RnnlmError(f"{where}: {quoted(kind)} is not a kind of feature; {suggestion(kind, _KINDS)}")
    shape = f"{index} {kind} SCALE" if kind in _KINDS_WITHOUT_ARGUMENT else f"{index} {kind} ARGUMENT SCALE"
    feature = Feature(kind, "".join(fields[2:-1]), _number(fields[-1]))
    has_shape = fields[0] == str(index) and len(fields) == len(shape.split())
    has_numbers = 0 < feature.scale <= 1 and (kind != "unigram" or math.isfinite(_number(feature.argument)))
    if not (has_shape and has_numbers):
        raise RnnlmError(f"{where}: this is not a feature; write it as '{shape}', with SCALE above 0 and at most 1.")
    return feature


def read_features(path: Path) -> list[Feature]:
    features: dict[tuple[str, str], Feature] = {}
    for number, fields in read_rows(path):
        feature = _parsed_feature(fields, len(features), place(path, number))
        key = (feature.kind, "" if feature.kind == "unigram" else feature.argument)
        if key in features:
            raise RnnlmError(f"{place(path, number)}: this {feature.kind} feature is defined twice; keep one.")
        features[key] = feature
    if not features:
        raise RnnlmError(f"{path}: it defines no features; remove it to train without them.")
    return list(features.values())


class _FeatureIndex:
    """Finds the features that a word has."""

    def __init__(self, features: list[Feature]) -> None:
        self.scales = [feature.scale for feature in features]
        self.numbers: dict[str, dict[str, int]] = {kind: {} for kind in _KINDS}  # by kind, then by argument
        for number, feature in enumerate(features):
            self.numbers[feature.kind][feature.argument] = number
        self._lengths = {kind: sorted(set(map(len, self.numbers[kind]))) for kind in ("initial", "final", "match")}

    def values(self, word: str, probability: float) -> dict[int, float]:
        numbers, scales = self.numbers, self.scales
        values = {number: scales[number] for number in numbers["constant"].values()}
        if word in numbers["special"]:
            number = numbers["special"][word]
            return values | {number: scales[number]}
        for offset, number in numbers["unigram"].items():
            if probability <= 0:
                raise RnnlmError(f"{quoted(word)} has no unigram probability; make it a special feature.")
            values[number] = float(offset) + scales[number] * math.log(probability)
        for number in numbers["length"].values():
            values[number] = scales[number] * len(word)
        for number in self._of_spelling(word):
            values[number] = values.get(number, 0.0) + scales[number]
        return values

    def _of_spelling(self, word: str) -> list[int]:
        """A group of letters counts as often as it occurs."""
        initial, final, match = self.numbers["initial"], self.numbers["final"], self.numbers["match"]
        found = [self.numbers["word"].get(word)]
        found += [initial.get(word[:length]) for length in self._lengths["initial"] if length <= len(word)]
        found += [final.get(word[-length:]) for length in self._lengths["final"] if length <= len(word)]
        for length in self._lengths["match"]:
            found += [match.get(word[start : start + length]) for start in range(len(word) - length + 1)]
        return [number for number in found if number is not None]


def word_features(
    vocabulary: Vocabulary,
    features: list[Feature],
    unigram: list[float] | None,
    treated_as_bos: Sequence[str] = (BACKOFF_SYMBOL,),
) -> Iterator[dict[int, float]]:
    """For each word in id order, its features' values by feature number."""
    index = _FeatureIndex(features)
    if index.numbers["unigram"] and unigram is None:
        raise RnnlmError("the unigram feature needs unigram probabilities; give them with --unigram-probs.")
    yield {}  # for <eps>
    for word_id, word in enumerate(vocabulary.words[1:], 1):
        if word in treated_as_bos:
            word = vocabulary.words[vocabulary.special.bos]
        yield index.values(word, unigram[word_id] if unigram else 0.0)


def defined_features(vocabulary: Vocabulary, features: list[Feature], unigram: list[float]) -> SparseRows:
    """The same as a matrix, to the three digits that Kaldi's `word_feats.txt` has."""
    rows = word_features(vocabulary, features, unigram)
    return SparseRows.of([{column: float(f"{row[column]:.3g}") for column in sorted(row)} for row in rows])
