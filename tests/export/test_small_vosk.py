"""Both routes into a small model, in which "flour" and "flower" sound alike, heard by real Vosk."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from support import DATA, ROOT, contents, copy, invoke, refusal, shell
from support import rnnlm as run

import rnnlm
from rnnlm.export.vosk.grammar import VoskGrammar
from rnnlm.formats.fst.grammar_file import read_grammar, write_grammar
from rnnlm.formats.vosk import VoskDir, read_word_ids

TOY = DATA / "vosk-small-toy"
TEXT = ["buy the flour today", "pick the flower today"] * 300 + ["buy yeast"] * 20 + ["some barley"] * 30
MARKS = ("<s>", "</s>")
FIRST_PASS = ("--first-pass", "true", "--sample-words", 500)
BEFORE, AFTER = ["buy the flower today", "pick the flower today"], ["buy the flour today", "pick the flower today"]
# It sees the word that decides at once, and so learns in fewer steps than an LSTM.
TWO_WORD_NETWORK = """\
input name=input dim=24
relu-renorm-layer name=context dim=48 input=Append(0, IfDefined(-1))
output-layer name=output include-log-softmax=false dim=24
"""
RECOGNISE = """
import json, sys, vosk, wave
model = vosk.Model(sys.argv[1])
for name in sys.argv[2:]:
    recogniser = vosk.KaldiRecognizer(model, 16000)
    recogniser.AcceptWaveform(wave.open(name).readframes(10**6))
    print(json.loads(recogniser.FinalResult())["text"])
