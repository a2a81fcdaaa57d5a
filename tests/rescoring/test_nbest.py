import json
import math
import os

import pytest
from support import copy, invoke, kaldi_paths, messages, refusal, rnnlm

from rnnlm import load


def spelt_best(golden, name, acwt=0.1):
    words = (golden / "lattice/lang_fst/words.txt").read_text().split()[::2]
    paths = kaldi_paths(golden / f"lattice/{name}.paths.tsv")
    best = dict(sorted(paths, key=lambda key: -paths[key][0] - acwt * paths[key][1]))
    return "".join(f"{key} {' '.join(words[word] for word in best[key])}\n" for key in sorted(best))


@pytest.mark.parametrize(
    ("options", "name"), [(["--n", 10, "--weight", 0.8], "expected/nbest_carpa"), (["--n", 1], "in")]
)
def test_nbest_of_lattices_chooses_as_kaldi_does(golden, tmp_path, options, name):
    lattice = golden / "lattice"
    rnnlm(
        "rescore-nbest",
        *options,
        "--lang",
        lattice / "lang_carpa",
        golden / "tdnn_lstm/exp",
        lattice / "decode",
        tmp_path / "out",
    )
    assert (tmp_path / "out").read_text() == spelt_best(golden, name)


LISTS = "u1 -10 -5 said god and\nu2 -1 -1\nu1 -11 -6 <s> and god said </s>\nu2 -99 -1 7 zebras\n"
ONLY_THE_MODEL = "--unigram-weight", 0, "--word-penalty", 0, "--least-trust", 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--weight", 0], "u1 said god and\nu2\n"),
        ([], "u1 and god said\nu2\n"),
        (["--acwt", 99], "u1 said god and\nu2\n"),
        (["--word-penalty", -20], "u1 and god said\nu2 7 zebras\n"),
        (["--weight", 0, "--costs", "true"], "u1 and god said\nu2 7 zebras\n"),
        (["--weight", 0, "--score-columns", 1], None),
    ],
)
def test_a_plain_list_worked_by_hand(golden, tmp_path, options, expected):
    (tmp_path / "lists").write_text(LISTS if expected else "u1 -2 a\nu1 -1 5 b\n")
    rnnlm("rescore-nbest", *options, golden / "tdnn_lstm/exp", tmp_path / "lists", tmp_path / "out")
    assert (tmp_path / "out").read_text() == (expected or "u1 5 b\n")


@pytest.mark.parametrize("acwt", [0.1, 2.0])
def test_wer_of_a_decode_folder_takes_the_best_paths(golden, tmp_path, acwt):
    (tmp_path / "ref").write_text(spelt_best(golden, "in", acwt))
    output = rnnlm(
        "wer", "--lang", golden / "lattice/lang_fst", "--acwt", acwt, tmp_path / "ref", golden / "lattice/decode"
    )
    assert output.startswith("%WER 0.00 ")


@pytest.fixture
def model(golden):
    return golden / "tdnn_lstm/exp"


@pytest.fixture
def rescore(model, tmp_path):
    """Rescores the text of a list, and returns the command's result."""

    def run(lists, *options, models=(model,), call=invoke):
        (tmp_path / "lists").write_text(lists)
        return call("rescore-nbest", *options, *models, tmp_path / "lists", "-")

    return run


@pytest.fixture
def scored(rescore, tmp_path):
    """Returns the records of --output-nbest."""

    def run(lists, *options, **keywords):
        rescore(lists, "--output-nbest", tmp_path / "all.jsonl", *options, call=rnnlm, **keywords)
        return [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]

    return run


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def test_json_lines_keep_their_keys_and_are_scored_in_the_models_form(model, rescore, scored):
    wrong = {"text": " Said God, and.", "score": -1, "tokens": [5, 6]}
    right = {"text": " And God said:\n", "score": -1.5, "lm_score": "theirs"}
    lists = json_lines({"id": 7, "audio": "é.wav", "hypotheses": [wrong, right]}, {"id": "quiet", "hypotheses": []})
    assert rescore(lists).stdout == "7 And God said:\nquiet\n"

    def with_scores(given, words):
        score = load(model).score(words, normalize=False)
        total = given["score"] + 0.35 * score
        return given | {"total_score": pytest.approx(total, abs=1e-4), "model_scores": pytest.approx([score], abs=1e-4)}

    read_as = {"score_columns": 1, "from_lattices": False, "costs": False, "mean_scores": False}
    assert scored(lists, "--weight", 0.35, *ONLY_THE_MODEL) == [
        {
            "id": 7,
            "read_as": read_as,
            "audio": "é.wav",
            "hypotheses": [with_scores(right, "and god said"), with_scores(wrong, "said god and")],
        },
        {"id": "quiet", "read_as": read_as, "hypotheses": []},
    ]


