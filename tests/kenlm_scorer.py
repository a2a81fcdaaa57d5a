"""KenLM's own reader and scorer of ARPA files, as built into flashlight-text, which needs no compiler to install."""

from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary


class KenLmScorer:
    """Scores are log10. It can be asked about the given words and the sentence's end."""

    def __init__(self, path, words):
        self._words = Dictionary(sorted({*words, "</s>"}))
        self._model = KenLM(str(path), self._words)

    def _read(self, state, words):
        scores = []
        for word in words:
            state, score = self._model.score(state, self._words.get_index(word))
            scores.append(score)
        return state, scores

    def sentence_scores(self, words):
        """Of each word, and then of the end."""
        return self._read(self._model.start(False), [*words, "</s>"])[1]

    def scores_after(self, context, words):
        """Of each of the words, after a context that need not start a sentence."""
        state, _ = self._read(self._model.start(True), context)
        return [self._read(state, [word])[1][0] for word in words]
