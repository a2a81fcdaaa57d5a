"""ARPA files as other toolkits write them, and as accidents leave them. Expected values are sums of the lines below."""

import gzip
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refusal, rnnlm

from rnnlm.errors import RnnlmError
from rnnlm.formats.arpa import LN_10
from rnnlm.formats.files import text as text_file
from rnnlm.ngram.arpa_file import read_arpa

UNIGRAMS = ["-2\t<unk>", "-99\t<s>\t-0.5", "-1\t</s>", "-0.7\tthe\t-0.5", "-1\tcat\t-0.5", "-1\tsat\t-0.5"]
BIGRAMS = ["-0.2\t<s> the", "-0.3\tthe cat", "-0.4\tcat sat", "-0.1\tsat </s>"]


def arpa(*orders):
    counts = "".join(f"ngram {order}={len(lines)}\n" for order, lines in enumerate(orders, 1))
    sections = ["\n".join([f"\\{order}-grams:", *lines]) for order, lines in enumerate(orders, 1)]
    return "\n\n".join([f"\\data\\\n{counts}", *sections, "\\end\\\n"]).replace("\n\n\n", "\n\n")


SOUND = arpa(UNIGRAMS, BIGRAMS)


@pytest.fixture
def log10_sum(tmp_path):
    def read_and_score(content, sentence="the cat sat", unknown=None):
        (tmp_path / "lm.arpa").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_arpa(tmp_path / "lm.arpa").score_sentences([sentence.split()], unknown).sum() / LN_10

    return read_and_score


READ_ALIKE = {
    "sound": SOUND,
    "a comment that looks like the format": "See \\data\\ and\n\\1-grams:\nlogprob word\n\\end\\\n\n" + SOUND,
    "text after the end": SOUND + "Made on Monday.\n\\3-grams:\n",
    "blanks for tabs, and padding": SOUND.replace("\t", "  ").replace("ngram 1=", "ngram  1=   ").replace("\n", " \n"),
    "no blank lines, no last newline": SOUND.replace("\n\n", "\n").rstrip(),
    "saved on Windows": b"\xef\xbb\xbf" + SOUND.replace("\n", "\r\n").encode(),
    "compressed, under a plain name": gzip.compress(SOUND.encode()),
    "an order declared empty": arpa(UNIGRAMS, BIGRAMS, []),
    "and its heading left out": arpa(UNIGRAMS, BIGRAMS, []).replace("\\3-grams:\n", ""),
    "unsorted": arpa(UNIGRAMS[::-1], BIGRAMS[::-1]),
    "exponents": SOUND.replace("-0.3", "-3E-01").replace("-0.1", "-.1"),
    "other values for <s>": SOUND.replace("-99", "-inf"),
    "a weight on the highest order": SOUND.replace("the cat", "the cat\t-7"),
    **{
        f"a word that ends in {space!r}": arpa([*UNIGRAMS, f"-5\tcat{space}\t-0.1"], [*BIGRAMS, f"-4\tthe cat{space}"])
        for space in "\v\f\x1c\x85\xa0\u2028\u3000\ufeff"
    },
    "a word that is only a form feed": arpa([*UNIGRAMS, "-5\t\f\t-0.1"], [*BIGRAMS, "-4\t\f sat"]),
}


@pytest.mark.parametrize("name", READ_ALIKE)
def test_these_are_the_same_model(log10_sum, monkeypatch, name):
    assert log10_sum(READ_ALIKE[name]) == pytest.approx(-0.2 - 0.3 - 0.4 - 0.1)
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", 7)
    assert log10_sum(READ_ALIKE[name]) == pytest.approx(-1)


def test_an_ngram_is_used_though_its_contexts_were_pruned(log10_sum):
    bigrams = ["-0.2\t<s> the\t-0.1", "-0.1\tsat </s>"]
    trigram_model = arpa(UNIGRAMS, bigrams, ["-0.3\t<s> the cat", "-0.2\tthe cat sat"])
    assert log10_sum(trigram_model) == pytest.approx(-0.2 - 0.3 - 0.2 - 0.1)
    # Up to the last word everything backs off to the 1-grams.
    with_gap = arpa(UNIGRAMS, bigrams, [], ["-0.05\tcat the cat </s>"])
    assert log10_sum(with_gap, "cat the cat") == pytest.approx(-1.5 - 1.2 - 1.5 - 0.05)


