"""Kaldi's `G.carpa`, a back-off n-gram model over word ids. Values are natural logarithms.

It is read where it lies on disk, since it may be larger than memory. An n-gram's record is four-byte cells: its
log-probability, its back-off weight, how many words extend it, and then a pair of cells for each of them, by word.
"""

import bisect
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.formats.arpa import MAX_ORDER
from rnnlm.formats.fst.openfst import mapped
from rnnlm.formats.kaldi.stream import Reader

_BACKOFF_CELL, _COUNT_CELL, _FIRST_PAIR_CELL = 1, 2, 3


@dataclass(frozen=True)
class NgramEntry:
    log_prob: float
    backoff: float


class ConstArpa:
    def __init__(self, path: Path) -> None:
        self._reader = reader = Reader(mapped(path), path)
        reader.expect("<ConstArpaLm>")
        reader.expect("<LmInfo>")
        self.bos, self.eos = reader.integer(), reader.integer()
        self.unknown = reader.integer()  # -1 if there is none
        self.order = reader.integer()
        if not 1 <= self.order <= MAX_ORDER:
            reader.fail(f"its order is {self.order}")
        reader.expect("</LmInfo>")
        cells = self._read_array("LmStates", np.int32)
        self._cells, self._cells_as_reals = cells.cast("i"), cells.cast("f")
        # These two hold the positions of records, plus one. So 0 means none.
        self._unigrams = self._read_array("LmUnigram", np.int64).cast("q")
        self._far_records = self._read_array("LmOverflow", np.int64).cast("q")

    def _read_array(self, name: str, dtype: type[np.integer]) -> memoryview:
        """Its bytes. One element of a memoryview is read many times faster than one of an array."""
        self._reader.expect(f"<{name}>")
        data = self._reader.bare("u1", self._reader.integer() * np.dtype(dtype).itemsize).data
        self._reader.expect(f"</{name}>")
        return data

    def find(self, ngram: tuple[int, ...]) -> NgramEntry | None:
        try:
            return self._find(ngram)
        except IndexError:
            self._reader.fail("a record points outside the file")

    def _find(self, ngram: tuple[int, ...]) -> NgramEntry | None:
        if not 0 <= ngram[0] < len(self._unigrams) or self._unigrams[ngram[0]] == 0:
            return None
        record = self._unigrams[ngram[0]] - 1
        for length, word in enumerate(ngram[1:], 2):
            cell = self._cell_of_extension(record, word)
            if cell is None:
                return None
            # An even cell is the log-probability of an n-gram that needs no record. An odd one leads to a record.
            if self._cells[cell] % 2 == 0:
                return NgramEntry(self._cells_as_reals[cell], 0.0) if length == len(ngram) else None
            jump = int(self._cells[cell] / 2)  # rounded towards zero, as in C++
            record = record + jump if jump > 0 else self._far_records[-jump] - 1
        return NgramEntry(self._cells_as_reals[record], self._cells_as_reals[record + _BACKOFF_CELL])

    def _cell_of_extension(self, record: int, word: int) -> int | None:
        """The second cell of the word's pair."""
        first = record + _FIRST_PAIR_CELL
        words = self._cells[first : first + 2 * self._cells[record + _COUNT_CELL] : 2]
        index = bisect.bisect_left(words, word)
        if index == len(words) or words[index] != word:
            return None
        return first + 2 * index + 1
