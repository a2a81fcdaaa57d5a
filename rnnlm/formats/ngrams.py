"""Backoff n-gram models: ARPA text, and Kaldi's `G.carpa`. Words are ids, and values natural logarithms."""

import bisect
import math
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.openfst import mapped
from rnnlm.formats.stream import Reader
from rnnlm.formats.symbols import BOS, EOS, usual_unknown_word
from rnnlm.formats.text_file import read_rows

END = -1  # in place of a word: the end of the sentence
_LN_10 = math.log(10)


class Ngrams(Protocol):
    order: int
    bos: int
    eos: int
    unknown: int  # -1 for none

    def find(self, ngram: tuple[int, ...]) -> tuple[float, float] | None:
        """Its log-probability and backoff weight."""


class Arpa:
    """Held in memory. N-grams with words outside `ids` are dropped, since nothing can ask for them."""

    def __init__(self, path: Path, ids: Mapping[str, int]) -> None:
        ids = {BOS: -2, EOS: -3, "<unk>": -4} | dict(ids)
        self._entries: dict[tuple[int | None, ...], tuple[float, float]] = {}
        self.order, self.bos, self.eos = 0, ids[BOS], ids[EOS]
        for number, fields in read_rows(path):
            if fields[0] == "\\end\\":
                break
            if fields[0][0] == "\\" and (section := re.fullmatch(r"\\(\d{1,2})-grams:", fields[0])):
                self.order = int(section[1])
            elif self.order:
                try:
                    probability, *words = fields
                    (backoff,) = words[self.order :] or ["0"]
                    values = float(probability) * _LN_10, float(backoff) * _LN_10
                    if len(words) < self.order:
                        raise ValueError
                except ValueError:
                    raise RnnlmError(
                        f"{place(path, number)}: expected a log-probability, {self.order} words and perhaps a "
                        "backoff weight; restore the file."
                    ) from None
                if None not in (ngram := tuple(map(ids.get, words[: self.order]))):
                    self._entries[ngram] = values
        else:
            raise RnnlmError(f"{path}: there is no \\end\\ line, so this is not a whole ARPA file; get a whole copy.")
        unknown = usual_unknown_word(word for word, index in ids.items() if (index,) in self._entries)
        self.unknown = ids[unknown] if unknown else -1

    def find(self, ngram: tuple[int, ...]) -> tuple[float, float] | None:
        return self._entries.get(ngram)


class ConstArpa:
    """Read where it lies on disk. An n-gram's record is its two values, then its extensions sorted by word."""

    def __init__(self, path: Path) -> None:
        self._reader = reader = Reader(mapped(path), path)
        for token in ("<ConstArpaLm>", "<LmInfo>"):
            reader.expect(token)
        self.bos, self.eos, self.unknown, self.order = (reader.integer() for _ in range(4))
        reader.expect("</LmInfo>")
        arrays = []
        for name, code in (("LmStates", "i"), ("LmUnigram", "q"), ("LmOverflow", "q")):
            reader.expect(f"<{name}>")
            arrays.append(reader.bare("u1", reader.integer() * struct.calcsize(code)).data.cast(code))  # type: ignore[call-overload]
            reader.expect(f"</{name}>")
        self._cells, self._unigrams, self._overflow = arrays
        self._reals = self._cells.cast("B").cast("f")

    def find(self, ngram: tuple[int, ...]) -> tuple[float, float] | None:
        cells = self._cells
        if not 0 <= ngram[0] < len(self._unigrams) or (record := self._unigrams[ngram[0]] - 1) < 0:
            return None
        try:
            for length, word in enumerate(ngram[1:], 2):
                words = cells[record + 3 : record + 3 + 2 * cells[record + 2] : 2]
                index = bisect.bisect_left(words, word)
                if index == len(words) or words[index] != word:
                    return None
                cell = record + 4 + 2 * index
                if cells[cell] % 2 == 0:  # the probability itself, of an n-gram that has no record
                    return (self._reals[cell], 0.0) if length == len(ngram) else None
                jump = int(cells[cell] / 2)
                record = record + jump if jump > 0 else self._overflow[-jump] - 1
            return self._reals[record], self._reals[record + 1]
        except IndexError:
            self._reader.fail("a record points outside the file")


class NgramSteps:
    """Costs by backing off. A state is the longest history that the LM knows."""

    def __init__(self, ngrams: Ngrams) -> None:
        self._ngrams = ngrams
        self.start = self._known_suffix((ngrams.bos,))

    def _known_suffix(self, history: tuple[int, ...]) -> tuple[int, ...]:
        history = history[max(0, len(history) + 1 - self._ngrams.order) :]
        while history and not self._ngrams.find(history):
            history = history[1:]
        return history

    def step(self, history: tuple[int, ...], word: int) -> tuple[float, tuple[int, ...]]:
        ngrams, cost = self._ngrams, 0.0
        word = ngrams.eos if word == END else word if ngrams.find((word,)) else ngrams.unknown
        for start in range(len(history) + 1):
            if found := ngrams.find((*history[start:], word)):
                return cost - found[0], self._known_suffix((*history[start:], word))
            if start < len(history) and (context := ngrams.find(history[start:])):
                cost -= context[1]
        return math.inf, ()
