"""One of KenLM's binary files, as a word model. It is mapped into memory, so it opens at once."""

import math
import mmap
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, needs_extra
from rnnlm.formats.symbols import END, EOS
from rnnlm.scoring.ngram import BackoffModel
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import Request, Sentences, WordScores, in_one_array
from rnnlm.text.tokenizer import Tokenizer

_LN_10 = math.log(10)
_FIRST_WORD = b"<unk>\0"
_CONTEXTS_FOR_THE_UNIGRAM = 48
_BYTES_OF_A_FINGERPRINT = 1 << 20


def read_kenlm_words(path: Path) -> list[str]:
    """The file ends with them, each ended by a NUL. KenLM's Python package cannot list them."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.rfind(_FIRST_WORD)
        if start < 0 or content[-1] != 0:
            raise RnnlmError(f"{path}: its list of words is missing or cut short; make it again with build_binary.")
        return content[start:-1].decode(errors="replace").split("\0")


class KenlmBinary(BackoffModel):
    def __init__(self, path: Path, words: list[str], tokenizer: Tokenizer) -> None:
        super().__init__(words, tokenizer)
        with needs_extra("kenlm"):
            import kenlm

        config = kenlm.Config()
        config.load_method, config.show_progress = kenlm.LoadMethod.LAZY, False
        try:
            self._model, self._new_state = kenlm.Model(str(path), config), kenlm.State
        except OSError:
            raise RnnlmError(
                f"{path}: KenLM cannot load it, so it is damaged or of an order above 6; give its ARPA file."
            ) from None
        self._path = path

    def __reduce__(self) -> Any:
        return KenlmBinary, (self._path, list(self._own_words), self.tokenizer)

    @cached_property
    def fingerprint(self) -> str:
        with self._path.open("rb") as file:
            return f"{zlib.crc32(file.read(_BYTES_OF_A_FINGERPRINT)):08x}"

    def start(self) -> Any:
        state = self._new_state()
        self._model.BeginSentenceWrite(state)
        return state

    def step(self, state: Any, word: str, normalize: bool) -> tuple[float, Any]:
        following = self._new_state()
        return _LN_10 * self._model.BaseScore(state, self.spelling(word), following), following

    @cached_property
    def _typical_states(self) -> list[Any]:
        """After words that stand for equal shares of the 1-grams' probability."""
        empty, words = self._new_state(), self.words
        self._model.NullContextWrite(empty)
        probs = np.exp([self.step(empty, word, True)[0] for word in words])
        order = np.argsort(-probs, kind="stable")
        shares = (np.arange(_CONTEXTS_FOR_THE_UNIGRAM) + 0.5) / _CONTEXTS_FOR_THE_UNIGRAM * probs.sum()
        chosen = [words[index] for index in order[np.searchsorted(np.cumsum(probs[order]), shares)]]
        return [self.start() if word == EOS else self.advance(empty, word) for word in chosen]

    def unigram(self, words: list[str]) -> Floats:
        """An estimate, since the n-grams cannot be listed."""
        scores = [[self.step(state, word, True)[0] for word in words] for state in self._typical_states]
        return np.logaddexp.reduce(scores) - math.log(len(scores))

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        scores = []
        for words in sentences:
            state = self.start()
            for word in (*words, EOS):
                score, state = self.step(state, word, True)
                scores.append(score)
        return self._as_word_scores(sentences, np.array(scores))

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return _KenlmStepper(self, [*words, EOS])

    def for_stepper(self, state: Any, normalize: bool) -> States:
        return States((in_one_array([state]),))


@dataclass(frozen=True)
class _KenlmStepper:
    model: KenlmBinary
    words: list[str]  # END, which is -1, finds the last
    end_id: int = END

    def _steps(self, states: np.ndarray, ids: Ints) -> list[tuple[float, Any]]:
        return [self.model.step(state, self.words[index], True) for state, index in zip(states, ids.tolist())]

    def start(self) -> States:
        return self.model.for_stepper(self.model.start(), True)

    def advance(self, states: States, ids: Ints) -> States:
        return States((in_one_array([state for _, state in self._steps(states.arrays[0], ids)]),))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        return np.array([score for score, _ in self._steps(states.arrays[0][rows], ids)])
