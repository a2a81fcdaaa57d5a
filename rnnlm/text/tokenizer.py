"""From sentences to a model's ids and back. Cleaning, letter case, direction and the unknown word are applied here."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

import numpy as np

from rnnlm.arrays import Floats, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import EOS, Vocabulary, is_ordinary
from rnnlm.options.declaration import Settings, as_settings, parse_settings
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.sentences import sentences_of_line

Item = TypeVar("Item")


@dataclass(frozen=True)
class Encoded:
    """One sentence, without its `</s>`."""

    words: list[str]  # in the order in which they were written
    ids: list[int]  # in the order in which the model reads them
    spans: list[int]  # for each word, how many ids it has
    unknown_positions: list[int]  # in `words`, of those that the unknown word stands for


@dataclass(frozen=True)
class Tokenizer:
    vocabulary: Vocabulary
    unknown: str | None
    reverse: bool = False  # for a backward model
    style: TextOptions = PLAIN_TEXT

    def __post_init__(self) -> None:
        if self.unknown is not None and self.unknown not in self.vocabulary.ids:
            raise RnnlmError(f"the unknown word {quoted(self.unknown)} is not in the vocabulary; name one that is.")

    @property
    def unknown_id(self) -> int | None:
        return None if self.unknown is None else self.vocabulary.ids[self.unknown]

    def with_text_options(self, given: Settings) -> "Tokenizer":
        """Options of `TextOptions` that the user gave override the model's own."""
        return replace(self, style=parse_settings(TextOptions, as_settings(asdict(self.style)) | given))

    def sentences(self, line: str, where: str) -> list[list[str]]:
        """The words of a line in the model's form of text. A blank line has no sentence, and only prose has several."""
        return sentences_of_line(line, self.style, where)

    def normalize_word(self, word: str) -> str:
        """The model's form of a word that does not come from a line of text, such as one of a lattice."""
        if self.style.lowercase and word not in self.vocabulary.ids:
            return word.lower()
        return word

    def knows(self, word: str) -> bool:
        """Whether a word in the model's form has ids of its own."""
        return word in self.vocabulary.ids or word == EOS

    def in_reading_order(self, items: Sequence[Item]) -> list[Item]:
        """From the order of writing to the order in which the model reads, or back again."""
        return list(reversed(items)) if self.reverse else list(items)

    def word_ids(self, word: str, where: str) -> list[int]:
        """The ids of one word in the model's form, in reading order."""
        if word in self.vocabulary.ids:
            return [self.vocabulary.ids[word]]
        if word == EOS:  # Text always spells the end of a turn so, even where the vocabulary has `</S>`.
            return [self.vocabulary.special.eos]
        if self.unknown_id is None:
            raise RnnlmError(
                f"{where}: {quoted(word)} is not in the vocabulary, which has no word for unknown words; "
                "name one in oov.txt."
            )
        return [self.unknown_id]

    def encode(self, words: list[str], where: str) -> Encoded:
        ids_of_words = [self.word_ids(word, where) for word in words]
        return Encoded(
            words,
            ids=[index for ids in self.in_reading_order(ids_of_words) for index in ids],
            spans=[len(ids) for ids in ids_of_words],
            unknown_positions=[position for position, word in enumerate(words) if not self.knows(word)],
        )

    def decode(self, ids: Iterable[int]) -> list[str]:
        """From ids in reading order to words in the order of writing."""
        eos = self.vocabulary.special.eos
        return self.in_reading_order([EOS if index == eos else self.vocabulary.words[index] for index in ids])

    def scores_by_word(self, sentence: Encoded, scores: Floats) -> Floats:
        """[ids + 1] scores in reading order -> [words + 1] in the order of writing. `</s>` is last in both."""
        starts = offsets_of(self.in_reading_order(sentence.spans))
        sums = np.add.reduceat(scores, starts)
        return np.array([*self.in_reading_order(sums[:-1].tolist()), sums[-1]], scores.dtype)

    def unspeakable_ids(self) -> list[int]:
        """Those that are no use as a suggestion: the unknown word, and every symbol but `</s>`."""
        vocabulary = self.vocabulary
        ids = {index for index, word in enumerate(vocabulary.words) if not is_ordinary(word) or word == self.unknown}
        return sorted(ids.union(vocabulary.never_predicted) - {vocabulary.special.eos})
