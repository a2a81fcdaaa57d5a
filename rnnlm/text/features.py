"""Letter features: their definitions (`features.txt`), and their values for each word (`word_feats.txt`)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.errors import RnnlmError, place, quoted, suggestion
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.symbols import BACKOFF_SYMBOL, Vocabulary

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


@dataclass(frozen=True)
class _Entries:
    """Of the matrix of words by features. Several for one cell add up."""

    words: Ints
    features: Ints
    values: Floats


def _numbers_by_argument(features: list[Feature], kind: str) -> dict[str, int]:
    return {feature.argument: number for number, feature in enumerate(features) if feature.kind == kind}


def _spelling_entries(words: list[str], features: list[Feature]) -> Iterator[_Entries]:
    """A group of letters counts as often as it occurs."""
    scales, each_word = np.array([feature.scale for feature in features]), np.arange(len(words))

    def matches(numbers: dict[str, int], spellings: Iterable[str], owners: Ints) -> _Entries:
        """`owners` has the word of each spelling."""
        found = np.fromiter(map(numbers.get, spellings, repeat(-1)), np.int64, len(owners))
        is_feature = found >= 0
        return _Entries(owners[is_feature], found[is_feature], scales[found[is_feature]])

    def by_length(kind: str) -> Iterator[tuple[int, dict[str, int]]]:
        numbers = _numbers_by_argument(features, kind)
        for length in sorted(set(map(len, numbers))):
            yield length, {letters: number for letters, number in numbers.items() if len(letters) == length}

    yield matches(_numbers_by_argument(features, "word"), words, each_word)
    for length, numbers in by_length("initial"):
        yield matches(numbers, (word[:length] for word in words), each_word)
    for length, numbers in by_length("final"):
        yield matches(numbers, (word[-length:] for word in words), each_word)
    for length, numbers in by_length("match"):
        groups = (word[start : start + length] for word in words for start in range(len(word) - length + 1))
        yield matches(numbers, groups, np.repeat(each_word, [max(0, len(word) - length + 1) for word in words]))


def _entries(words: list[str], features: list[Feature], probs: Sequence[float]) -> Iterator[_Entries]:
    """A special word has only the constant and its own special feature."""
    special = _numbers_by_argument(features, "special")
    for row, word in enumerate(words):
        if word in special:
            yield _Entries(np.array([row]), np.array([special[word]]), np.array([features[special[word]].scale]))
    rows = np.flatnonzero([word not in special for word in words])
    ordinary = [words[row] for row in rows.tolist()]
    for entries in _spelling_entries(ordinary, features):
        yield replace(entries, words=rows[entries.words])
    for number, feature in enumerate(features):
        if feature.kind == "constant":
            yield _Entries(np.arange(len(words)), np.full(len(words), number), np.full(len(words), feature.scale))
        elif feature.kind == "length":
            yield _Entries(rows, np.full(len(rows), number), feature.scale * np.array(list(map(len, ordinary))))
        elif feature.kind == "unigram":
            for row in rows.tolist():
                if probs[row] <= 0:
                    raise RnnlmError(f"{quoted(words[row])} has no unigram probability; make it a special feature.")
            log_probs = np.array([math.log(probs[row]) for row in rows.tolist()])
            yield _Entries(rows, np.full(len(rows), number), float(feature.argument) + feature.scale * log_probs)


def _feature_matrix(
    vocabulary: Vocabulary, features: list[Feature], unigram: list[float] | None, treated_as_bos: Sequence[str]
) -> SparseRows:
    """[V, F], in double precision. `<eps>` has no features."""
    if unigram is None and any(feature.kind == "unigram" for feature in features):
        raise RnnlmError("the unigram feature needs unigram probabilities; give them with --unigram-probs.")
    bos = vocabulary.words[vocabulary.special.bos]
    words = [bos if word in treated_as_bos else word for word in vocabulary.words[1:]]
    parts = list(_entries(words, features, unigram[1:] if unigram else ()))
    cells = np.concatenate([(part.words + 1) * len(features) + part.features for part in parts])
    distinct, cell_of_entry = np.unique(cells, return_inverse=True)
    values = np.bincount(cell_of_entry, np.concatenate([part.values for part in parts])).astype(np.float64)
    rows, columns = np.divmod(distinct, max(1, len(features)))
    return SparseRows(offsets_of(np.bincount(rows, minlength=len(vocabulary))), columns, values)


def word_features(
    vocabulary: Vocabulary,
    features: list[Feature],
    unigram: list[float] | None,
    treated_as_bos: Sequence[str] = (BACKOFF_SYMBOL,),
) -> Iterator[dict[int, float]]:
    """For each word in id order, its features' values by feature number."""
    return _feature_matrix(vocabulary, features, unigram, treated_as_bos).rows()


def defined_features(vocabulary: Vocabulary, features: list[Feature], unigram: list[float]) -> SparseRows:
    """The same as a matrix, to the three digits that Kaldi's `word_feats.txt` has."""
    matrix = _feature_matrix(vocabulary, features, unigram, (BACKOFF_SYMBOL,))
    distinct = np.unique(matrix.values)
    rounded = np.array([float(f"{value:.3g}") for value in distinct.tolist()], np.float32)
    return replace(matrix, values=rounded[np.searchsorted(distinct, matrix.values)])
