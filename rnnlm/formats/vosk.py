"""The files of a Vosk model folder."""

import hashlib
import re
from collections import Counter
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.fst.openfst import read_output_symbols
from rnnlm.formats.settings import read_settings
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, is_ordinary, read_symbol_ids

_MARK_OPTIONS = {BOS: "bos_symbol", EOS: "eos_symbol", BRK: "brk_symbol"}
_MARKS_IN_CAPITALS = {mark.upper() for mark in _MARK_OPTIONS}
_ID = re.compile(r"[1-9][0-9]{0,9}")


class VoskDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Old models are flat, with the graph's files beside final.mdl.
        is_flat = not (path / "am" / "final.mdl").exists() and (path / "final.mdl").exists()
        graph = path if is_flat else path / "graph"
        self.words = graph / "words.txt"
        self.whole_graph = graph / "HCLG.fst"
        self.grammar = graph / "Gr.fst"
        self.rescore = path / "rescore"
        self.subtracted_lm = self.rescore / "G.fst"
        self.added_lm = self.rescore / "G.carpa"
        self.rnnlm = path / "rnnlm"
        # Ours, which Vosk does not read.
        self.original_grammar = graph / "Gr.fst.original"
        self.export_record = path / "rnnlm_export.json"

    def rnnlm_backup(self, number: int) -> Path:
        return self.path / f"rnnlm.backup.{number}"

    def rnnlm_backups(self) -> list[Path]:
        return sorted(self.path.glob("rnnlm.backup.[0-9]*"))

    @property
    def exists(self) -> bool:
        has_graph = self.whole_graph.exists() or self.grammar.exists()
        return has_graph or any((self.path / name).exists() for name in ("graph/words.txt", "am/final.mdl", "am-onnx"))

    @property
    def is_small(self) -> bool:
        """Whether Vosk composes the graph as it decodes, so that the grammar is a file of its own."""
        return not self.whole_graph.exists() and self.grammar.exists()

    @property
    def graph(self) -> Path:
        """The FST whose output labels are the words."""
        return self.grammar if self.is_small else self.whole_graph


def _ids_in_graph(vosk: VoskDir) -> dict[str, int] | None:
    return read_output_symbols(vosk.graph) if vosk.graph.exists() else None


def _file_of_words(vosk: VoskDir) -> Path:
    return vosk.graph if _ids_in_graph(vosk) else vosk.words


def read_word_ids(vosk: VoskDir) -> dict[str, int]:
    """Found as Vosk finds them: in the graph if it has a symbol table, or else in `words.txt`.

    A small model's ids may have gaps, and symbols that are not words may share theirs.
    """
    if (vosk.path / "am-onnx").is_dir():
        raise RnnlmError(
            f"{vosk.path}: this Vosk model is an ONNX transducer, which runs in sherpa-onnx; "
            "prepare with its lang/tokens.txt as --tokens, and use export-onnx."
        )
    if ids := _ids_in_graph(vosk):
        return ids
    if not vosk.words.exists():
        raise RnnlmError(
            f"{vosk.path}: this is not a whole Vosk model, since it has no words.txt and no graph with words in it; "
            "give the unpacked folder that holds am/ and graph/."
        )
    ids = read_symbol_ids(vosk.words)
    if not ids:
        raise RnnlmError(f"{vosk.words}: it is empty; unpack the Vosk model again.")
    return ids


def spellings_by_id(ids: dict[str, int]) -> dict[int, str]:
    """All that the model can recognise, its unknown word too, in id order. Of words that share an id, the first."""
    spellings: dict[int, str] = {}
    for word in sorted(ids, key=ids.__getitem__):
        if is_ordinary(word) and word not in _MARKS_IN_CAPITALS and ids[word] != 0:
            spellings.setdefault(ids[word], word)
    return spellings


def read_vosk_words(vosk: VoskDir) -> list[str]:
    return list(spellings_by_id(read_word_ids(vosk)).values())


