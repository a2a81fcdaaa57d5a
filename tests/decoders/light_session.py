"""A session where torch is not installed. `test_light.py` runs it with that Python, and checks what it prints."""

import importlib.util
import json
import multiprocessing
import pickle
import sys

import numpy as np
from click.testing import CliRunner
from pyctcdecode import Alphabet, BeamSearchDecoderCTC

import rnnlm
from rnnlm.cli.main import main

LABELS = ["<pad>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]


def emissions(heard, also_heard):
    """Two spellings of one length. Where they differ, the first is a little likelier."""
    probs = np.full((2 * len(heard), len(LABELS)), 1e-6)
    for position, (first, second) in enumerate(zip(heard, also_heard)):
        probs[2 * position, LABELS.index(first)] += 0.6
        probs[2 * position, LABELS.index(second)] += 0.4
        probs[2 * position + 1, 0] = 1
    return np.log(probs / probs.sum(axis=1, keepdims=True))


def command(*arguments, text):
    return CliRunner().invoke(main, arguments, input=text, catch_exceptions=False).stdout


def decoded(lm, **options):
    plug_in = pickle.loads(pickle.dumps(rnnlm.decoders.for_pyctcdecode(lm, **options)))  # as a process pool would
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(LABELS), plug_in)
    misspelt = emissions("AND|HE|SAJD|UNTO|THEM", "AND|HE|SAID|UNTO|THEM")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_pool = decoder.decode_batch(pool, [misspelt])
        # The commands have left a handler for SIGTERM, which a worker may miss if the pool has to terminate it.
        pool.close()
        pool.join()
    decoder.reset_params(alpha=0.4, beta=0.25)
    scores = []
    for clear in ("AND|HE|SAID|ZEBRA", "AND|HE|SAID|ZEBRA|"):
        *_, acoustic, total = decoder.decode_beams(emissions(clear, clear))[0]
        scores.append(total - acoustic)
    return {"text": decoder.decode(misspelt), "in_pool": in_pool, "lm_scores": scores}


slim, of_letters, arpa, nbest = sys.argv[1:]
report = {
    "has_torch": importlib.util.find_spec("torch") is not None,
    "numpy": np.__version__,
    "score": command("score", slim, "-", text="and he said\n"),
    "perplexity": command("perplexity", "--ngram", arpa, slim, "-", text="and he said\n"),
    "best": command("rescore-nbest", slim, nbest, "-", text=""),
    "without_lm": BeamSearchDecoderCTC(Alphabet.build_alphabet(LABELS)).decode(emissions("SAJD", "SAID")),
    "plain": decoded(rnnlm.load(slim)),
    "hot": decoded(rnnlm.load(slim), hotwords=["sajd :12"]),
    "letters": decoded(rnnlm.load(of_letters)),
    "mixed": decoded(rnnlm.load(slim, ngram=arpa)),
}
print(json.dumps(report))
