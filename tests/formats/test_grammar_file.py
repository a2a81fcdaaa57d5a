"""Grammars, against OpenFst's and Kaldi's programs and the files that they wrote."""

import contextlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, shell, write_symbols

from rnnlm.errors import RnnlmError
from rnnlm.export.vosk.grammar import VoskGrammar
from rnnlm.formats.fst.grammar_file import GrammarFile, read_grammar, write_grammar
from rnnlm.formats.fst.openfst import read_output_symbols
from rnnlm.formats.symbols import read_symbol_ids
from rnnlm.ngram.arpa_file import read_arpa, write_arpa
from rnnlm.ngram.best_path import raise_to_backoff
from rnnlm.ngram.fst import fst_of
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.ngram.pruning import prune

TOY = DATA / "vosk-small-toy"
FILES = {
    "ngram": TOY / "model/graph/Gr.fst",
    "const": TOY / "const/graph/Gr.fst",
    "vector": TOY / "rescoring/rescore/G.fst",
}
WORDS = [f"w{index}" for index in range(40)]


def toy_ids(fst_type):
    return read_output_symbols(FILES[fst_type]) or read_symbol_ids(TOY / "const/graph/words.txt")


def random_sentences(words, count=300):
    rng = np.random.default_rng(0)
    probs = 1 / np.arange(1, len(words) + 1) ** 1.5
    return [rng.choice(words, rng.integers(9), p=probs / probs.sum()).tolist() for _ in range(count)]


def assert_same_scores(model, expected, words):
    sentences = random_sentences(words)
    np.testing.assert_allclose(model.score_sentences(sentences), expected.score_sentences(sentences), atol=1e-4)


@pytest.fixture
def openfst(kaldi):
    """Runs OpenFst's programs with their plug-in for the ngram type."""
    plug_ins = Path(shutil.which("fstconvert")).resolve().parents[1] / "lib/fst"
    return lambda command, **options: shell(command, env=os.environ | {"LD_LIBRARY_PATH": str(plug_ins)}, **options)


@pytest.fixture
def pruned(tmp_path):
    """A pruned 4-gram, also as lm.arpa, with a words.txt whose order is not the model's."""
    words = ["<s>", "</s>", *WORDS]
    text = [words.index(word) for sentence in random_sentences(WORDS, 400) for word in ("<s>", *sentence, "</s>")]
    model = prune(kneser_ney(words, np.array(text, np.int32), 4), 700)
    assert min(model.counts) > 20
    with (tmp_path / "lm.arpa").open("wb") as file:
        write_arpa(file, model)
    write_symbols(tmp_path / "words.txt", [*reversed(WORDS), "#0", "<s>", "</s>"])
    return model, read_symbol_ids(tmp_path / "words.txt")


@pytest.mark.parametrize("fst_type", FILES)
def test_each_type_reads_as_the_arpa_file_that_it_was_made_from(fst_type):
    grammar, expected = VoskGrammar.read(FILES[fst_type], toy_ids(fst_type)), read_arpa(TOY / "old.arpa")
    assert grammar.file.fst_type == fst_type and grammar.model.counts == [13, 16, 15]
    assert_same_scores(grammar.model, expected, ["the", "flour", "today", "buy", "bake", "with", "[unk]", "flower"])


@pytest.mark.parametrize("fst_type", FILES)
def test_openfst_reads_a_rewritten_file_as_the_same_fst(fst_type, openfst, tmp_path):
    write_grammar(tmp_path / "new", read_grammar(FILES[fst_type]))
    assert f" {fst_type}\n" in openfst(f"fstinfo {tmp_path}/new")
    for name, path in (("a", FILES[fst_type]), ("b", tmp_path / "new")):
        openfst(f"fstprint --numeric {path} | fstcompile - {tmp_path / name}")
    openfst("fstisomorphic a b", cwd=tmp_path)


def test_a_written_ngram_fst_has_the_arcs_that_openfst_gives_it(pruned, openfst, tmp_path):
    model, ids = pruned
    for fst_type in ("ngram", "vector"):
        write_grammar(tmp_path / fst_type, GrammarFile(fst_of(model, ids), fst_type))
    assert openfst("fstprint ngram", cwd=tmp_path) == openfst("fstprint vector", cwd=tmp_path)
    openfst("fstconvert --fst_type=ngram vector theirs; fstequal theirs ngram", cwd=tmp_path)
    assert_same_scores(VoskGrammar.read(tmp_path / "theirs", ids).model, model, WORDS)


@pytest.mark.parametrize("conversion", ["fstconvert --fst_type=vector", "fstconvert --fst_type=const --fst_align"])
def test_a_pruned_grammar_of_kaldis_reads_as_its_arpa_file(pruned, conversion, kaldi, tmp_path):
    model, ids = pruned
    shell(f"arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G; {conversion} G G.fst", cwd=tmp_path)
    grammar = VoskGrammar.read(tmp_path / "G.fst", ids)
    assert_same_scores(grammar.model, model, WORDS)
    assert grammar.file.input_labels[0] == ids["#0"]