def test_what_output_nbest_writes_is_read_again_to_the_same_records(scored, tmp_path):
    first = scored(LISTS)
    assert scored((tmp_path / "all.jsonl").read_text(), "--score-columns", 2) == first


def test_several_models_and_an_ngram_worked_by_hand(model, scored, trained_original, tmp_path):
    unigrams = "".join(f"-1 {word}\n" for word in ("<s>", "</s>", "<unk>", "and", "god", "said"))
    (arpa := tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=6\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    options = ["--ngram", arpa, "--ngram-weight", 0.25, "--weight", 0.8, "--model-shares", "2,1,1", "--word-penalty", 1]
    options += ["--letter-penalty", -0.1]
    (record,) = scored("u -10 -5 and god said\n", *options, models=(model, trained_original, arpa))

    def mixed(path):
        scores = [word.score for word in load(path).word_scores("and god said", normalize=False)]
        return sum(math.log(0.75 * math.exp(score) + 0.25 * 0.1) for score in scores)

    expected = [mixed(model), mixed(trained_original), 4 * math.log(0.1)]
    total = -1 + 0.2 * -5 + 0.8 * (expected[0] / 2 + expected[1] / 4 + expected[2] / 4) - 3 + 1
    assert record["hypotheses"][0]["model_scores"] == pytest.approx(expected, abs=1e-4)
    assert record["hypotheses"][0]["total_score"] == pytest.approx(total, abs=1e-4)

    (alone,) = scored("u -10 And God said.\n", models=[arpa])
    assert alone["hypotheses"][0]["model_scores"] == pytest.approx(expected[2:])


def test_one_score_has_defaults_of_its_own_and_the_unigram_is_the_marginal(scored, tmp_path):
    # A sentence is "a" and then any number of "b", of which there is one on average. So each is a third of the text.
    half = math.log10(0.5)
    unigrams = "-99 <s> -99\n-1 </s>\n-2 a -99\n-0.1 b -99\n"
    bigrams = f"0 <s> a\n{half} a b\n{half} a </s>\n{half} b b\n{half} b </s>\n"
    (arpa := tmp_path / "lm.arpa").write_text(
        f"\\data\\\nngram 1=4\nngram 2=5\n\n\\1-grams:\n{unigrams}\n\\2-grams:\n{bigrams}\n\\end\\\n"
    )

    def total(*options):
        return scored("u -4 a b b\n", *options, models=[arpa])[0]["hypotheses"][0]["total_score"]

    lm, unigram = 3 * math.log(0.5), 3 * math.log(1 / 3)
    assert total() == total("--weight", 0.5) == pytest.approx(-4 + 0.5 * lm - 0.3 * unigram - 0.75 * 3, abs=0.05)
    assert total("--weight", 0.25) + 4 == pytest.approx((total() + 4) / 2, abs=1e-4)
    assert total("--weight", 0, "--unigram-weight", 1) == pytest.approx(-4 - unigram, abs=0.1)

    # More of a loop earns no more.
    (loop,) = scored("u -4 a b b b b b\n", "--weight", 0, "--unigram-weight", 1, models=[arpa])
    assert loop["hypotheses"][0]["total_score"] == pytest.approx(-4 - unigram, abs=0.1)


def test_a_networks_unigram_follows_its_text_and_prices_unknown_words(scored, small_text, trained_original):
    words = (small_text / "mark.txt").read_text().replace("\n", " </s> ").split()
    lists = "".join(f"{word} 0 {word}\n" for word in ("and", "the", "jesus", "<unk>", "zebra"))

    def unigram(*options):
        records = scored(lists, "--weight", 0, "--unigram-weight", 1, *options, models=[trained_original])
        return {record["id"]: -record["hypotheses"][0]["total_score"] for record in records}

    scores = unigram("--unk-penalty", 5)
    for word in ("and", "the", "jesus"):
        assert scores[word] == pytest.approx(math.log(words.count(word) / len(words)), abs=0.5)
    assert scores["zebra"] == pytest.approx(scores["<unk>"] - 5, abs=1e-4)


def test_an_utterances_scores_do_not_depend_on_the_others(scored):
    lists = "u1 -1 -1 in thebeginning\nu1 -1 -1 in the beginning\n"
    others = "".join(f"u{number} -1 -1 the yak{'x' * number}\n" for number in range(2, 20))
    alone, among_others = scored(lists)[0]["hypotheses"], scored(lists + others)[0]["hypotheses"]
    assert [one["text"] for one in alone] == ["in the beginning", "in thebeginning"]
    assert [one["total_score"] for one in alone] == pytest.approx(
        [one["total_score"] for one in among_others], abs=1e-4
    )


@pytest.mark.parametrize("is_ngram", [False, True])
def test_a_very_long_unknown_word_does_not_win(model, rescore, tmp_path, is_ngram):
    (arpa := tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=3\n\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 amen\n\n\\end\\\n"
    )
    lists = f"u -1 {'ha' * 400}\nu -1 amen\n"
    assert rescore(lists, "--least-trust", 1, models=[arpa if is_ngram else model]).stdout == "u amen\n"


def test_an_ngram_among_the_models_in_another_case_is_warned_of(model, rescore, tmp_path):
    (arpa := tmp_path / "lm.arpa").write_text("\\data\\\nngram 1=3\n\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 GOD\n\n\\end\\\n")
    assert "'GOD' differ in case" in rescore(LISTS, models=[model, arpa]).stderr


def test_mean_scores_are_multiplied_by_the_lists_mean_length(scored):
    (record,) = scored("u -0.5 and god said\nu -0.75 and\n", "--mean-scores", "true", "--weight", 0)
    assert [one["total_score"] for one in record["hypotheses"]] == [-1.5, -2.25]


@pytest.mark.parametrize(
    ("lists", "options", "best", "message"),
    [
        ("u -100 -9 SAID GOD AND\nu -101 -9 AND GOD SAID\n", [], "u AND GOD SAID", ""),
        ("u -1 said god and\nu -1.5 and god said\n", [], "u and god said", ""),
        ("a-b-2 -2 -1 and god said\na-b-1 -1 -1 said god and\n", [], "a-b and god said", "read as UTTERANCE-RANK"),
        ("u-2 -1 -1 and\nu-1 -1 -1 god\n", ["--weight", 0], "u god", "read as UTTERANCE-RANK"),
        ("u-1 -1 -1 and\nu-2 -1 -1 god\n", ["--ranked-ids", "false"], "u-1 and\nu-2 god", "nothing to choose"),
        ("u-0001 -1 -1 and\nu-0002 -9 -9 god\n", [], "u-0001 and\nu-0002 god", "--ranked-ids true"),
        ("u-0001 -1 -1 and\nu-0002 -99 -99 god\n", ["--ranked-ids", "true"], "u and", ""),
        ("u -4.2 20 and\nu -99 and\n", [], "u 20 and", ""),
        ("u -4.2 20 and\nu -99 22 and\n", ["--score-columns", 1], "u 20 and", "a column too many"),
        ("u 1 and\nu 2 zebra\nu 3 zebras\n", [], "u and", "read as ranks"),
        ("u 0.8 and\nu 0.9 and\nu 1e-9 god\n", [], "u and", "look like probabilities"),
        ("u 100 9 and\nu 300 19 god\n", ["--costs", "true"], "u and", ""),
        ("u -100 -9 and\nu -300 -19 god\n", ["--costs", "true"], "u god", "leave out --costs"),
        ("u 250 and\nu 200 god\n", [], "u and", ""),
        ("u 0.9 and\nu 0.1 and and\n", [], "u and", "look like probabilities"),
        ("u -1 -1 7 days\nu -99 -99 11 days\n", [], "u 7 days", "if that is a column too many"),
    ],
)
def test_layouts_are_read_right_or_warned_of(rescore, lists, options, best, message):
    result = rescore(lists, *options)
    assert result.stdout == f"{best}\n"
    assert message in result.stderr if message else "Warning" not in result.stderr


@pytest.mark.parametrize(("scale", "message"), [(0.01, "--mean-scores true"), (1, ""), (100, "lower --acwt")])
def test_scores_that_do_not_suit_the_default_weights_are_warned_of(rescore, scale, message):
    lists = "".join(f"u{number} {-scale} said god and\nu{number} {-3 * scale} and god said\n" for number in range(20))
    warnings = rescore(lists, call=messages)
    assert message in warnings if message else "Warning" not in warnings


HYPOTHESIS = '{"text": "a", "score": -1}'


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ("\n", "there are no hypotheses"),
        ("u1 -1 -2 a\nu1 -1 b\n", "line 2: expected an utterance, 2 scores"),
        ("u1 -4.2 20 dollars\n", "'20', may be a word"),
        ("u1 -4.2 3.5 percent\nu1 -4.5 35 percent\n", "'35', may be a word"),
        ("u 100.5 9.2 and\nu 300 19 god\n", "add --costs true"),
        ("u 100 and\nu 300 god\n", "add --costs true"),
        ("u 0.31 and\nu 0.35 god\n", "add --costs true"),
        ("u1\xa0-1\xa0a\n", "no-break"),
        (f'# mine\n{{"id": "u", "hypotheses": [{HYPOTHESIS}]}}\n', "line 1: this is not one whole JSON object"),
        ("u1 -1,5 a\n", "'-1,5' is not a number"),
        ("u1 -1 a\nu1 nan b\n", "line 2: the score 'nan' is not finite"),
        ("u1 1 -100.5 -9.1 a\nu2 1 -100.5 -9.3 b\n", "a column too many"),
        ("u1 -1 a <brk> b\n", "<brk> is reserved"),
        ('{\n"id": "u"}\n', "line 1: this is not one whole JSON object"),
        (f'[{{"id": "u", "hypotheses": [{HYPOTHESIS}]}}]\n', "write each utterance on one line"),
        (f'{{"id": "a b", "hypotheses": [{HYPOTHESIS}]}}\n', "is not one word"),
        (f'{{"id": "u", "hypotheses": [{HYPOTHESIS}]}}\n' * 2, "line 2: 'u' has a line already"),
        ('{"id": "u", "hypotheses": ["a"]}\n', "not an object"),
        ('{"id": "u", "hypotheses": [{"text": "a", "score": "-1"}]}\n', 'no number as its "score"'),
        ('{"id": "u", "hypotheses": [{"text": "a", "score": -Infinity}]}\n', "not finite"),
        ('{"id": "u", "hypotheses": [{"words": "a", "score": -1}]}\n', 'no string as "text"'),
        ('{"id": "u", "hypotheses": [{"text": "\\ud800", "score": -1}]}\n', "surrogate"),
    ],
)
def test_bad_lists_are_refused(rescore, lists, message):
    assert message in rescore(lists, call=refusal)


