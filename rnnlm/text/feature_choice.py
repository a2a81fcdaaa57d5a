"""Choosing letter features by Kaldi's rules, down to the digits of `features.txt`."""

import math
from collections import defaultdict
from dataclasses import dataclass

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import BOS, BRK, EOS, Vocabulary
from rnnlm.text.features import Feature
from rnnlm.text.vocabulary import plain_sum


@dataclass(frozen=True)
class FeatureChoice:
    min_ngram_order: int = 2
    max_ngram_order: int = 3
    min_frequency: float = 1e-5
    include_unigram_feature: bool = True
    include_length_feature: bool = True
    top_word_features: int = 2000
    special_words: tuple[str, ...] = (BOS, EOS, BRK)
    use_constant_feature: bool = False
    max_feature_rms: float = 0.01

    def scale(self, mean_square: float) -> float:
        """That which keeps a feature's root mean square within the limit, to two digits."""
        rms = math.sqrt(mean_square)
        return 1.0 if rms <= self.max_feature_rms else float(f"{self.max_feature_rms / rms:.2g}")


def _unigram_feature(probs: list[float], choice: FeatureChoice) -> Feature:
    seen = [(prob, math.log(prob)) for prob in probs if prob > 0]
    mass = plain_sum(prob for prob, _ in seen)
    mean = plain_sum(prob * log for prob, log in seen) / mass
    variance = plain_sum(prob * log * log for prob, log in seen) / mass - mean * mean
    scale = min(choice.max_feature_rms / math.sqrt(mass * variance), 1.0) if variance > 0 else 1.0
    return Feature("unigram", str(-mean * scale), scale)


def _window_frequencies(words: dict[str, float], choice: FeatureChoice) -> dict[str, dict[str, float]]:
    """By kind, and then by letters. A word's start and its end each take one place in a window, as a letter does."""
    whole, initial, final, inner = (defaultdict[str, float](float) for _ in range(4))
    for word, prob in words.items():
        for order in range(max(1, choice.min_ngram_order), choice.max_ngram_order + 1):
            if order == len(word) + 2:
                whole[word] += prob
            elif 1 < order < len(word) + 2:
                initial[word[: order - 1]] += prob
                final[word[1 - order :]] += prob
            for start in range(len(word) + 1 - order):
                inner[word[start : start + order]] += prob
    return {"final": final, "initial": initial, "match": inner, "word": whole}


def choose_features(vocabulary: Vocabulary, unigram: list[float], choice: FeatureChoice) -> list[Feature]:
    special = list(dict.fromkeys(filter(None, choice.special_words)))
    for word in special:
        if word not in vocabulary.ids:
            raise RnnlmError(f"the special word {quoted(word)} is not in the vocabulary; correct --special-words.")
    ordinary = {word: prob for word, prob in zip(vocabulary.words[1:], unigram[1:]) if word not in special}
    if not any(ordinary.values()):
        raise RnnlmError("the vocabulary holds no ordinary word of the text; lower --min-count, or check the text.")

    features = [Feature("constant", "", choice.max_feature_rms)] if choice.use_constant_feature else []
    features += [Feature("special", word, choice.scale(unigram[vocabulary.ids[word]])) for word in special]
    if choice.include_unigram_feature:
        features.append(_unigram_feature(list(ordinary.values()), choice))
    if choice.include_length_feature:
        mean_square = plain_sum(prob * len(word) ** 2 for word, prob in ordinary.items())
        features.append(Feature("length", "", choice.scale(mean_square)))
    # Kaldi takes one word more than it is asked for.
    num_top = choice.top_word_features + 1 if choice.top_word_features > 0 else 0
    top_words = sorted(ordinary, key=lambda word: -ordinary[word])[:num_top]
    features += [Feature("word", word, choice.scale(ordinary[word])) for word in top_words]
    taken = {("word", word) for word in top_words}
    for kind, frequencies in _window_frequencies(ordinary, choice).items():
        for letters in sorted(letters for letters, mass in frequencies.items() if mass >= choice.min_frequency):
            if (kind, letters) not in taken:
                features.append(Feature(kind, letters, choice.scale(frequencies[letters])))
    return features
