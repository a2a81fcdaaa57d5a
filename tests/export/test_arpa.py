"""`export-arpa`, judged by KenLM's scorer and Kaldi's arpa2fst."""

import gzip
import json
import math
import re
from collections import defaultdict

import numpy as np
import pytest
from kenlm_scorer import KenLmScorer
from support import contents, copy, invoke, refusal, rnnlm, shell

from rnnlm import load
from rnnlm.export.arpa import teacher as arpa_teacher
from rnnlm.export.arpa.distilling import distil
from rnnlm.export.arpa.model_text import ModelText
from rnnlm.export.arpa.teacher import Teacher
from rnnlm.model.final_model import load_final_model
from rnnlm.ngram.arpa_file import read_arpa
from rnnlm.scoring.network.scorer import Scorer

QUICKLY = ["--sample-words", 3000, "--max-ngrams", 12_000]


def exported(*arguments):
    return json.loads(rnnlm("export-arpa", "--json", *arguments))


def kenlm_perplexity(path, text):
    model = KenLmScorer(path, text.read_text().split())
    scores = [score for line in text.read_text().splitlines() for score in model.sentence_scores(line.split())]
    return 10 ** -np.mean(scores)


def listed_ngrams(path):
    return {tuple(line.split("\t")[1].split()) for line in path.read_text().splitlines() if "\t" in line}


def assert_proper(path):
    ngrams = listed_ngrams(path)
    assert all(ngram[:-1] in ngrams and ngram[1:] in ngrams for ngram in ngrams if len(ngram) > 1)
    words = [ngram[0] for ngram in ngrams if len(ngram) == 1 and ngram != ("<s>",)]
    model = KenLmScorer(path, [*words, "<s>"])
    contexts = sorted({ngram[:-1] for ngram in ngrams})
    for context in contexts[:: math.ceil(len(contexts) / 60)]:
        assert sum(10**score for score in model.scores_after(context, words)) == pytest.approx(1, abs=1e-4)


@pytest.fixture(scope="module")
def distilled(trained_original, tmp_path_factory):
    path = tmp_path_factory.mktemp("arpa") / "lm.arpa"
    return path, exported(*QUICKLY, trained_original, path)


def unigrams_of(path):
    return {ngram[0] for ngram in listed_ngrams(path) if len(ngram) == 1}


def test_every_word_of_the_text_is_there_unless_the_user_chose_the_words_or_left_no_room(tmp_path):
    text, out = tmp_path / "text", tmp_path / "lm.arpa"
    text.mkdir()
    (text / "calls.txt").write_text("call home\ncall home now\ncall ann now\ncall bob\n")
    (text / "dev.txt").write_text("call eve\n")
    (tmp_path / "lexicon").write_text("<eps> 0\ncall 1\nhome 2\nnow 3\nann 4\n")

    def names(*options, size=1000):
        rnnlm("prepare", "--overwrite", "true", "--preset", "tiny", *options, text, tmp_path / "exp")
        rnnlm("train", "--num-epochs", 1, tmp_path / "exp")
        rnnlm("export-arpa", "--distil", "false", "--max-ngrams", size, tmp_path / "exp", out)
        assert_proper(out)
        return unigrams_of(out) & {"ann", "bob", "eve"}

    assert names() == {"ann", "bob"}
    ann, unknown = KenLmScorer(out, ["ann", "<unk>"]).scores_after([], ["ann", "<unk>"])
    assert 10**ann == pytest.approx(10**unknown / 2, rel=1e-4)
    assert names(size=20) == set()
    assert names("--vocab", tmp_path / "lexicon") == {"ann"}


def test_the_file_is_a_proper_model_of_the_size_asked_that_beats_counting(distilled, trained_original, small_text):
    path, figures = distilled
    assert_proper(path)
    assert len(listed_ngrams(path)) == sum(figures["ngrams"]) == 12_000
    counted = path.with_name("counted.arpa")
    exported("--distil", "false", trained_original, counted)
    ours, theirs = (kenlm_perplexity(file, small_text / "dev.txt") for file in (path, counted))
    assert ours < theirs


def test_the_reported_perplexities_are_kenlms(trained, small_text, tmp_path):
    shell("rm -r counts", cwd=trained)  # so that the files have the network's words alone
    figures = exported("--sample-words", 1000, "--order", 2, trained, tmp_path / "lm.arpa")
    exported("--distil", "false", "--order", 2, trained, tmp_path / "counted.arpa")
    found = [kenlm_perplexity(tmp_path / name, small_text / "dev.txt") for name in ("lm.arpa", "counted.arpa")]
    assert found == pytest.approx([figures["dev_perplexity"], figures["kneser_ney_dev_perplexity"]], rel=1e-4)