def _own_ids_of_marks(ids: dict[str, int]) -> dict[str, int]:
    """Of `<s>`, `</s>` and `<brk>`, where the table gives them ids that no other symbol has."""
    holders = Counter(ids.values())
    found = {mark: ids.get(mark, ids.get(mark.upper())) for mark in _MARK_OPTIONS}
    return {mark: index for mark, index in found.items() if index and holders[index] == 1}


def _vocabulary(symbols: dict[int, str], size: int) -> Vocabulary:
    """An id that is no word's gets a name like a disambiguation symbol's."""
    return Vocabulary([EPS, *(symbols.get(index, f"#{index}") for index in range(1, size))])


def vocabulary_for_rnnlm(ids: dict[str, int]) -> Vocabulary:
    """A word for each of the graph's ids, and after those, any mark that has no id of its own."""
    symbols, marks = spellings_by_id(ids), _own_ids_of_marks(ids)
    size = max(ids.values()) + 1
    for mark in _MARK_OPTIONS:
        if mark not in marks:
            marks[mark] = size
            size += 1
    return _vocabulary(symbols | {index: mark for mark, index in marks.items()}, size)


def symbols_file(rnnlm_folder: Path) -> Path:
    return rnnlm_folder / "special_symbol_opts.conf"


def checksum_file(rnnlm_folder: Path) -> Path:
    """Ours: it holds the `words_checksum` of the graph that the RNNLM was exported for."""
    return rnnlm_folder / "graph_words.sha256"


def missing_words_file(folder: Path) -> Path:
    return folder / "words_not_in_graph.txt"


def words_checksum(ids: dict[str, int]) -> str:
    lines = [f"{word} {index}\n" for index, word in spellings_by_id(ids).items()]
    return hashlib.sha256(to_bytes("".join(lines))).hexdigest()


def _read_ids_of_marks(vosk: VoskDir, size: int) -> dict[str, int]:
    settings = {name: text for _, name, text in read_settings(symbols_file(vosk.rnnlm))}
    texts = {mark: settings.get(option, "") for mark, option in _MARK_OPTIONS.items()}
    marks = {mark: int(text) for mark, text in texts.items() if _ID.fullmatch(text) and int(text) < size}
    if BOS not in marks or EOS not in marks or len(set(marks.values())) < len(marks):
        raise RnnlmError(f"{symbols_file(vosk.rnnlm)}: it lacks the id of <s> or </s>; export the model again.")
    return marks


def _fits_graph(vosk: VoskDir, ids: dict[str, int], marks: dict[str, int], size: int) -> bool:
    """Vosk takes row i of an RNNLM for the graph's word i, and never checks."""
    checksum = checksum_file(vosk.rnnlm)
    if checksum.exists():
        return [fields for _, fields in read_rows(checksum)] == [[words_checksum(ids)]]
    # Another program wrote this RNNLM, so only its size and its marks can tell.
    spellings, marks_in_graph = spellings_by_id(ids), _own_ids_of_marks(ids)
    if max(spellings, default=0) >= size or marks[BOS] in spellings or marks[EOS] in spellings:
        return False
    return all(marks_in_graph.get(mark, marks[mark]) == marks[mark] for mark in (BOS, EOS))


def read_rnnlm_vocabulary(vosk: VoskDir, size: int) -> Vocabulary:
    """The words that Vosk takes the `size` rows of its RNNLM for."""
    ids, marks = read_word_ids(vosk), _read_ids_of_marks(vosk, size)
    if not _fits_graph(vosk, ids, marks, size):
        raise RnnlmError(
            f"{_file_of_words(vosk)}: its words no longer match the RNNLM's, so Vosk would give them the scores of "
            "other words; run rnnlm export-vosk again."
        )
    symbols = spellings_by_id(ids) | {index: mark for mark, index in marks.items()}
    if BRK in marks:
        return _vocabulary(symbols, size)
    return _vocabulary(symbols | {size: BRK}, size + 1)  # Scoring never reads <brk>, so a model may leave it out.
