import importlib.util
import json
import subprocess
import sys

import pytest
from support import contents, copy, refusal, write_symbols
from support import rnnlm as run

import rnnlm
from rnnlm.model.final_model import load_final_model
from rnnlm.text.spelling import SpellingModel, count_letters

RECOGNISE = """
import sys, vosk, wave
recogniser = vosk.KaldiRecognizer(vosk.Model(sys.argv[1]), 16000)
recogniser.SetMaxAlternatives(50)
recogniser.AcceptWaveform(wave.open(sys.argv[2]).readframes(10**6))
print(recogniser.FinalResult())
"""


@pytest.fixture
def toy(golden, tmp_path):
    return copy(golden / "vosk-toy/model", tmp_path / "vosk")


@pytest.fixture
def recognise(golden, toy):
    """Real Vosk's hypotheses and their scores, best first."""
    if not importlib.util.find_spec("vosk"):
        pytest.skip("vosk is not installed")

    def hypotheses():
        command = [sys.executable, "-c", RECOGNISE, toy, golden / "vosk-toy/tones.wav"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return {one["text"].strip(): one["confidence"] for one in json.loads(result.stdout)["alternatives"]}

    return hypotheses


def model_that_prefers(sentence, folder, small_xconfig, features):
    folder.mkdir()
    # "dab" is left out, so that the graph has a word that the model lacks, and "extra" is not in the graph.
    (folder / "text.txt").write_text("\n".join([sentence] * 1000 + ["ab ba bad cad extra tone"] * 2))
    rnnlm.prepare(folder / "text.txt", folder / "exp", xconfig=small_xconfig, features=features)
    rnnlm.train(folder / "exp", num_epochs=4, minibatch_size=128)
    return folder / "exp"


def test_real_vosk_follows_the_exported_model(toy, recognise, small_xconfig, tmp_path):
    # The tones sound like the graph's word 1 and no other, so what an LM can decide is how often that word is said.
    (toy / "graph/words.txt").write_text((toy / "graph/words.txt").read_text().replace("<unk>", "tone"))
    assert next(iter(recognise())) == "tone tone tone tone"
    run("export-vosk", model_that_prefers("tone tone tone tone tone", tmp_path / "a", small_xconfig, True), toy)
    assert next(iter(recognise())) == "tone tone tone tone tone"
    output = run("export-vosk", model_that_prefers("cad", tmp_path / "b", small_xconfig, False), toy)
    assert next(iter(recognise())) == "tone"
    assert "rnnlm.backup.1" in output and "MB more memory" in output and "graph lacks them: extra (2) " in output
    assert rnnlm.load(toy).suggest(n=1)[0].word == "cad"


@pytest.mark.parametrize("name", ["tdnn_lstm", "lstm_words"])
def test_an_export_scores_as_its_source_with_unknown_words_priced_by_spelling(golden, toy, recognise, name):
    (toy / "graph/words.txt").write_text(
        "<eps> 0\n[unk] 1\nzebra 2\nthe 3\nquux 4\nlord 5\nand 6\n#0 7\n<s> 8\n</s> 9\n"
    )
    run("export-vosk", golden / name / "exp", toy)
    source = rnnlm.load(golden / name / "exp")
    spelling = SpellingModel(count_letters(load_final_model(golden / name / "exp")[1].known_words))
    for exported in map(rnnlm.load, (toy, toy / "rnnlm")):
        expected = source.score("and <unk> the lord", normalize=False) + spelling.log_prob("zebra")
        assert exported.score("and zebra the lord", normalize=False) == pytest.approx(expected, abs=1e-4)
        assert "zebra" in exported and "said" not in exported
    assert recognise()


def test_an_export_that_vosk_would_ignore_or_misuse_is_refused(golden, toy, tmp_path):
    assert "has no RNNLM" in refusal("score", toy, "-", input="ab\n")
    backward = copy(golden / "tdnn_lstm/exp", tmp_path / "backward")
    (backward / "config/text.conf").write_text("reverse=true\n")
    assert "backward model" in refusal("export-vosk", backward, toy)
    assert "only a small model's Gr.fst" in refusal("export-vosk", "--first-pass", "true", backward, toy)
    assert "add --first-pass true" in refusal("export-vosk", "--max-ngrams", 99, backward, toy)
    (toy / "rescore/G.carpa").unlink()
    assert "silently ignore" in refusal("export-vosk", golden / "tdnn_lstm/exp", toy)
    assert not list(toy.glob("*rnnlm*"))


def test_one_penalty_can_take_the_place_of_the_spelling(golden, toy):
    (toy / "graph/words.txt").write_text("<eps> 0\nzebra 1\nthe 2\n")  # and no marks, which the export adds
    run("export-vosk", "--unk-penalty", 2.5, golden / "lstm_words/exp", toy)
    expected = rnnlm.load(golden / "lstm_words/exp").score("the <unk>", normalize=False) - 2.5
    assert rnnlm.load(toy).score("the zebra", normalize=False) == pytest.approx(expected, abs=1e-4)


WORDS = ["<eps>", "<unk>", "and", "the", "lord", "#0", "<s>", "</s>"]


@pytest.mark.parametrize(
    ("words", "has_checksum"),
    [
        ([*WORDS[:3], "new", *WORDS[3:]], True),
        ([*WORDS[:3], "new", *WORDS[3:]], False),
        ([*WORDS, "<brk>", "new"], False),
        ([*WORDS[:3], "lord", "the", *WORDS[5:]], True),
    ],
)
def test_a_graph_with_other_words_than_at_the_export_is_noticed(golden, toy, words, has_checksum):
    write_symbols(toy / "graph/words.txt", WORDS)
    run("export-vosk", golden / "lstm_words/exp", toy)
    if not has_checksum:  # as in the RNNLM that a model comes with
        (toy / "rnnlm/graph_words.sha256").unlink()
    run("score", toy, "-", input="the lord\n")
    write_symbols(toy / "graph/words.txt", words)
    assert "graph/words.txt: its words no longer match" in refusal("score", toy, "-", input="the lord\n")


def test_an_old_flat_model_is_exported_to(golden, toy):
    write_symbols(toy / "graph/words.txt", WORDS)
    for name in ("am/final.mdl", "graph/HCLG.fst", "graph/words.txt"):
        (toy / name).rename(toy / name.split("/")[1])
    run("export-vosk", golden / "lstm_words/exp", toy)
    assert rnnlm.load(toy).score("the lord", normalize=False) == pytest.approx(
        rnnlm.load(golden / "lstm_words/exp").score("the lord", normalize=False), abs=1e-4
    )


def test_restoring_brings_back_the_models_own_rnnlm(golden, toy):
    write_symbols(toy / "graph/words.txt", WORDS)
    (toy / "rnnlm").mkdir()
    (toy / "rnnlm/final.raw").write_text("its own")
    before = contents(toy)
    for _ in range(2):
        run("export-vosk", golden / "lstm_words/exp", toy)
    run("restore-vosk", toy)
    assert contents(toy) == before
    assert "nothing to undo" in refusal("restore-vosk", toy)
