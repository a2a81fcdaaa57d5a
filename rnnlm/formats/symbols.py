"""Symbol tables (`words.txt`) and the special symbols of a language model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError, located, place, quoted
from rnnlm.formats.text_file import read_rows

EPS, BOS, EOS, BRK = "<eps>", "<s>", "</s>", "<brk>"
MAX_WORDS = 20_000_000
BACKOFF_SYMBOL = "#0"
USUAL_UNKNOWN_WORDS = ("<unk>", "<UNK>", "[unk]", "[UNK]", "<SPOKEN_NOISE>", "<oov>", "<OOV>")
_MAX_ID_DIGITS = 10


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


def _read_entries(path: Path) -> Iterator[tuple[int, str, int]]:
    """The number, the word and the id of each line."""
    for number, fields in read_rows(path, keep_inner_marks=True):
        if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > _MAX_ID_DIGITS:
            raise RnnlmError(f"{place(path, number)}: expected a word and its id; write the line like 'hello 17'.")
        word, index = fields[0], int(fields[1])
        if index > MAX_WORDS:
            raise RnnlmError(f"{place(path, number)}: ids over {MAX_WORDS:,} are not supported; use fewer words.")
        yield number, word, index


def read_symbol_ids(path: Path) -> dict[str, int]:
    """A table as OpenFst takes it, in which ids may be skipped or shared, and a word's first line counts."""
    ids: dict[str, int] = {}
    for _, word, index in _read_entries(path):
        ids.setdefault(word, index)
    return ids


def read_symbols(path: Path) -> list[str]:
    """The words in id order, whatever the order of the lines."""
    words: dict[int, str] = {}
    seen: set[str] = set()
    for number, word, index in _read_entries(path):
        if index in words or word in seen:
            repeated = f"id {index}" if index in words else f"the word {quoted(word)}"
            raise RnnlmError(f"{place(path, number)}: {repeated} is listed twice; give each word one id of its own.")
        words[index] = word
        seen.add(word)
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