@pytest.mark.parametrize(("used", "unused"), [("<UNK>", "<unk>"), ("<unk>", "<UNK>"), ("[unk]", "<unk>")])
def test_of_two_unknown_words_the_texts_is_taken(log10_sum, used, unused):
    unigrams = [f"-7\t{unused}", f"-1\t{used}\t-0.5", *UNIGRAMS[1:]]
    content = arpa(unigrams, [*BIGRAMS, f"-0.3\tthe {used}", f"-0.4\t{used} sat"])
    assert log10_sum(content, f"the {used} sat", used) == log10_sum(content, "the zebra sat", used) == pytest.approx(-1)


REFUSED = {
    "line 9: 'nan'": SOUND.replace("the\t-0.5", "the\tnan"),
    "line 15: '-Infinity'": SOUND.replace("-0.3", "-Infinity"),
    "line 15: '-1e999'": SOUND.replace("-0.3", "-1e999"),
    "line 15: '-0_3'": SOUND.replace("-0.3", "-0_3"),
    "line 15: '-0,3'": SOUND.replace("-0.3", "-0,3"),
    "line 15: expected a log-probability, a 2-gram": SOUND.replace("the cat", "cat"),
    "declares 2 3-grams but they are missing": SOUND.replace("2=4\n", "2=4\nngram 3=2\n"),
    "declares 5 2-grams but there are 4": SOUND.replace("2=4", "2=5"),
    "declares 5 1-grams but there are 6": SOUND.replace("1=6", "1=5"),
    "by the header, \\end\\ belongs here": SOUND.replace("ngram 2=4\n", ""),
    "'the cat' is listed twice": arpa(UNIGRAMS, [*BIGRAMS, "-3\tthe cat"]),
    "<s> is missing from its 1-grams; respell <S>": SOUND.replace("s>", "S>"),
    "</s> is missing": arpa([line for line in UNIGRAMS if "</s>" not in line], BIGRAMS[:3]),
    "not a whole ARPA file": SOUND[:-8],
    "not an ARPA file": "the cat sat\n",
    "iARPA": "iARPA\n\n" + SOUND,
    "compile-lm": gzip.compress(b"iARPA\n\n" + SOUND.encode()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_is_named(log10_sum, monkeypatch, message):
    monkeypatch.setattr("rnnlm.formats.arpa._CHARACTERS_AT_ONCE", 20)
    with pytest.raises(RnnlmError) as error:
        log10_sum(REFUSED[message])
    assert message in str(error.value) and "lm.arpa" in str(error.value)


def test_every_command_that_takes_an_arpa_file_reads_it_alike(golden, trained_original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("the son\n")
    (tmp_path / "nbest.txt").write_text("u -1 the son\n")
    (tmp_path / "lm.arpa").write_text(REFUSED["iARPA"])
    lattices = [golden / "lattice/lang_fst", trained_original, golden / "lattice/decode", "out"]
    for command in (
        ["perplexity", "--arpa", "lm.arpa", trained_original, "text.txt"],
        ["score", "--ngram", "lm.arpa", trained_original, "text.txt"],
        ["rescore-nbest", "--ngram", "lm.arpa", trained_original, "nbest.txt", "out"],
        ["rescore-lattices", "--old-lm", "lm.arpa", *lattices],
        ["export-arpa", "--mix", "lm.arpa", trained_original, "out"],
    ):
        assert "compile-lm" in refusal(*command)
    (tmp_path / "lm.arpa").write_text(READ_ALIKE["a comment that looks like the format"].replace("cat", "son"))
    figures = json.loads(rnnlm("perplexity", "--json", "--arpa", "lm.arpa", trained_original, "text.txt"))
    assert figures["ngram_perplexity"] == pytest.approx(10 ** (2 / 3))


@given(where=st.integers(0, 400), removed=st.integers(0, 400), inserted=st.binary(max_size=3) | st.just(b"9" * 30))
def test_any_damage_gives_a_model_or_our_error(tmp_path_factory, where, removed, inserted):
    data = arpa(UNIGRAMS, BIGRAMS, ["-0.3\t<s> the cat", "-0.2\tsat cat sat"]).encode()
    path, where = tmp_path_factory.getbasetemp() / "damaged.arpa", where % len(data)
    rest = b"" if removed > 360 else data[where + removed % 4 :]
    path.write_bytes(data[:where] + inserted + rest)
    with suppress(RnnlmError):
        assert not np.isnan(read_arpa(path).score_sentences([["the", "cat", "sat", "zebra"]])).any()