def test_kaldi_makes_a_stochastic_grammar_of_it(kaldi, distilled, tmp_path):
    words = ["<eps>", *sorted(unigrams_of(distilled[0])), "#0"]
    (tmp_path / "words.txt").write_text("".join(f"{word} {index}\n" for index, word in enumerate(words)))
    symbols = "--disambig-symbol=#0 --read-symbol-table=words.txt"
    assert "WARNING" not in shell(f"arpa2fst {symbols} {distilled[0]} G.fst 2>&1", cwd=tmp_path)
    # Each state's arcs sum to at least one, and to more only as a listed word can also be reached by backing off.
    highest_cost, _ = map(float, shell("fstisstochastic G.fst || true", cwd=tmp_path).split())
    assert highest_cost < 1e-3


@pytest.mark.parametrize(("shortlist", "tolerance"), [(10_000, 0.001), (100, 0.1)])
def test_an_ngram_gets_the_mean_of_the_networks_probabilities(trained_original, monkeypatch, shortlist, tolerance):
    monkeypatch.setattr(arpa_teacher, "_SHORTLIST", shortlist)
    monkeypatch.setattr(arpa_teacher, "_STAND_INS", 64)
    monkeypatch.setattr("rnnlm.export.arpa.distilling._PRIOR_PLACES", 0)
    monkeypatch.setattr("rnnlm.export.arpa.distilling._LEAST_GAIN", 1e-8)  # a pruned n-gram is only near its mean
    (network, tokenizer), rng = load_final_model(trained_original), np.random.default_rng(0)
    source = ModelText(trained_original, tokenizer)
    teacher = Teacher(Scorer(network, tokenizer.vocabulary.special), source.words, source.model_ids, rng)
    sentences = ["and he said unto them", "they said unto him", "and he went"]
    text = [teacher.words.index(word) for sentence in sentences for word in ["<s>", *sentence.split(), "</s>"]]
    model = distil(teacher, np.array(text), 3, 10**6, rng, lambda step, share: None)

    rnn, means = load(trained_original), defaultdict(float)
    for prefix in ("and he said unto", "they said unto"):
        for word in ("them", "him", "the"):
            means[word] += math.exp(rnn.word_scores(f"{prefix} {word}")[-2].score) / 2
    for word, expected in means.items():
        assert math.exp(model.score_sentences([["said", "unto", word]])[2]) == pytest.approx(expected, rel=tolerance)
    contexts = np.arange(model.nodes_of_order(3).start)
    np.testing.assert_allclose(model.distributions(contexts).sum(axis=1), 1, atol=1e-4)


def test_rare_words_are_sampled_as_often_as_the_network_expects(trained_original, monkeypatch):
    network, tokenizer = load_final_model(trained_original)
    source, scorer = ModelText(trained_original, tokenizer), Scorer(network, tokenizer.vocabulary.special)
    monkeypatch.setattr(arpa_teacher, "_STAND_INS", 64)
    shares = []
    for first_tier in (10_000, 50):
        monkeypatch.setattr(arpa_teacher, "_FIRST_TIER", first_tier)
        teacher = Teacher(scorer, source.words, source.model_ids, np.random.default_rng(0))
        text = teacher.write(10_000, lambda step, share: None)
        shares.append([np.mean(text >= 50), len(set(text.tolist())) / len(source.words)])
    assert shares[1] == pytest.approx(shares[0], abs=0.04)


@pytest.mark.parametrize("kind", ["slim", "kaldi", "vosk"])
def test_a_model_without_its_text_is_distilled_from_samples(kind, golden, trained_original, small_text, tmp_path):
    model, text = tmp_path / "model", small_text / "dev.txt"
    if kind == "slim":
        rnnlm("export", trained_original, model)
    elif kind == "kaldi":
        copy(golden / "lstm_words/exp", model)
        shell("rm -rf text", cwd=model)
    else:
        copy(golden / "vosk-toy/model", model)
        (model / "graph/words.txt").write_bytes((trained_original / "config/words.txt").read_bytes())
        rnnlm("export-vosk", trained_original, model)
    figures = exported("--sample-words", 10_000, "--max-ngrams", 15_000, "--order", 2, model, tmp_path / "lm.arpa")
    assert figures["dev_perplexity"] is None and len(figures["ngrams"]) == 2
    assert_proper(tmp_path / "lm.arpa")
    of_network = load(model).perplexity(text.read_text().splitlines())
    assert kenlm_perplexity(tmp_path / "lm.arpa", text) < 1.25 * of_network
    assert "no training text" in refusal("export-arpa", "--distil", "false", model, tmp_path / "lm.arpa")


