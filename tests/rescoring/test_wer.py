import json
import random
import subprocess
import sys

import kaldialign
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import invoke, refusal, rnnlm, shell

from rnnlm.rescoring.word_errors import comparing, edit_distance

WORDS = st.lists(st.sampled_from("abcd"), max_size=12)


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


@pytest.fixture
def compare(tmp_path):
    def run(references, hypotheses, *options, suffix=".txt", call=invoke):
        paths = tmp_path / f"ref{suffix}", tmp_path / f"hyp{suffix}"
        paths[0].write_text(references)
        paths[1].write_text(hypotheses)
        return call("wer", *options, *paths)

    return run


def test_samples_with_no_words_leave_the_interval_finite(compare):
    output = compare("u1 the cat sat\nu2\nu3\n", "u1 the cat sat\nu2 a dog\nu3\n", "--json").stdout
    (system,) = json.loads(output, parse_constant=pytest.fail)["systems"]
    assert system["wer"] == pytest.approx(200 / 3) and system["interval"][0] < system["wer"] < system["interval"][1]
    assert json.loads(compare("u a b\n", "u a\n", "--json").stdout)["systems"][0]["interval"] is None


def test_sclites_files_are_read(compare):
    references = "the cat sat (a-1)\na dog ran (a-2)\n(a-3)\n"
    assert "[ 1 / 6," in compare(references, references.replace("a dog", "one dog")).stdout
    assert "[ 1 / 2," in compare("a dog (u)\n", "one dog (u)\n", suffix=".trn").stdout
    assert "[ 1 / 2," in compare("u dog (noise)\n", "u fog (noise)\n").stdout


@pytest.mark.parametrize("references", ["u it's twenty one miles\n", "u IT'S TWENTY ONE MILES\n"])
def test_another_form_of_text_is_warned_of_or_normalized(compare, references):
    assert "add --normalize true" in compare(references, "u It’s 21 Miles.\n").stderr
    result = compare(references, "u It’s 21 Miles.\n", "--normalize", "true")
    assert result.stdout.startswith("%WER 0.00 [ 0 / 4,") and not result.stderr


def test_a_model_gives_its_own_form(compare, golden):
    model = golden / "tdnn_lstm/exp"
    assert (
        "[ 0 / 3," in compare("u and god said\n", "u And God said,\n", "--normalize", "true", "--model", model).stdout
    )
    assert "add --normalize true" in compare("u a\n", "u a\n", "--model", model, call=refusal)


@given(WORDS, st.lists(WORDS, min_size=1, max_size=4))
def test_both_quick_counts_of_errors_are_kaldialigns(reference, hypotheses):
    expected = [kaldialign.edit_distance(reference, words)["total"] for words in hypotheses]
    assert edit_distance.errors_of_each(reference, hypotheses).tolist() == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edit_distance, "_MAX_CELLS", 12)
        edits = edit_distance.count_edits(reference, hypotheses[0])
    assert edits.total == expected[0]
    assert edits.insertions - edits.deletions == len(hypotheses[0]) - len(reference)


def test_a_long_utterance_is_counted_exactly_and_a_longer_one_refused(compare, monkeypatch):
    chance = random.Random(0)
    reference = [f"w{chance.randrange(500)}" for _ in range(20_000)]
    hypothesis = [
        "x" if position % 10 == 0 else word for position, word in enumerate(reference) if position % 100 != 55
    ]
    texts = f"u {' '.join(reference)}\n", f"u {' '.join(hypothesis)}\n"
    assert "[ 2200 / 20000, 0 ins, 200 del, 2000 sub ]" in compare(*texts).stdout
    monkeypatch.setattr(comparing, "MAX_UNITS", 10_000)
    assert "'u' has over 10,000 words" in compare(*texts, call=refusal)


def test_only_counting_errors_imports_kaldialign():
    modules = "rnnlm.cli.main, rnnlm.rescoring.nbest.rescore, rnnlm.rescoring.lattices.rescore, rnnlm.rescoring.wer"
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules['kaldialign'] = None; import {modules}"], check=True
    )


