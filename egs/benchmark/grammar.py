"""Exporting to a made-up small Vosk model whose grammar is as large as a real one's."""

import shutil
from pathlib import Path

import numpy as np
from measuring import timed
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.export.vosk.grammar import VoskGrammar
from rnnlm.formats.files.output import open_output
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.fst.grammar_file import GrammarFile, write_grammar
from rnnlm.formats.symbols import BOS, EOS, EPS, is_ordinary, read_symbols
from rnnlm.formats.vosk import VoskDir
from rnnlm.ngram.arpa_file import write_arpa
from rnnlm.ngram.fst import fst_of
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.pruning import prune
from rnnlm.text.synthetic import write_symbols, write_zipfian_text

WORDS, NGRAMS = 200_000, 3_000_000
_UNKNOWN, _HELD_OUT_SENTENCES = "<unk>", 2000
_ROUTES = {
    "`--first-pass true`": ["--first-pass", "true"],
    "`--first-pass true --distil false`": ["--first-pass", "true", "--distil", "false"],
    "as an RNNLM, with `rescore/`": [],
}


def _ordinary_words(table: Path) -> list[str]:
    return [word for word in read_symbols(table) if is_ordinary(word) and word != _UNKNOWN]


def _general_text(folder: Path, real_words: list[str]) -> tuple[list[str], list[list[str]]]:
    """The words and sentences of a made-up language, whose commonest words are spelt as the real ones."""
    write_symbols(folder / "words.txt", WORDS)
    write_zipfian_text(folder / "text.txt", NGRAMS, WORDS)
    made_up = _ordinary_words(folder / "words.txt")
    words = [*real_words, *(word.upper() for word in made_up)][:WORDS]
    spellings = dict(zip(made_up, words))
    return words, [[spellings[word] for word in sentence] for _, sentence in read_rows(folder / "text.txt")]


def _general_model(words: list[str], sentences: list[list[str]]) -> NgramModel:
    words = [BOS, EOS, *words]
    ids = {word: index for index, word in enumerate(words)}
    text = np.array([ids[word] for sentence in sentences for word in (BOS, *sentence, EOS)], np.int32)
    return prune(kneser_ney(words, text, 3), NGRAMS)


def measure(benchmark: Benchmark) -> Figures:
    work = benchmark.trained(benchmark.data / "text", "quick")
    vosk = VoskDir(benchmark.out / "vosk")
    shutil.rmtree(vosk.path, ignore_errors=True)
    words, sentences = _general_text(vosk.path, _ordinary_words(work.config.words))
    general_test, old = sentences[:_HELD_OUT_SENTENCES], _general_model(words, sentences[_HELD_OUT_SENTENCES:])
    ids = {word: index for index, word in enumerate([EPS, *words])}
    write_grammar(vosk.grammar, GrammarFile(fst_of(old, ids), "ngram", ids))
    own_test = [[word for word in line if word in ids] for _, line in read_rows(benchmark.data / "text/dev.txt")]

    def grammar_figures() -> Figures:
        grammar = VoskGrammar.read(vosk.grammar, ids)
        figures = {"ngrams": len(grammar.model), "file_megabytes": vosk.grammar.stat().st_size / 1e6}
        return figures | {"own": grammar.perplexity(own_test), "general": grammar.perplexity(general_test)}

    runs = [{"name": "the old grammar", **grammar_figures()}]
    for name, options in _ROUTES.items():
        timing = benchmark.rnnlm("export-vosk", "--use-gpu", "false", *options, work.path, vosk.path)
        runs.append({"name": name, "seconds": timing.seconds, "megabytes": timing.megabytes})
        if options:
            runs[-1] |= grammar_figures()
        benchmark.rnnlm("restore-vosk", vosk.path)

    with open_output(vosk.path / "lm.arpa") as file:
        write_arpa(file, old)
    timing = timed(["arpa2fst", "--disambig-symbol=#0", vosk.path / "lm.arpa", vosk.path / "G.fst"], benchmark.log)
    name = "Kaldi's `arpa2fst`, which only compiles the old grammar"
    runs.append({"name": name, "seconds": timing.seconds, "megabytes": timing.megabytes})
    shutil.rmtree(vosk.path)
    return {"words": len(words), "runs": runs}


def table(figures: Figures) -> str:
    layouts = {"seconds": ".0f", "megabytes": ",.0f", "ngrams": ",", "file_megabytes": ".0f"}
    rows = [[one["name"], *cells(one, **layouts, own=",.0f", general=",.0f")] for one in figures["runs"]]
    header = (
        f"`export-vosk` of `quick`, to {figures['words']:,} words | seconds | peak MB | n-grams | `Gr.fst`, MB | "
        "perplexity on PTB dev | on the old grammar's kind of text"
    )
    return markdown(header, rows)
