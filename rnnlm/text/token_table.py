"""A recogniser's table of units (`tokens.txt`), whose ids an exported model must use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, usual_unknown_word

WORD_START = "▁"  # sentencepiece's mark, which begins the first unit of a word
_BLANKS = (EPS, BRK, "<blk>", "<blank>", "<pad>", "[PAD]")
_SENTENCE_STARTS = (BOS, "<S>", "<sos>", "<bos>")
_SENTENCE_ENDS = (EOS, "</S>", "<eos>", "<sos/eos>")
_SPACES = (" ", "<space>", "|")  # what tables of characters have in place of the mark


@dataclass(frozen=True)
class TokenTable:
    tokens: list[str]  # in id order

    @cached_property
    def size(self) -> int:
        """Without the `#0`, `#1`, ... at its end, which only disambiguate a graph."""
        size = len(self.tokens)
        while size and self.tokens[size - 1].startswith("#") and self.tokens[size - 1][1:].isdecimal():
            size -= 1
        return size

    @property
    def start_id(self) -> int | None:
        """The id that stands for the start of a sentence, if one does."""
        return next((self.tokens.index(name) for name in ("<sos/eos>", *_SENTENCE_STARTS) if name in self.tokens), None)

    @property
    def unknown(self) -> str | None:
        return usual_unknown_word(self.tokens)

    def lines(self) -> Iterator[str]:
        return (f"{token} {index}" for index, token in enumerate(self.tokens))

    def _our_names(self) -> list[str]:
        """For each id, its name in a model's vocabulary."""
        names = dict.fromkeys(_BLANKS, EPS) | dict.fromkeys(_SENTENCE_STARTS, BOS) | dict.fromkeys(_SENTENCE_ENDS, EOS)
        spaces = [space for space in _SPACES if space in self.tokens]
        if spaces and not any(token.startswith(WORD_START) for token in self.tokens):
            names[spaces[0]] = WORD_START
        names.setdefault(" ", EPS)
        return [names.get(token, token) for token in self.tokens[: self.size]]

    def units(self) -> list[str]:
        """Those that text can hold, in the table's order."""
        return [name for name in self._our_names() if name not in (EPS, BOS, EOS)]

    def model_ids(self, vocabulary: Vocabulary) -> Ints:
        """[size] the model's id for each id of the table. The blank's is 0, and `<sos/eos>` has that of `</s>`."""
        return np.array([vocabulary.ids[name] for name in self._our_names()], np.int64)


def read_token_table(path: Path) -> TokenTable:
    tokens: dict[int, str] = {}
    seen: set[str] = set()
    for number, fields in read_rows(path):
        if len(fields) > 2 or not fields[-1].isdecimal() or len(fields[-1]) > 10:
            raise RnnlmError(f"{place(path, number)}: expected a token and its id; write the line like '▁THE 17'.")
        token = fields[0] if len(fields) == 2 else " "
        index = int(fields[-1])
        if index in tokens or token in seen:
            repeated = f"id {index}" if index in tokens else f"the token {quoted(token)}"
            raise RnnlmError(f"{place(path, number)}: {repeated} is listed twice; give each token one id of its own.")
        tokens[index] = token
        seen.add(token)
    gaps = [index for index in range(len(tokens)) if index not in tokens]
    if gaps:
        raise RnnlmError(f"{path}: no token has id {gaps[0]}; number the tokens from 0 without gaps.")
    table = TokenTable([tokens[index] for index in range(len(tokens))])
    if not set(table.units()) - {table.unknown}:
        raise RnnlmError(f"{path}: it lists no units of text; give the recogniser's tokens.txt.")
    return table
