"""The files of a Vosk model folder."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.settings import read_settings
from rnnlm.formats.symbols import BOS, BRK, EOS, Vocabulary, read_symbols


class VoskDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.words = path / "graph" / "words.txt"
        self.ngram_files = [path / "rescore" / "G.fst", path / "rescore" / "G.carpa"]
        self.rnnlm = path / "rnnlm"

    @property
    def exists(self) -> bool:
        return self.words.exists() or (self.path / "am" / "final.mdl").exists()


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