def test_another_lm_brings_its_words_at_the_given_or_the_best_weight(golden, trained_original, tmp_path):
    other, out = tmp_path / "other.arpa", tmp_path / "lm.arpa"
    unigrams = f"-99\t<s>\n{math.log10(0.5)}\tzebra\n-0.60206\t</s>\n-0.60206\t<UNK>\n"
    other.write_text(f"\\data\\\nngram 1=4\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    counting = ["--distil", "false", trained_original, out]
    assert "shares only 0 words" in invoke("export-arpa", "--mix", other, "--mix-weight", 0.2, *counting).stderr
    assert KenLmScorer(out, ["zebra"]).scores_after([], ["zebra"]) == pytest.approx([-1], abs=1e-4)
    assert ("<UNK>",) not in listed_ngrams(out)
    assert_proper(out)

    other.write_text(other.read_text().replace("-0.60206", "-9"))
    invoke("export-arpa", "--mix", other, *counting)  # Dev alone would give it no share.
    assert KenLmScorer(out, ["zebra"]).scores_after([], ["zebra"]) >= [math.log10(0.3 * 0.5) - 1e-4]

    # This one has seen a part of dev.
    tuned = exported("--mix", golden / "lmplz/mark.arpa", "--max-ngrams", 9000, *counting)
    assert 0.05 < tuned["mix_weight"] < 0.8 and tuned["dev_perplexity"] < tuned["kneser_ney_dev_perplexity"]
    assert sum(tuned["ngrams"]) == 9000
    assert_proper(out)


def test_counts_are_of_the_text_as_written_whatever_the_direction_and_repeats(small_text, small_xconfig, tmp_path):
    (tmp_path / "twice.txt").write_text("mark 2 1\n")
    counts = []
    for name, options in {
        "plain": [],
        "other": ["--reverse", "true", "--data-weights", tmp_path / "twice.txt"],
    }.items():
        rnnlm("prepare", "--xconfig", small_xconfig, "--features", "false", *options, small_text, tmp_path / name)
        for kind in ("{}.raw", "word_embedding.{}.mat"):
            (tmp_path / name / kind.format(0)).rename(tmp_path / name / kind.format("final"))
        counts.append(exported("--distil", "false", tmp_path / name, tmp_path / "lm.arpa"))
    assert counts[0]["ngrams"] == counts[1]["ngrams"]
    assert counts[0]["dev_perplexity"] == pytest.approx(counts[1]["dev_perplexity"], rel=0.002)
    assert "reads backwards" in refusal("export-arpa", tmp_path / "other", tmp_path / "lm.arpa")


def test_a_model_of_smaller_units_is_refused_here_and_by_change_vocab(small_text, small_xconfig, tmp_path):
    model = tmp_path / "chars"
    rnnlm("prepare", "--xconfig", small_xconfig, "--features", "false", "--units", "chars", small_text, model)
    for kind in ("{}.raw", "word_embedding.{}.mat"):
        (model / kind.format(0)).rename(model / kind.format("final"))
    assert "smaller than words" in refusal("export-arpa", model, tmp_path / "lm.arpa")
    assert "smaller than words" in refusal("change-vocab", model / "config/words.txt", model, tmp_path / "new")


def test_the_output_may_be_a_stream_or_a_link_and_never_an_input(trained, tmp_path):
    counting, before = ["export-arpa", "--distil", "false", "--order", 2], contents(trained)
    (tmp_path / "link.gz").symlink_to("lm.gz")
    rnnlm(*counting, trained, tmp_path / "link.gz")
    assert gzip.decompress((tmp_path / "lm.gz").read_bytes()).decode() == rnnlm(*counting, "--json", trained, "-")
    for name in ("final.raw", "config/words.txt", "text/1.txt", "text/dev.txt"):
        assert re.search("would overwrite an input|needs this file", refusal(*counting, trained, trained / name))
    assert "would overwrite an input" in refusal(*counting, "--mix", tmp_path / "lm.gz", trained, tmp_path / "link.gz")
    assert "raise --max-ngrams" in refusal(*counting, "--max-ngrams", 10, trained, tmp_path / "link.gz")
    assert "name its ARPA file" in refusal(*counting, "--mix-weight", 0.1, trained, tmp_path / "link.gz")
    assert contents(trained) == before and read_arpa(tmp_path / "link.gz").order == 2
