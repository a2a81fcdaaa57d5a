"""The files of a Vosk model folder."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.openfst import read_output_symbols
from rnnlm.formats.settings import read_settings
from rnnlm.formats.symbols import BOS, BRK, EOS, Vocabulary, is_ordinary, read_symbol_ids, read_symbols


class VoskDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Old models are flat, with the graph's files beside final.mdl.
        is_flat = not (path / "am" / "final.mdl").exists() and (path / "final.mdl").exists()
        graph = path if is_flat else path / "graph"
        self.words = graph / "words.txt"
        self.whole_graph = graph / "HCLG.fst"
        self.lexicon_graph = graph / "HCLr.fst"
        self.grammar = graph / "Gr.fst"
        self.ngram_files = [path / "rescore" / "G.fst", path / "rescore" / "G.carpa"]
        self.rnnlm = path / "rnnlm"

    @property
    def exists(self) -> bool:
        has_graph = self.whole_graph.exists() or self.grammar.exists()
        return has_graph or (self.path / "graph" / "words.txt").exists() or (self.path / "am" / "final.mdl").exists()

    @property
    def is_small(self) -> bool:
        """Whether Vosk composes the graph as it decodes, so that the grammar is a file of its own."""
        return not self.whole_graph.exists() and self.grammar.exists()


def read_word_ids(vosk: VoskDir) -> dict[str, int]:
    """Found as Vosk finds them: in the graph if it has a symbol table, or else in `words.txt`.

    A small model's ids may have gaps, and symbols that are not words may share theirs.
    """
    graph = vosk.grammar if vosk.is_small else vosk.whole_graph
    if graph.exists() and (ids := read_output_symbols(graph)):
        return ids
    if not vosk.words.exists():
        raise RnnlmError(
            f"{vosk.path}: this is not a whole Vosk model, since it has no words.txt and no graph with words in it; "
            "give the unpacked folder that holds am/ and graph/."
        )
    return read_symbol_ids(vosk.words)


def read_vosk_words(vosk: VoskDir) -> list[str]:
    """All that the model can recognise, its unknown word too, in id order."""
    ids = read_word_ids(vosk)
    return [word for word in sorted(ids, key=ids.__getitem__) if is_ordinary(word) and ids[word] != 0]


def symbols_file(rnnlm_folder: Path) -> Path:
    return rnnlm_folder / "special_symbol_opts.conf"


def read_rnnlm_vocabulary(vosk: VoskDir, size: int) -> Vocabulary:
    """The words that Vosk takes the `size` rows of its RNNLM for."""
    words = read_symbols(vosk.words)[:size]
    words += [f"#{index}" for index in range(len(words), size)]
    symbols = {"bos_symbol": BOS, "eos_symbol": EOS, "brk_symbol": BRK}
    for _, name, text in read_settings(symbols_file(vosk.rnnlm)):
        if name in symbols and text.isdecimal() and int(text) < size:
            words[int(text)] = symbols.pop(name)
    if symbols.keys() - {"brk_symbol"}:
        raise RnnlmError(f"{symbols_file(vosk.rnnlm)}: it lacks the id of <s> or </s>; export the model again.")
    # Scoring never reads <brk>, so a model may leave it out.
    return Vocabulary(words + list(symbols.values()))