"""


def heard(vosk):
    if not importlib.util.find_spec("vosk"):
        pytest.skip("vosk is not installed")
    command = [sys.executable, "-c", RECOGNISE, vosk, TOY / "buy.wav", TOY / "pick.wav"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def grammar_of(vosk, name="graph/Gr.fst"):
    return VoskGrammar.read(vosk / name, read_word_ids(VoskDir(vosk))).model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baking")
    (folder / "text.txt").write_text("\n".join(TEXT))
    (folder / "xconfig").write_text(TWO_WORD_NETWORK)
    rnnlm.prepare(folder / "text.txt", folder / "exp", xconfig=folder / "xconfig", vocab=TOY / "model", features=False)
    rnnlm.train(folder / "exp", num_epochs=4, minibatch_size=64, word_dropout=0, embedding_lrate_factor=1)
    return folder / "exp"


@pytest.fixture
def vosk(tmp_path):
    return copy(TOY / "model", tmp_path / "vosk")


def with_symbols(vosk, change):
    grammar = read_grammar(vosk / "graph/Gr.fst")
    write_grammar(vosk / "graph/Gr.fst", replace(grammar, symbols=change(grammar.symbols)))


FORMS = {
    "ngram": lambda vosk: None,
    "const": lambda vosk: shutil.copytree(TOY / "const", vosk, dirs_exist_ok=True),
    "vector": lambda vosk: shutil.copy(TOY / "rescoring/rescore/G.fst", vosk / "graph/Gr.fst"),
    "no marks": lambda vosk: with_symbols(vosk, lambda ids: {word: ids[word] for word in ids if word not in MARKS}),
}


def test_the_old_grammar_prefers_the_other_homophone(vosk):
    assert heard(vosk) == BEFORE


@pytest.mark.parametrize(
    ("form", "route"),
    [
        *((form, FIRST_PASS) for form in ("ngram", "const", "vector")),
        *((form, ()) for form in ("ngram", "const", "no marks")),
    ],
)
def test_each_route_turns_a_homophone_and_is_undone_to_the_byte(model, vosk, form, route):
    FORMS[form](vosk)
    before = contents(vosk)
    output = run("export-vosk", *route, model, vosk)
    assert heard(vosk) == AFTER
    assert "graph lacks them: barley (30) yeast (20) " in output
    run("restore-vosk", vosk)
    assert contents(vosk) == before and {path.name for path in vosk.iterdir()} == {"am", "conf", "graph"}


def test_the_new_grammar_is_near_the_old_size_and_keeps_general_speech(model, vosk):
    old, size = grammar_of(vosk), (vosk / "graph/Gr.fst").stat().st_size
    figures = json.loads(run("export-vosk", "--json", *FIRST_PASS, model, vosk))["grammar"]
    new = grammar_of(vosk)
    assert figures["ngrams"] == len(new) <= 1.1 * len(old) and (vosk / "graph/Gr.fst").stat().st_size < 1.1 * size
    assert figures["dev_perplexity"] < figures["old_dev_perplexity"]
    general = [["bake", "with", "some", "rye", "flour"]]
    assert (new.score_sentences(general) - old.score_sentences(general)).mean() > -1.5  # ln 0.3, and some pruning
    # Words that the lexicon lacks were the model's unknown word, which must not become likelier.
    assert new.score_sentences([["some", "[unk]"]])[1] < old.score_sentences([["some", "[unk]"]])[1]
    run("export-vosk", *FIRST_PASS, "--max-ngrams", 30, model, vosk)
    assert len(grammar_of(vosk)) == 30
    assert "raise --max-ngrams" in refusal("export-vosk", *FIRST_PASS, "--max-ngrams", 5, model, vosk)


def test_a_second_export_starts_from_the_original_and_renews_our_rescoring_files(model, vosk):
    before = contents(vosk)
    run("export-vosk", *FIRST_PASS, model, vosk)
    first = (vosk / "graph/Gr.fst").read_bytes()
    run("export-vosk", model, vosk)
    run("export-vosk", *FIRST_PASS, "--mix-weight", 0.9, model, vosk)
    assert (vosk / "graph/Gr.fst").read_bytes() != first
    assert grammar_of(vosk, "rescore/G.fst").log_probs.tolist() == grammar_of(vosk).log_probs.tolist()
    run("export-vosk", *FIRST_PASS, model, vosk)
    assert (vosk / "graph/Gr.fst").read_bytes() == first
    assert heard(vosk) == AFTER
    run("restore-vosk", vosk)
    assert contents(vosk) == before


def test_the_models_own_rescoring_files_are_kept(model, vosk):
    own = contents(copy(TOY / "rescoring/rescore", vosk / "rescore"))
    for route in (FIRST_PASS, ()):
        run("export-vosk", *route, model, vosk)
        assert heard(vosk) == AFTER
    run("restore-vosk", vosk)
    assert contents(vosk / "rescore") == own


def test_a_grammar_that_the_user_replaced_is_never_overwritten(model, vosk):
    run("export-vosk", *FIRST_PASS, model, vosk)
    FORMS["vector"](vosk)
    before = contents(vosk)
    assert "move the other away" in refusal("export-vosk", *FIRST_PASS, model, vosk)
    assert "move the other away" in refusal("restore-vosk", vosk)
    assert contents(vosk) == before


@pytest.mark.parametrize("moves_made", [0, 1])
def test_an_export_that_was_stopped_can_be_undone(model, vosk, monkeypatch, moves_made):
    before, move, targets = contents(vosk), os.replace, [vosk / "graph/Gr.fst", vosk / "words_not_in_graph.txt"]

    def move_until_stopped(source, target):
        if os.fspath(target) == str(targets[moves_made]):
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", move_until_stopped)
        assert invoke("export-vosk", *FIRST_PASS, "--distil", "false", model, vosk).exit_code != 0
    run("restore-vosk", vosk)
    assert contents(vosk) == before


def test_a_lexicon_in_capitals_gets_the_same_grammar(model, vosk, tmp_path):
    capitals = copy(vosk, tmp_path / "capitals")
    with_symbols(capitals, lambda ids: {word if word == "<eps>" else word.upper(): ids[word] for word in ids})
    for folder in (vosk, capitals):
        run("export-vosk", *FIRST_PASS, "--distil", "false", model, folder)
    assert grammar_of(capitals).log_probs.tolist() == grammar_of(vosk).log_probs.tolist()


def test_a_model_that_shares_no_word_with_the_lexicon_is_noticed(model, vosk):
    with_symbols(vosk, lambda ids: {word if word == "<eps>" else f"{word}_": ids[word] for word in ids})
    assert "Vosk has none of its words" in refusal("export-vosk", *FIRST_PASS, model, vosk)
    assert "Vosk lacks 100% of the words of its text" in invoke("export-vosk", model, vosk).stderr


def test_the_rnnlm_of_another_program_is_read_by_the_grammars_own_symbols(vosk):
    copy(TOY / "rescoring/rnnlm", vosk / "rnnlm")
    (vosk / "graph/words.txt").write_text("<eps> 0\nignored 1\n")
    # Its hand-set weights give every word -3, but "flour" 0 two words after "buy".
    assert rnnlm.load(vosk).score("buy the flour", normalize=False) == pytest.approx(-9)


def test_a_model_of_units_is_refused_with_the_reason(model, vosk, small_xconfig, tmp_path):
    rnnlm.prepare(model.parent / "text.txt", tmp_path / "exp", xconfig=small_xconfig, units="chars")
    rnnlm.train(tmp_path / "exp", num_epochs=1)
    for route in (FIRST_PASS, ()):
        assert "one score for each whole word" in refusal("export-vosk", *route, tmp_path / "exp", vosk)


def test_the_recipe_goes_from_prose_to_what_vosk_hears(vosk, tmp_path):
    (tmp_path / "my text.txt").write_text("Buy the flour today. Pick the flower, today!\n" * 100)
    shell(f"RNNLM_NUM_EPOCHS=2 {ROOT}/egs/vosk/run.sh --preset tiny --dir exp {vosk} 'my text.txt'", cwd=tmp_path)
    assert heard(vosk) == AFTER
