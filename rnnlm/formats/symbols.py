"""Symbol tables (`words.txt`) and the special symbols of a language model."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError, located, place, quoted
from rnnlm.formats.files.text import Block, read_blocks, split_words

EPS, BOS, EOS, BRK = "<eps>", "<s>", "</s>", "<brk>"
END = -1  # in place of a word's id: the end of the sentence
MAX_WORDS = 20_000_000
BACKOFF_SYMBOL = "#0"
USUAL_UNKNOWN_WORDS = ("<unk>", "<UNK>", "[unk]", "[UNK]", "<SPOKEN_NOISE>", "<oov>", "<OOV>")
# Lines that are blank, or have a word and its id. "*+" never backtracks, so the match ends at the first other line.
_ENTRIES = re.compile(r"(?:[ \t\f\v]*+(?:\S++[ \t\f\v]++[0-9]{1,10}[ \t\f\v]*+)?\n)*+", re.ASCII)


def is_ordinary(word: str) -> bool:
    """Whether a recogniser can output it. `#0` and the like only disambiguate its graph."""
    is_disambiguation_symbol = word.startswith("#") and word[1:].isdecimal()
    return not is_disambiguation_symbol and word not in (EPS, BOS, EOS, BRK)


def usual_unknown_word(words: Iterable[str]) -> str | None:
    present = set(words).intersection(USUAL_UNKNOWN_WORDS)
    return min(present, key=USUAL_UNKNOWN_WORDS.index, default=None)


@dataclass(frozen=True)
class SpecialIds:
    bos: int
    eos: int
    brk: int

    def options_line(self) -> str:
        """All three, even at Kaldi's default ids, since its scorers have no defaults."""
        return f"--bos-symbol={self.bos} --eos-symbol={self.eos} --brk-symbol={self.brk} "


class Vocabulary:
    """Words in id order."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.ids = {word: index for index, word in enumerate(words)}
        self.special = SpecialIds(bos=self._special_id(BOS), eos=self._special_id(EOS), brk=self._special_id(BRK))

    def _special_id(self, symbol: str) -> int:
        for spelling in (symbol, symbol.upper()):
            if spelling in self.ids:
                return self.ids[spelling]
        raise RnnlmError(f"the vocabulary lacks {symbol}; add the line '{symbol} {len(self)}'.")

    def __len__(self) -> int:
        return len(self.words)

    @property
    def never_predicted(self) -> list[int]:
        return [0, self.special.bos, self.special.brk]

    def lines(self) -> Iterator[str]:
        return (f"{word} {index}" for index, word in enumerate(self.words))


@dataclass(frozen=True)
class _Table:
    """The entries of a symbol table, in the file's order."""

    words: list[str]
    ids: list[int]
    blocks: list[Block]

    def place_of(self, entry: int) -> str:
        lines = (line for block in self.blocks for line in block.numbered_lines())
        numbers = [number for number, text in lines if split_words(text)]
        return place(self.blocks[0].source, numbers[entry])


def _read_table(path: Path) -> _Table:
    blocks, fields = [], []
    for block in read_blocks(path, keep_inner_marks=True):
        good_lines = _ENTRIES.match(block.text)
        assert good_lines is not None
        if good_lines.end() < len(block.text):
            where = block.place_of(good_lines.end())
            raise RnnlmError(f"{where}: expected a word and its id; write the line like 'hello 17'.")
        blocks.append(block)
        fields += block.splitter()(block.text)
    table = _Table(fields[0::2], list(map(int, fields[1::2])), blocks)
    if max(table.ids, default=0) > MAX_WORDS:
        where = table.place_of(table.ids.index(max(table.ids)))
        raise RnnlmError(f"{where}: ids over {MAX_WORDS:,} are not supported; use fewer words.")
    return table


def _first_repeat(items: Sequence[Hashable]) -> int | None:
    seen: set[Hashable] = set()
    for position, item in enumerate(items):
        if item in seen:
            return position
        seen.add(item)
    return None


def _refuse_repeats(table: _Table) -> None:
    remedy = "is listed twice; give each word one id of its own."
    if (entry := _first_repeat(table.ids)) is not None:
        raise RnnlmError(f"{table.place_of(entry)}: id {table.ids[entry]} {remedy}")
    if (entry := _first_repeat(table.words)) is not None:
        raise RnnlmError(f"{table.place_of(entry)}: the word {quoted(table.words[entry])} {remedy}")


def read_symbol_ids(path: Path) -> dict[str, int]:
    """A table as OpenFst takes it, in which ids may be skipped or shared, and a word's first line counts."""
    table = _read_table(path)
    ids: dict[str, int] = {}
    for word, index in zip(table.words, table.ids):
        ids.setdefault(word, index)
    return ids


def read_symbols(path: Path) -> list[str]:
    """The words in id order, whatever the order of the lines."""
    table = _read_table(path)
    words = dict(zip(table.ids, table.words))
    if len(set(words.values())) < len(table.words):
        _refuse_repeats(table)
    if words.get(0) != EPS:
        raise RnnlmError(f"{path}: id 0 is not {EPS}; start the file with the line '{EPS} 0'.")
    try:
        return [words[index] for index in range(len(words))]
    except KeyError as gap:
        raise RnnlmError(f"{path}: no word has id {gap}; number the words from 0 without gaps.") from None


def read_vocabulary(path: Path) -> Vocabulary:
    words = read_symbols(path)
    with located(path):
        return Vocabulary(words)
