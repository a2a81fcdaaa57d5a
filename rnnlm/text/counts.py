"""Word counts, and the weights that say how much each corpus matters."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import Block, read_rows
from rnnlm.formats.symbols import EOS
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences

MAX_REPEATS = 100_000
_UNICODE_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")


@dataclass(frozen=True)
class DataWeight:
    repeats: int = 1
    weight: float = 1.0


def _count_block(style: TextOptions, block: Block) -> Counter[str]:
    words: list[str] = []
    for _, sentence in sentences(block, style):
        words += sentence
        words.append(EOS)
    return Counter(words)


def count_words(path: Path, style: TextOptions = PLAIN_TEXT) -> Counter[str]:
    """`</s>` is counted once for each sentence."""
    counts: Counter[str] = Counter()
    for block_counts in map_blocks(partial(_count_block, style), path, style):
        counts.update(block_counts)
    if not counts:
        raise RnnlmError(f"{path}: there is no text in it; add one sentence a line, or remove the file.")
    return counts


def by_falling_count(counts: Counter[str]) -> list[str]:
    """Without `</s>`, and with ties in the order of their spelling."""
    return sorted((word for word in counts if word != EOS), key=lambda word: (-counts[word], word))


def in_one_unicode_form(counts: Counter[str]) -> Counter[str]:
    """Where a text has both of Unicode's forms, its words take the one that most of them are in."""
    unusual = {
        form: [word for word in counts if not word.isascii() and not unicodedata.is_normalized(form, word)]
        for form in _UNICODE_FORMS
    }
    form = min(unusual, key=lambda form: sum(map(counts.__getitem__, unusual[form])))
    if not any(unicodedata.normalize(form, word) in counts for word in unusual[form]):
        return counts
    merged = counts.copy()
    for word in unusual[form]:
        merged[unicodedata.normalize(form, word)] += merged.pop(word)
    return merged


def write_counts(path: Path, counts: Counter[str]) -> None:
    write_lines(path, sorted(f"{word} {count}" for word, count in counts.items()))


def read_counts(*paths: Path) -> Counter[str]:
    """Added up over the files."""
    counts: Counter[str] = Counter()
    for path in paths:
        for number, fields in read_rows(path):
            if len(fields) != 2 or not fields[1].isdecimal():
                raise RnnlmError(
                    f"{place(path, number)}: expected a word and its count; delete the file and count again."
                )
            counts[fields[0]] += int(fields[1])
    return counts


def _parsed_weight(fields: list[str]) -> DataWeight | None:
    """From a line's last two fields, which follow the corpus's name."""
    if len(fields) < 3:
        return None
    try:
        repeats, weight = int(fields[-2]), float(fields[-1])
    except ValueError:
        return None
    return DataWeight(repeats, weight) if 0 <= repeats <= MAX_REPEATS and 0 < weight < math.inf else None


def read_data_weights(path: Path, corpora: Iterable[str] | None = None) -> dict[str, DataWeight]:
    """The weights of `corpora`, or else of all that the file lists."""
    weights: dict[str, DataWeight] = {}
    for number, fields in read_rows(path):
        name, weight = " ".join(fields[:-2]), _parsed_weight(fields)
        if weight is None:
            raise RnnlmError(
                f"{place(path, number)}: expected a corpus, a whole number of repeats and a positive weight; "
                "write the line like 'news 1 0.5'."
            )
        if name in weights:
            raise RnnlmError(f"{place(path, number)}: {quoted(name)} is listed twice; keep one line for it.")
        weights[name] = weight
    if corpora is None:
        return weights
    chosen = {}
    for name in corpora:
        if name not in weights:
            raise RnnlmError(f"{path}: the corpus {name!r} has no line; add '{name} 1 1.0'.")
        chosen[name] = weights[name]
    if not any(weight.repeats for weight in chosen.values()):
        raise RnnlmError(f"{path}: every corpus has 0 repeats; give at least one of them 1.")
    return chosen


def data_weight_lines(weights: dict[str, DataWeight]) -> list[str]:
    return [f"{name} {weight.repeats} {weight.weight}" for name, weight in weights.items()]


def training_words(counts: dict[str, Counter[str]], weights: dict[str, DataWeight]) -> int:
    """The size of one epoch, `</s>` included."""
    return sum(weight.repeats * counts[name].total() for name, weight in weights.items())