def test_options_that_do_not_fit_are_refused(golden, model, rescore, tmp_path):
    assert "--lang" in refusal("rescore-nbest", model, golden / "lattice/decode", tmp_path / "out")
    assert "give the decode folder" in refusal("rescore-nbest", model, golden / "lattice/decode/lat.1.gz", "-")
    assert "no effect without an n-gram" in rescore(LISTS, "--ngram-weight", 0.5, call=refusal)
    assert "named *.arpa" in rescore(LISTS, models=[golden / "lattice/lang_carpa/G.carpa"], call=refusal)
    assert "add --ref" in rescore(LISTS, "--json", call=refusal)
    assert "is for 2 models, not 1" in rescore(LISTS, "--model-shares", "1,1", call=refusal)
    assert "at least one is above 0" in rescore(LISTS, "--model-shares", "nan", call=refusal)
    assert "backward model cannot" in rescore(LISTS, "--reverse", "true", "--ngram", "lm.arpa", call=refusal)


def test_the_output_may_be_a_link_or_a_pipe_and_never_an_input(model, tmp_path):
    model, lists, link = copy(model, tmp_path / "model"), tmp_path / "lists", tmp_path / "link"
    lists.write_text("u -1 and\n")
    link.symlink_to("target")
    rnnlm("rescore-nbest", model, lists, link)
    assert link.is_symlink() and (tmp_path / "target").read_text() == "u and\n"

    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        rnnlm("rescore-nbest", model, "-", tmp_path / "pipe", input="u -1 and\n")
        assert pipe.read() == "u and\n"

    for output in (lists, model / "config/words.txt"):
        assert "would overwrite an input" in refusal("rescore-nbest", model, lists, output)
    assert "would overwrite an input" in refusal("rescore-nbest", "--output-nbest", lists, model, lists, link)
