"""flashlight-text's real lexicon decoder, set up as torchaudio sets it up."""

import math

import numpy as np
import pytest
from flashlight.lib.text.decoder import CriterionType, LexiconDecoder, LexiconDecoderOptions, SmearingMode, Trie
from flashlight.lib.text.dictionary import Dictionary
from support import copy

import rnnlm

TOKENS = "-|ABCDEFGHIJKLMNOPQRSTUVWXYZ"
WORDS = ["AND", "HE", "SAID", "SAJD", "UNTO", "THEM", "ZEBRA", "<unk>"]
LM_WEIGHT = 2.0  # torchaudio's default


def best_hypothesis(lm, heard, also_heard, hotwords=None):
    plug_in, trie = rnnlm.decoders.for_flashlight(lm, Dictionary(WORDS), hotwords=hotwords), Trie(len(TOKENS), 1)
    start = plug_in.start(False)
    for index, word in enumerate(WORDS[:-1]):
        trie.insert([TOKENS.index(token) for token in f"{word}|"], index, plug_in.score(start, index)[1])
    trie.smear(SmearingMode.MAX)
    options = LexiconDecoderOptions(50, len(TOKENS), 50, LM_WEIGHT, 0, -math.inf, 0, False, CriterionType.CTC)
    decoder = LexiconDecoder(options, trie, plug_in, 1, 0, len(WORDS) - 1, [], False)
    probs = np.full((2 * len(heard), len(TOKENS)), 1e-9, np.float32)
    for position, (first, second) in enumerate(zip(heard, also_heard)):
        probs[2 * position, TOKENS.index(first)] += 0.6
        probs[2 * position, TOKENS.index(second)] += 0.4
        probs[2 * position + 1, 0] = 1
    log_probs = np.log(probs)
    best = decoder.decode(log_probs.ctypes.data, *log_probs.shape)[0]
    return " ".join(WORDS[index] for index in best.words if index >= 0), best.lmScore


@pytest.mark.parametrize("is_mixed", [False, True])
def test_the_decoder_mends_a_word_and_gets_the_sentences_score_in_log10(slim, arpa, is_mixed):
    lm = rnnlm.load(slim, ngram=arpa if is_mixed else None, spell_unknown=True)
    text, score = best_hypothesis(lm, "AND|HE|SAJD|UNTO|ZEBRA|", "AND|HE|SAID|UNTO|ZEBRA|")
    assert text == "AND HE SAID UNTO ZEBRA"
    assert score == pytest.approx(lm.score(text.lower(), normalize=False) / math.log(10), abs=1e-3)


def test_a_hot_phrase_keeps_an_unknown_word_from_being_mended(slim):
    text, _ = best_hypothesis(rnnlm.load(slim), "AND|HE|SAJD|UNTO|", "AND|HE|SAID|UNTO|", ["he sajd :12"])
    assert text == "AND HE SAJD UNTO"


def test_a_backward_model_is_refused(slim, tmp_path):
    backward = copy(slim, tmp_path / "backward")
    (backward / "config/text.conf").write_text("reverse=true\n")
    with pytest.raises(rnnlm.RnnlmError, match="backward"):
        rnnlm.decoders.for_flashlight(rnnlm.load(backward), WORDS)
