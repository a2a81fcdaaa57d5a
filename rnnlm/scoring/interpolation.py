"""Comparing a model with an n-gram model on the same words, and mixing the two."""

import math
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, mixture_weights
from rnnlm.errors import RnnlmError
from rnnlm.formats.ngrams import END, Arpa, NgramSteps
from rnnlm.formats.symbols import EOS, USUAL_UNKNOWN_WORDS
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.sentences import sentences


def _ngram_scores(arpa: Path, text: list[list[str]], unknown: str | None) -> tuple[Floats, list[bool]]:
    """For each word and `</s>`: its score, and whether the n-gram model has it as a word of its own."""
    spellings = {*(word for words in text for word in words), *USUAL_UNKNOWN_WORDS} - {EOS}
    ids = {word: index for index, word in enumerate(spellings)}
    ngrams = Arpa(arpa, ids)
    steps, scores, is_known = NgramSteps(ngrams), [], []
    for words in text:
        state = steps.start
        for word in (*words, EOS):
            index = ngrams.unknown if word == unknown and ngrams.unknown >= 0 else ids.get(word, END)
            cost, state = steps.step(state, index)
            scores.append(-cost)
            is_known.append(word == EOS or (index != ngrams.unknown and ngrams.find((index,)) is not None))
    return np.array(scores), is_known


def compare_with_ngrams(model: TextScorer, path: Path, arpa: Path) -> tuple[Evaluation, dict[str, float]]:
    """A word that only one of them knows would be a different event for each, so it is left out of the comparison."""
    tokenizer = model.tokenizer
    if tokenizer.reverse:
        raise RnnlmError("a backward model cannot be mixed word by word with an n-gram; leave out --arpa.")
    text, our_scores, total = [], [], Evaluation()
    for block, scores, evaluation in model.scored_blocks(path):
        text += [words for _, words in sentences(block, tokenizer.style)]
        our_scores.append(scores.normalized)
        total += evaluation
    theirs, they_know = _ngram_scores(arpa, text, tokenizer.unknown)
    spoken = (word for words in text for word in (*words, EOS))
    we_know = [word == EOS or (word in tokenizer.vocabulary.ids and word != tokenizer.unknown) for word in spoken]
    both = np.stack([np.concatenate(our_scores), theirs])[:, np.equal(we_know, they_know) & np.isfinite(theirs)]
    if not both.size:
        raise RnnlmError(f"{arpa}: it has none of the text's words; give an n-gram model for this text.")
    weights = mixture_weights(np.exp(both))
    return total, {
        "common_words": both.shape[1],
        "common_perplexity": math.exp(-both[0].mean()),
        "ngram_perplexity": math.exp(-both[1].mean()),
        "interpolated_perplexity": math.exp(-np.log(weights @ np.exp(both)).mean()),
        "interpolation_weight": float(weights[0]),
    }