@pytest.mark.parametrize(
    ("references", "hypotheses", "options", "result"),
    [
        ("u the ferry isn't late", "u “The Ferry isn’t late.”", [], "%WER 0.00 [ 0 / 4,"),
        ("u the ferry", "u The ferry.", ["--normalize", "false"], "%WER 100.00 [ 2 / 2,"),
        (
            "u OK, um, the colour's all right",
            "u Okay the colour's alright",
            ["--normalize", "true"],
            "%WER 0.00 [ 0 / 5,",
        ),
        (
            "u O.K. I'm gonna analyse it",
            "u okay I'm going to analyze it",
            ["--normalize", "true"],
            "%WER 0.00 [ 0 / 6,",
        ),
        ("u um zwölf äh früh", "u zwölf früh", ["--normalize", "true"], "%WER 33.33 [ 1 / 3,"),
        (
            "u a <unk> <X>b</X> <UNIN/>",
            "u [ Silence ] a (soft music) b [BLANK_AUDIO] ♪",
            ["--normalize", "true"],
            "%WER 0.00 [ 0 / 2,",
        ),
        ("u a b\nv IGNORE_TIME_SEGMENT_IN_SCORING", "u a b\nv thank you", [], "%WER 0.00 [ 0 / 2,"),
        ("u at noon", "u <|en|><|0.00|> at noon<|2.48|>", ["--normalize", "true"], "%WER 0.00 [ 0 / 2,"),
        ("u pre\u0300s du marché", "u près du marche\u0301", ["--normalize", "false"], "%WER 0.00 [ 0 / 3,"),
        ("<s> a b </s> (u)\n<s> c </s> (v)", "a x (u -8120)\nc (v -65)", [], "%WER 33.33 [ 1 / 3,"),
        ("u नाव चलती है", "u नाव चलता है", ["--normalize", "true"], "%WER 33.33 [ 1 / 3,"),
        ("u 我们 今天 去 北京", "u 我们今天，去背景。", [], "%CER 28.57 [ 2 / 7,"),
        ("u 我们 今天 去 北京", "u 我们 今天 去 背景", ["--characters", "false"], "%WER 25.00 [ 1 / 4,"),
        ("u 明日は雨です", "u 明日は飴です。", ["--normalize", "true"], "%CER 16.67 [ 1 / 6,"),
        ("u ไป ตลาด", "u ไปตลาด", [], "%CER 0.00 [ 0 / 6,"),
    ],
)
def test_what_counts_as_an_error(compare, references, hypotheses, options, result):
    found = compare(references, hypotheses, *options)
    assert found.stdout.startswith(result) and not found.stderr


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (";; a comment\ncall 1 anna 0.00 2.10 the ferry\n", "STM"),
        ("call A 0.00 0.35 the\ncall A 0.40 0.35 ferry\n", "CTM"),
    ],
)
def test_nists_timed_files_are_refused_by_name(compare, lines, name):
    assert name in compare(lines, "call the ferry\n", call=refusal)
    assert name in compare("call the ferry\n", lines, call=refusal)


def test_pieces_are_joined_for_references_by_recording(compare, tmp_path):
    references, pieces = "r a b c d\ns e\n", "r2 c x\nr1 a b\ns1 e\n"
    assert "add --segments" in compare(references, pieces, call=refusal)
    (tmp_path / "segments").write_text("r1 r 9.5 10\nr2 r 10 11\ns1 s 0 1\n")
    assert "[ 1 / 5," in compare(references, pieces, "--segments", tmp_path / "segments").stdout
    records = [
        {"id": key, "recording": key[0], "hypotheses": [{"text": text, "score": -1}, {"text": "", "score": -2}]}
        for key, text in (("r1", "a b"), ("s1", "e"), ("r2", "c x"))
    ]
    assert "[ 1 / 5," in compare(references, "".join(f"{json.dumps(one)}\n" for one in records)).stdout


@given(WORDS, st.lists(st.lists(WORDS, min_size=1, max_size=2), min_size=1, max_size=4))
def test_a_reference_is_cut_without_changing_the_errors_of_the_first_pass(reference, lists):
    pieces = edit_distance.cut_reference(reference, lists, [0] * len(lists))
    assert [word for piece in pieces for word in piece] == reference
    whole = kaldialign.edit_distance(reference, [word for first, *_ in lists for word in first])["total"]
    assert sum(kaldialign.edit_distance(piece, first)["total"] for piece, (first, *_) in zip(pieces, lists)) == whole


def test_words_that_were_left_out_go_to_the_list_that_has_them():
    lists = [[["a"], ["a", "b"]], [["d"], ["c", "d"]]]
    assert edit_distance.cut_reference(list("abcd"), lists, [0, 0]) == [["a", "b"], ["c", "d"]]


def test_a_no_break_space_parts_words(tmp_path):
    (tmp_path / "ref").write_text("u Dr.\u00a0Watson came\n")
    assert rnnlm("wer", tmp_path / "ref", "-", input="u dr watson came\n").startswith("%WER 0.00")


def test_transcripts_take_their_recordings_from_the_lists_beside_them(tmp_path):
    lists = [{"id": key, "recording": "r", "hypotheses": [{"text": text, "score": -1}]} for key, text in ("ax", "bd")]
    (tmp_path / "lists").write_text("".join(f"{json.dumps(one)}\n" for one in lists))
    (tmp_path / "best").write_text("a c\nb d\n")
    (tmp_path / "ref").write_text("r c d\n")
    report = json.loads(rnnlm("wer", "--json", *(tmp_path / name for name in ("ref", "lists", "best"))))
    assert [system["wer"] for system in report["systems"]] == [50, 0]
