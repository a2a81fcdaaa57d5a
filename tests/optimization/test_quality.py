"""The default preset on a real text, against references that share no code with it."""

import json
import math
import random
from collections import Counter
from itertools import pairwise

import pytest
from support import copy, metrics, rnnlm

from rnnlm.model.storage import load_model, save_model
from rnnlm.workdir.layout import FINAL, WorkDir


@pytest.fixture(scope="module")
def default_preset(small_text, tmp_path_factory):
    directory = tmp_path_factory.mktemp("default") / "exp"
    rnnlm("prepare", "--words-per-split", 8000, small_text, directory)
    return directory


def bigrams(paths):
    """Of splits, in which a line is a weight and then ids."""
    lines = [line.split()[1:] for path in paths for line in path.read_text().splitlines()]
    return [pair for ids in lines for pair in pairwise(["<s>", *ids, "</s>"])]


def perplexity(probs):
    return math.exp(-sum(map(math.log, probs)) / len(probs))


def unigram_perplexity(train, dev):
    counts = Counter(word for _, word in train)
    return perplexity([counts[word] / len(train) for _, word in dev])


def kneser_ney_perplexity(train, dev, discount=0.75):
    counts, totals = Counter(train), Counter(history for history, _ in train)
    kinds_after, kinds_before = Counter(history for history, _ in counts), Counter(word for _, word in counts)
    probs = []
    for history, word in dev:
        lower = kinds_before[word] / len(counts)
        own = max(0, counts[history, word] - discount)
        probs.append((own + discount * kinds_after[history] * lower) / totals[history])
    return perplexity(probs)


def texts(directory):
    return bigrams(directory.glob("text/[0-9]*.txt")), bigrams([directory / "text/dev.txt"])


def test_model_0_scores_as_the_unigram_but_for_its_random_weights(default_preset, small_text, tmp_path):
    work = WorkDir(copy(default_preset, tmp_path / "exp"))
    model, unigram = load_model(work, 0), unigram_perplexity(*texts(work.path))

    def dev_figures():
        save_model(work, FINAL, model)
        return json.loads(rnnlm("perplexity", "--json", work.path, small_text / "dev.txt"))

    assert unigram < dev_figures()["perplexity"] < 1.5 * unigram
    model.table[:, :-1] = 0  # which leaves the biases
    figures = dev_figures()
    assert figures["perplexity"] == pytest.approx(unigram, rel=0.03)  # ours is smoothed
    assert figures["log_normalizer_rms"] < 0.01


def test_the_default_preset_beats_a_kneser_ney_bigram_by_a_tenth(default_preset, tmp_path):
    directory = copy(default_preset, tmp_path / "exp")
    rnnlm("train", "--num-epochs", 6, directory)  # fewer than its own, to be quick
    last = metrics(directory)[-1]
    assert last["dev_perplexity"] < 0.9 * kneser_ney_perplexity(*texts(directory))
    assert last["log_normalizer_rms"] < 0.25


def test_commands_are_learnt_to_near_the_perplexity_of_their_grammar(tmp_path):
    rooms, levels = ["hall", "porch", "attic", "office"], ["one", "two", "three", "four", "five"]
    kinds = [["stop"], ["good night"], [f"turn on the {room} light" for room in rooms]]
    kinds.append([f"dim the {room} light to level {level} please" for room in rooms for level in levels])
    probs = {command: 1 / len(kinds) / len(kind) for kind in kinds for command in kind}
    commands = random.Random(0).choices(list(probs), list(probs.values()), k=2000)
    (tmp_path / "text").write_text("".join(f"{command}\n" for command in commands))
    rnnlm("prepare", tmp_path / "text", tmp_path / "exp")
    rnnlm("train", tmp_path / "exp")
    dev = (tmp_path / "exp/held_out/dev.txt").read_text().splitlines()
    best = math.exp(-sum(math.log(probs[command]) for command in dev) / sum(len(one.split()) + 1 for one in dev))
    final = json.loads((tmp_path / "exp/final.json").read_text())
    assert final["dev_perplexity"] < 1.03 * best and final["log_normalizer_rms"] < 0.25
