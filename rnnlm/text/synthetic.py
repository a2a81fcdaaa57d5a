"""Made-up text of any size, for checking an installation and for measuring."""

from pathlib import Path

import numpy as np

from rnnlm.formats.files.atomic import atomic_file, write_lines
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary

_WORDS_AT_ONCE = 1_000_000
_MEAN_SENTENCE = 20
_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]


def _spelling(rank: int) -> str:
    """In syllables, so that frequent words are short and letter features have something to find."""
    word = ""
    while True:
        rank, syllable = divmod(rank, len(_SYLLABLES))
        word += _SYLLABLES[syllable]
        if not rank:
            return word


def write_symbols(path: Path, vocab_size: int) -> None:
    """A `words.txt` with all the words that the text could have."""
    write_lines(path, Vocabulary([EPS, BOS, EOS, BRK, "<unk>", *map(_spelling, range(vocab_size))]).lines())


def write_zipfian_text(path: Path, num_words: int, vocab_size: int, seed: int = 0) -> None:
    """Words follow Zipf's law, and every other one is settled by the word before it, so there is something to learn."""
    rng = np.random.default_rng(seed)
    cumulative = np.cumsum(1 / np.arange(2, vocab_size + 2))
    spellings = [_spelling(rank).encode() for rank in range(vocab_size)]
    with_blank = np.array([word + b" " for word in spellings], object)
    with_newline = np.array([word + b"\n" for word in spellings], object)
    with atomic_file(path) as file:
        for start in range(0, num_words, _WORDS_AT_ONCE):
            count = min(_WORDS_AT_ONCE, num_words - start)
            words = np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
            partners = words[: count - 1 : 2] ^ 1  # Ranks 0 and 1 are partners, then 2 and 3, and so on.
            words[1::2] = np.minimum(partners, vocab_size - 1)
            is_last = rng.random(count) < 1 / _MEAN_SENTENCE
            is_last[-1] = True
            file.write(b"".join(np.where(is_last, with_newline[words], with_blank[words])))
