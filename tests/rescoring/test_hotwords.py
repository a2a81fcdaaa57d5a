import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import all_paths, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.formats.hotwords import parse_hotwords
from rnnlm.scoring.wrappers.boosted import NO_MATCH, Phrases

LISTS = "u1 -1 and he said\nu1 -3 and Zebulon said\nu2 -1 the sea of galilee\nu2 -1 the sea of people\n"


def test_an_unknown_name_wins_and_a_negative_weight_keeps_a_phrase_out(trained_original, tmp_path):
    (hot := tmp_path / "hot.txt").write_text("ZEBULON :20\n\nSea of Galilee\t-30\n")
    assert run("rescore-nbest", trained_original, "-", "-", input=LISTS).startswith("u1 and he said\n")
    best = run("rescore-nbest", "--hotwords", hot, trained_original, "-", "-", input=LISTS)
    assert best == "u1 and Zebulon said\nu2 the sea of people\n"


def test_a_rare_word_is_lifted_to_an_ordinary_score_and_then_gets_its_weight(trained_original, tmp_path):
    (hot := tmp_path / "hot.txt").write_text("zebulon\nand :0.5\n")
    lm = rnnlm.load(trained_original, spell_unknown=True)
    (one,) = rnnlm.Rescorer(trained_original, hotwords=hot).rescore([("zebulon and and", 0)])
    _, *rest = lm.word_scores("zebulon and and", normalize=False)
    assert one.model_scores[0] == pytest.approx(-7 + 2 + sum(word.score for word in rest) + 2 * 0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("line", "text", "weight"),
    [("acme:3", "acme", 3), ("acme : -1.5", "acme", -1.5), ("route 66\t4", "route 66", 4), ("at 3:30", "at 3:30", 2)],
)
def test_the_ways_to_write_a_weight(line, text, weight):
    (hotword,) = parse_hotwords("list", [(1, line)])
    assert (hotword.text.strip(), hotword.weight) == (text, weight)


WORDS = st.sampled_from("abc")


@given(st.dictionaries(st.lists(WORDS, min_size=1, max_size=3).map(tuple), st.integers(-5, 5)), st.lists(WORDS))
def test_word_by_word_every_occurrence_of_a_phrase_counts_once(weights, sentence):
    hotwords = Phrases(weights)
    expected = sum(
        weight * ("".join(sentence).startswith("".join(phrase), start))
        for phrase, weight in weights.items()
        for start in range(len(sentence))
    )
    total, state = 0, NO_MATCH
    for word in [*sentence, "</s>"]:
        bonus, state = hotwords.step(state, word, lift=0)
        total += bonus
    assert total == pytest.approx(expected)


@pytest.mark.parametrize("reverse", ["false", "true"])
def test_lattices_get_the_totals_of_their_nbest_lists(golden, tmp_path, reverse):
    lang, decode, model = golden / "lattice/lang_carpa", golden / "lattice/decode", golden / "tdnn_lstm/exp"
    words = (lang / "words.txt").read_text().split()[::2]
    (tmp_path / "in.ark").write_bytes(gzip.decompress((decode / "lat.1.gz").read_bytes()))
    longest = max((ids for _, ids in all_paths(tmp_path / "in.ark")), key=len)
    (hot := tmp_path / "hot.txt").write_text(f"{' '.join(words[word] for word in longest[1:4])} :6\n")
    options = ["--hotwords", hot, "--reverse", reverse]

    def of_lists(*options):
        arguments = ["--lang", lang, "--n", 10_000, "--output-nbest", "-", model, decode, tmp_path / "best"]
        records = map(json.loads, run("rescore-nbest", *options, *arguments).splitlines())
        return {(record["id"], one["text"]): one["total_score"] for record in records for one in record["hypotheses"]}

    run("rescore-lattices", "--max-ngram-order", 0, "--beam", "inf", *options, lang, model, decode, tmp_path / "out")
    of_lattices = {
        (key, " ".join(words[word] for word in ids)): -graph - 0.1 * acoustic
        for (key, ids), (graph, acoustic, _) in all_paths(tmp_path / "out/lat.1.gz").items()
    }
    assert of_lattices == pytest.approx(of_lists(*options), abs=1e-3)
    assert of_lattices != pytest.approx(of_lists("--reverse", reverse), abs=1)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [("route 66", "write :66 for a weight"), ("acme :high", "is not a weight"), ("?!", "has no word in it")],
)
def test_a_doubtful_line_is_named(trained_original, tmp_path, line, remedy):
    (hot := tmp_path / "hot.txt").write_text(f"zebulon\n{line}\n")
    message = refusal("rescore-nbest", "--hotwords", hot, trained_original, "-", "-", input=LISTS)
    assert "line 2" in message and remedy in message


def test_the_default_weight_lets_a_new_name_beat_a_likely_word(golden):
    hypotheses = [("and he said unto them", -1), ("and he said unto quilhaven", -1.2)]
    rescorer = rnnlm.Rescorer(golden / "tdnn_lstm/exp")
    assert [rescorer.rescore(hypotheses, hotwords=hot)[0].index for hot in (None, ["Quilhaven"])] == [0, 1]