def test_kaldi_scores_with_a_written_carpa_as_the_model_does(pruned, kaldi, tmp_path):
    model, ids = pruned
    VoskGrammar(GrammarFile(fst_of(model, ids), "vector"), model, ids).write_added_lm(tmp_path / "G.carpa")
    sentences = random_sentences(WORDS, 100)
    lines = [" ".join([f"s{number}", *(str(ids[word]) for word in words)]) for number, words in enumerate(sentences)]
    (tmp_path / "text").write_text("\n".join(lines) + "\n")
    costs = shell(
        "awk '{print $1, 1}' text >alignments; awk '{print $1, 0}' text >zeros; "
        "linear-to-nbest ark:alignments ark:text ark:zeros ark:zeros ark:- | "
        "lattice-lmrescore-const-arpa ark:- G.carpa ark:- | nbest-to-linear ark:- ark:/dev/null ark:/dev/null ark,t:-",
        cwd=tmp_path,
    )
    expected = [-model.score_sentences([words]).sum() for words in sentences]
    np.testing.assert_allclose([float(line.split()[1]) for line in costs.splitlines()], expected, atol=1e-3)


def test_after_raising_to_backoff_no_word_gains_by_backing_off(pruned):
    model, _ = pruned
    states = np.arange(model.nodes_of_order(model.order).start)

    def gain_by_backing_off():
        backed_off = np.exp(model.backoffs[states, None]) * model.distributions(model.suffixes[states])
        return (backed_off - model.distributions(states)).max()

    assert gain_by_backing_off() > 0.01
    raise_to_backoff(model)
    assert gain_by_backing_off() < 1e-5
    np.testing.assert_allclose(model.distributions(states).sum(1), 1, atol=1e-5)


def test_a_history_whose_shorter_one_is_not_listed_survives_the_ngram_type(tmp_path):
    sections = [
        ["-0.7 </s>", "-99 <s> -0.1", "-0.7 a -0.2", "-0.7 b -0.3", "-0.7 c -0.1"],
        ["-0.3 a b -0.2"],
        ["-0.2 a b c -0.4"],  # but no "b c"
        ["-0.1 a b c a"],
    ]
    lines = ["\\data\\", *(f"ngram {order}={len(ngrams)}" for order, ngrams in enumerate(sections, 1))]
    for order, ngrams in enumerate(sections, 1):
        lines += [f"\\{order}-grams:", *ngrams]
    (tmp_path / "lm").write_text("\n".join([*lines, "\\end\\", ""]))
    ids = {"<eps>": 0, "a": 1, "b": 2, "c": 3}
    write_grammar(tmp_path / "fst", GrammarFile(fst_of(read_arpa(tmp_path / "lm"), ids), "ngram"))
    scores = VoskGrammar.read(tmp_path / "fst", ids).model.score_sentences([["b", "c"], ["a", "b", "c", "a"]])
    np.testing.assert_allclose(scores / np.log(10), [-0.8, -1.0, -0.8, -0.8, -0.3, -0.2, -0.1, -0.9], atol=1e-5)


@pytest.mark.parametrize(
    ("arcs", "reason"),
    [
        ("0 1 1 1\n1 2 2 2\n2\n", "one back-off arc"),
        ("1 0 0 0\n0 2 1 1\n0 3 2 2\n2 3 0 0\n3 0 0 0\n0\n", "shorter histories"),
    ],
)
def test_a_grammar_that_is_not_of_ngrams_is_refused(arcs, reason, kaldi, tmp_path):
    shell(f"fstcompile - {tmp_path}/Gr.fst", input=arcs)
    with pytest.raises(RnnlmError, match=f"Gr.fst: this is not a back-off n-gram grammar, since .*{reason}"):
        read_grammar(tmp_path / "Gr.fst")


def test_a_label_that_the_table_lacks_is_refused():
    ids = {word: index for word, index in toy_ids("const").items() if word != "rye"}
    with pytest.raises(RnnlmError, match=r"Gr\.fst: its label 7 is no word's id"):
        VoskGrammar.read(FILES["const"], ids)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fst_type", FILES)
@settings(max_examples=60)
@given(where=st.integers(0, 10**6), byte=st.integers(0, 255))
def test_a_changed_byte_gives_a_grammar_or_our_error(tmp_path_factory, fst_type, where, byte):
    data, path = bytearray(FILES[fst_type].read_bytes()), tmp_path_factory.getbasetemp() / "changed.fst"
    data[where * 7919 % len(data)] = byte
    path.write_bytes(data)
    with contextlib.suppress(RnnlmError):
        VoskGrammar.read(path, toy_ids(fst_type)).file.fst.to_plain()


@pytest.mark.parametrize("fst_type", FILES)
def test_any_truncation_is_refused_by_name(fst_type, tmp_path):
    data = FILES[fst_type].read_bytes()
    for size in range(0, len(data), 7):
        (tmp_path / "cut").write_bytes(data[:size])
        with pytest.raises(RnnlmError, match=str(tmp_path / "cut")):
            read_grammar(tmp_path / "cut")
