"""The plug-in for pyctcdecode."""

from pyctcdecode.language_model import AbstractLanguageModel

from rnnlm.decoders.look_ahead import LookAhead
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.word_model import WordModel, WordState


class PyctcdecodeLm(AbstractLanguageModel):  # type: ignore[misc]
    def __init__(self, model: WordModel, alpha: float, beta: float, order: int, normalize: bool) -> None:
        if order < 2:
            raise ValueError("expected an order of at least 2")
        self.alpha, self.beta, self._order = alpha, beta, order
        self._model, self._normalize, self._look_ahead = model, normalize, LookAhead(model)

    @property
    def order(self) -> int:
        return self._order

    def reset_params(self, **params: float) -> None:
        """The decoder's own `reset_params` calls this. Its other parameters are KenLM's, and have no meaning here."""
        self.alpha = params.get("alpha", self.alpha)
        self.beta = params.get("beta", self.beta)

    def get_start_state(self) -> WordState:
        return self._model.start()

    def score_partial_token(self, partial_token: str) -> float:
        """It only steers the pruning: the word's real score takes its place when the word ends."""
        return self.alpha * self._look_ahead.scores[partial_token] + self.beta

    def score(self, prev_state: WordState, word: str, is_last_word: bool = False) -> tuple[float, WordState]:
        score, state = 0.0, prev_state
        if word:  # the last one is empty if the utterance ends in a space
            log_prob, state = self._model.step(state, word, self._normalize)
            score += self.alpha * log_prob + self.beta
        if is_last_word:
            score += self.alpha * self._model.step(state, EOS, self._normalize)[0]
        return score, state
