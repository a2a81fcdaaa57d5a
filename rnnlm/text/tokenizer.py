"""From sentences to a model's ids and back. Cleaning, letter case, direction and the unknown word are applied here."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.text import split_words
from rnnlm.formats.symbols import EOS, Vocabulary, is_ordinary
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.form import TextForm, form_of
from rnnlm.text.sentences import MAX_WORD_CHARACTERS, check_word_lengths, in_asked_case, sentences_of_line
from rnnlm.text.spelling import SpellingModel, count_letters
from rnnlm.text.token_table import TokenTable
from rnnlm.text.units import Units

Item = TypeVar("Item")


@dataclass(frozen=True)
class Encoded:
    """One sentence, without its `</s>`."""

    words: list[str]  # in the order in which they were written
    ids: list[int]  # in the order in which the model reads them
    spans: list[int]  # for each word, how many ids it has
    unknown_positions: list[int]  # in `words`, of those that the unknown word stands for, wholly or in part


@dataclass(frozen=True)
class Tokenizer:
    vocabulary: Vocabulary  # of words, or of units
    unknown: str | None
    reverse: bool = False  # for a backward model
    style: TextOptions = PLAIN_TEXT
    units: Units | None = None  # None if each word is one id
    rare_words: Sequence[str] = ()  # of the training text, if they were recorded
    frequent_words: Sequence[str] = ()  # likewise, and only beside `units`
    running_text: bool = False  # whether the model was trained with its state kept from sentence to sentence
    matches_case: bool = True  # Kaldi's scripts take a word in another case for an unknown one.
    letter_counts: Mapping[str, int] = field(default_factory=dict)  # in place of the rare words

    def __post_init__(self) -> None:
        if self.unknown is not None and self.unknown not in self.vocabulary.ids:
            raise RnnlmError(f"the unknown word {quoted(self.unknown)} is not in the vocabulary; name one that is.")

    @property
    def unknown_id(self) -> int | None:
        return None if self.unknown is None else self.vocabulary.ids[self.unknown]

    @property
    def has_word_units(self) -> bool:
        return self.units is None

    @property
    def table(self) -> TokenTable | None:
        """The recogniser's table, if one fixed the units."""
        return self.units.table if self.units else None

    @cached_property
    def known_words(self) -> list[str]:
        """The ordinary words of the vocabulary, or, beside units, the training text's most frequent."""
        words = self.frequent_words if self.units else self.vocabulary.words
        return [word for word in words if is_ordinary(word) and word != self.unknown]

    def with_text_options(self, given: TextOptions) -> "Tokenizer":
        """Those that the user set override the model's own."""
        changes = {name: value for name, value in vars(given).items() if value != getattr(PLAIN_TEXT, name)}
        return replace(self, style=replace(self.style, **changes))

    def sentences(self, line: str, where: str) -> list[list[str]]:
        """The words of a line, as the text options say. A blank line has no sentence, and only prose has several."""
        return sentences_of_line(line, self.style, where)

    @cached_property
    def _form(self) -> TextForm:
        return form_of(self.frequent_words if self.units else self.vocabulary.words, self.style)

    def normalize(self, text: str) -> list[str]:
        """A hypothesis or a reference, as one sentence in the form of the text that the model was trained on."""
        if len(text) > MAX_WORD_CHARACTERS:
            check_word_lengths(split_words(text), quoted(text))
        if text.isascii():
            return self._form.normalize(text)
        as_known = " ".join(map(self._in_own_unicode_form, split_words(unicodedata.normalize("NFC", text))))
        return list(map(self._in_own_unicode_form, self._form.normalize(as_known)))

    @cached_property
    def _words_by_composed_form(self) -> dict[str, str]:
        return {unicodedata.normalize("NFC", word): word for word in self.vocabulary.words if not word.isascii()}

    def _in_own_unicode_form(self, word: str) -> str:
        """An é may be one character or two. Smaller units see to that themselves."""
        if word.isascii() or self.units or word in self.vocabulary.ids:
            return word
        return self._words_by_composed_form.get(unicodedata.normalize("NFC", word), word)

    def word(self, word: str) -> str:
        """One word in the letter case and the Unicode form of the model's, whether or not an option asked for that."""
        if word == EOS or (self.has_word_units and word in self.vocabulary.ids):
            return word
        cased = self._form.match_case(word) if self.matches_case else in_asked_case(word, self.style)
        return self._in_own_unicode_form(cased)

    def knows(self, word: str) -> bool:
        """Whether a word in the model's form has ids of its own."""
        if word == EOS:
            return True
        if self.units is None:
            return word in self.vocabulary.ids or self._in_own_unicode_form(word) in self.vocabulary.ids
        return set(self.units.split(word)) - self.units.names <= {self.unknown}

    @cached_property
    def _spelling(self) -> SpellingModel:
        return SpellingModel(self.letter_counts or count_letters(self.rare_words or self.known_words))

    def without_rare_words(self) -> "Tokenizer":
        """With the same scores. Those words may be names or numbers that the text has only once."""
        return replace(self, rare_words=(), letter_counts=self.letter_counts or count_letters(self.rare_words))

    def spelling_score(self, word: str) -> float:
        """The natural log of the probability that an unknown word is spelt so."""
        return self._spelling.log_prob(self._unspelt_part(word))

    def _unspelt_part(self, word: str) -> str:
        """Where a table lacks some of a word's characters, the model itself scores the others."""
        if self.units is None or self.knows(word):
            return word
        return "".join(unit for unit in self.units.split(word) if unit not in self.units.names)

    def in_reading_order(self, items: Sequence[Item]) -> list[Item]:
        """From the order of writing to the order in which the model reads, or back again."""
        return list(reversed(items)) if self.reverse else list(items)

    def word_ids(self, word: str, where: str) -> list[int]:
        """The ids of one word in the model's form, in reading order."""
        ids = self.vocabulary.ids
        if self.units is None and word in ids:
            return [ids[word]]
        if word == EOS:  # Text always spells the end of a turn so, even where the vocabulary has `</S>`.
            return [self.vocabulary.special.eos]
        if self.units is None:
            word = self._in_own_unicode_form(word)
            return [ids[word] if word in ids else self._stand_in(word, where)]
        units, names = self.in_reading_order(self.units.split(word)), self.units.names
        return [ids[unit] if unit in names else self._stand_in(word, where) for unit in units]

    def _stand_in(self, word: str, where: str) -> int:
        if self.unknown_id is not None:
            return self.unknown_id
        if self.units:
            raise RnnlmError(
                f"{where}: {quoted(word)} cannot be spelt in the table's units, and the table has no <unk>; "
                "take the word out of the text."
            )
        raise RnnlmError(
            f"{where}: {quoted(word)} is not in the vocabulary, which has no word for unknown words; "
            "name one in oov.txt."
        )

    def encode(self, words: list[str], where: str) -> Encoded:
        known = self.vocabulary.ids
        if self.units is None and all(map(known.__contains__, words)):  # the usual case, which is far quicker so
            return Encoded(words, self.in_reading_order([known[word] for word in words]), [1] * len(words), [])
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
        names = self.in_reading_order([EOS if index == eos else self.vocabulary.words[index] for index in ids])
        return self.units.join(names) if self.units else names

    @cached_property
    def starts_word(self) -> NDArray[np.bool_]:
        """[V] whether an id is the first of its word as that is written. `</s>` is a word."""
        if self.units is None:
            return np.ones(len(self.vocabulary), bool)
        return np.array([self.units.starts_word(unit) for unit in self.vocabulary.words])

    def count_words(self, ids: Ints | list[int]) -> int:
        """Each `</s>` among the ids counts as one."""
        return int(np.count_nonzero(self.starts_word[ids]))

    def scores_by_word(self, sentence: Encoded, scores: Floats) -> Floats:
        """[ids + 1] scores in reading order -> [words + 1] in the order of writing. `</s>` is last in both."""
        if self.units is None and not self.reverse:
            return scores
        starts = offsets_of(self.in_reading_order(sentence.spans))
        sums = np.add.reduceat(scores, starts)
        return np.array([*self.in_reading_order(sums[:-1].tolist()), sums[-1]], scores.dtype)

    def unspeakable_ids(self) -> list[int]:
        """Those that are no use as a suggestion: the unknown word, and every symbol but `</s>`."""
        vocabulary = self.vocabulary
        ids = {index for index, word in enumerate(vocabulary.words) if not is_ordinary(word) or word == self.unknown}
        return sorted(ids.union(vocabulary.never_predicted) - {vocabulary.special.eos})
