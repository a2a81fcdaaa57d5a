import json

import pytest
from support import invoke, kaldi_paths, refusal, rnnlm, shell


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


def test_tuning_prints_the_grid_and_uses_its_best(golden, tmp_path):
    (tmp_path / "lists").write_text(LISTS)
    (tmp_path / "ref").write_text("u1 and god said\nu2 amen\n")
    files = [golden / "tdnn_lstm/exp", tmp_path / "lists", tmp_path / "out"]
    _, header, *rows, last = rnnlm("rescore-nbest", "--weight", 0, "--ref", tmp_path / "ref", *files).splitlines()
    assert len(rows) == 11 and set(rows[0].split()[1:]) == {"75.00"} and "0.1" in header.split()
    assert "".join(rows).count("*25.00") == 1
    tuned = (tmp_path / "out").read_text()
    rnnlm("rescore-nbest", *last.split(": ")[-1].split(), *files)
    assert (tmp_path / "out").read_text() == tuned == "u1 and god said\nu2\n"


def test_bad_lists_are_refused(golden, tmp_path):
    model, lists = golden / "tdnn_lstm/exp", tmp_path / "lists"
    lists.write_text("u1 -1 -2 a\nu1 -1 b\n")
    assert "line 2: expected an utterance, 2 scores" in refusal("rescore-nbest", model, lists, tmp_path / "out")
    assert "would overwrite" in refusal("rescore-nbest", model, lists, lists)
    assert "--lang" in refusal("rescore-nbest", model, golden / "lattice/decode", tmp_path / "out")


@pytest.fixture
def transcripts(tmp_path):
    (tmp_path / "ref").write_text("".join(f"u{number} a b c d e\n" for number in range(30)))
    outputs = ["a b c d e", "a x c d e", "b c d e", "a b c d e f g", ""]
    (tmp_path / "bad").write_text("".join(f"u{number} {outputs[number % 5]}\n" for number in range(30)))
    (tmp_path / "good").write_text("".join(f"u{number} {outputs[number % 2]}\n" for number in reversed(range(30))))
    return tmp_path


def test_wer_worked_by_hand(transcripts):
    first, second, verdict = rnnlm("wer", *(transcripts / name for name in ("ref", "bad", "good"))).splitlines()
    assert first.startswith("%WER 36.00 [ 54 / 150, 12 ins, 36 del, 6 sub ]")
    assert second.startswith("%WER 10.00 [ 15 / 150, 0 ins, 0 del, 15 sub ]")
    assert "100.0%" in verdict


def test_wer_and_its_interval_are_kaldis(kaldi, transcripts):
    (ours,) = json.loads(rnnlm("wer", "--json", transcripts / "ref", transcripts / "bad"))["systems"]
    fields = shell("compute-wer-bootci ark:ref ark:bad", cwd=transcripts).replace(",", " ").split()
    assert ours["wer"] == pytest.approx(float(fields[2]), abs=0.5)
    assert ours["interval"] == pytest.approx([float(fields[-3]), float(fields[-2])], abs=1)


def test_a_missing_utterance_counts_as_deleted(transcripts):
    (transcripts / "one").write_text("u0 a b c d e\nstranger a\n")
    result = invoke("wer", transcripts / "ref", transcripts / "one")
    assert "145 del" in result.stdout and "29 utterances" in result.stderr and "'stranger'" in result.stderr
    (transcripts / "one").write_text("a b c\n")
    assert "none of the references' utterances" in refusal("wer", transcripts / "ref", transcripts / "one")


@pytest.mark.parametrize("acwt", [0.1, 2.0])
def test_wer_of_a_decode_folder_takes_the_best_paths(golden, tmp_path, acwt):
    (tmp_path / "ref").write_text(spelt_best(golden, "in", acwt))
    output = rnnlm(
        "wer", "--lang", golden / "lattice/lang_fst", "--acwt", acwt, tmp_path / "ref", golden / "lattice/decode"
    )
    assert output.startswith("%WER 0.00 ")
