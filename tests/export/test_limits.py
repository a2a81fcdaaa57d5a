"""What an export's size follows, and models that lack something."""

import json

import pytest
from support import copy, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.cli import scoring


def test_the_default_size_of_an_arpa_file_follows_the_text_and_every_word_has_a_backoff(trained_original, tmp_path):
    figures = json.loads(run("export-arpa", "--json", "--sample-words", 60_000, trained_original, tmp_path / "lm.arpa"))
    assert 10_000 < sum(figures["ngrams"][1:]) < 6 * 9000
    unigrams = (tmp_path / "lm.arpa").read_text().split("\\1-grams:\n")[1].split("\n\n")[0].splitlines()
    assert {len(line.split("\t")) for line in unigrams} == {3}  # pyctcdecode reads only such lines as words


def test_a_vosk_model_with_no_row_for_brk_exports_to_another(golden, tmp_path):
    first, second = (copy(golden / "vosk-toy/model", tmp_path / name) for name in "ab")
    run("export-vosk", golden / "tdnn_lstm/exp", first)
    rows = (first / "rnnlm/word_feats.txt").read_text().splitlines(keepends=True)
    assert f"--brk-symbol={len(rows) - 1}" in (first / "rnnlm/special_symbol_opts.conf").read_text()
    (first / "rnnlm/word_feats.txt").write_text("".join(rows[:-1]))
    run("export-vosk", first, second)
    scores = [rnnlm.load(vosk).score("ab ba", normalize=False) for vosk in (first, second)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_running_out_of_memory_is_a_sentence(golden, monkeypatch):
    monkeypatch.setattr(scoring, "_open", lambda *_: bytearray(1 << 60))
    assert "not enough memory" in refusal("score", golden / "tdnn_lstm/exp", "-", input="amen\n")
