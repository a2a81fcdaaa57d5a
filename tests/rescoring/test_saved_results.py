"""Lists and weights that rescoring wrote mean the same when they are read again."""

import json
from pathlib import Path

import pytest
from support import refusal
from support import rnnlm as run

LISTS = "u1 -1 and he said\nu1 -3 and zebulon said\nu2 -1 said god and\nu2 -2 and god said\n"


@pytest.fixture
def model(golden, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lists").write_text(LISTS)
    Path("ref").write_text("u1 and zebulon said\nu2 and god said\n")
    return golden / "tdnn_lstm/exp"


def totals(path):
    records = map(json.loads, Path(path).read_text().splitlines())
    return {(record["id"], one["text"]): one["total_score"] for record in records for one in record["hypotheses"]}


def test_output_lists_rescore_to_the_same_totals(golden, model):
    Path("two").write_text("u 10.5 5.5 said god and\nu 11.5 6.5 and god said\n")
    lattices = ["--lang", golden / "lattice/lang_carpa", model, golden / "lattice/decode"]
    for source in (lattices, ["--costs", "true", model, "two"], ["--mean-scores", "true", model, "lists"]):
        run("rescore-nbest", "--output-nbest", "first.jsonl", *source, "-")
        run("rescore-nbest", "--output-nbest", "second.jsonl", model, "first.jsonl", "-")
        assert totals("second.jsonl") == pytest.approx(totals("first.jsonl"), abs=1e-4)


def test_tuned_weights_keep_their_hot_words_and_refuse_other_models(golden, model):
    other = golden / "lstm_words/exp"
    Path("hot").write_text("zebulon :20\n")
    run("rescore-nbest", "--ref", "ref", "--hotwords", "hot", model, other, "lists", "out")
    assert "zebulon" in run("rescore-nbest", "--config", "out.conf", model, other, "lists", "-")
    for models in ([other, model], [model, model]):
        assert "tuned for other models" in refusal("rescore-nbest", "--config", "out.conf", *models, "lists", "-")
    run("rescore-nbest", "--config", "out.conf", "--tuned-for", "", other, model, "lists", "-")
    run("export", model, "slim")
    assert run("rescore-nbest", "--config", "out.conf", "slim", other, "lists", "-") == Path("out").read_text()


def test_weights_from_lattices_refuse_lists_with_one_score(golden, model):
    source = ["--lang", golden / "lattice/lang_carpa", model, golden / "lattice/decode"]
    run("rescore-nbest", *source, "ref_of_lattices")
    run("rescore-nbest", "--ref", "ref_of_lattices", *source, "out")
    assert "line 1" in refusal("rescore-nbest", "--config", "out.conf", model, "lists", "-")


def test_tuning_again_keeps_weights_that_the_user_has_edited(model):
    for _ in range(2):
        run("rescore-nbest", "--ref", "ref", model, "lists", "out")
    edited = Path("out.conf").read_text().replace("\nweight=", "\nweight=0.1 # ")
    Path("out.conf").write_text(edited)
    assert "--output-config" in refusal("rescore-nbest", "--ref", "ref", model, "lists", "out")
    assert Path("out.conf").read_text() == edited


def test_wer_counts_terms_that_are_heard_and_made_up(model):
    Path("hyp").write_text("u1 And Zebulon said.\nu2 Zebulon got said\n")
    Path("terms").write_text("zebulon :3\nGod said\n")
    assert "terms: 1 of 2 heard (recall 50.0%), 1 false alarm" in run("wer", "--terms", "terms", "ref", "hyp")
