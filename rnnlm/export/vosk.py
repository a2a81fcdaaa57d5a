"""Writing a model as the `rnnlm/` folder of a Vosk model."""

import itertools
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rnnlm.arrays import SparseRows
from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.descriptors import Descriptor, node
from rnnlm.formats.nnet3 import Nnet, Node
from rnnlm.formats.sparse_rows import exactly, sparse_row_lines
from rnnlm.formats.symbols import is_ordinary, read_symbols, usual_unknown_word
from rnnlm.formats.vosk import VoskDir, symbols_file
from rnnlm.model.final_model import load_final_model
from rnnlm.model.nnet3.graph import INPUT, OUTPUT, Graph
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.scoring.word_map import map_words
from rnnlm.text.vocabulary import extended_vocabulary
from rnnlm.workdir.layout import FINAL, ConfigDir, WorkDir

_WORDS_SHOWN = 10


def _with_word_bias(model: Model) -> Model:
    """The same scores, from an embedding with one more column that is added to the score and that nothing reads."""
    graph = Graph(model.nnet)
    if graph.has_word_bias:
        return model
    vector = next(name for count in itertools.count() if (name := f"{INPUT}.vector{count}") not in model.nnet.nodes)

    def redirected(term: Descriptor) -> Descriptor:
        return node(vector) if term == node(INPUT) else replace(term, operands=tuple(map(redirected, term.operands)))

    nodes = {
        INPUT: Node("input", INPUT, dim=graph.dim + 1),
        vector: Node("dim-range", vector, node(INPUT), dim=graph.dim),
    }
    for name, old in model.nnet.nodes.items():
        if old.input is not None:
            source = old.input if old.kind == "dim-range" else redirected(old.input)
            if name == OUTPUT:
                source = Descriptor("Append", (*source.appended_parts(), Descriptor("Const", integer=1, real=1.0)))
            nodes[name] = replace(old, input=source)
    return Model(Nnet(nodes, model.nnet.components), np.pad(model.table, ((0, 0), (0, 1))), model.features)


def _check(vosk: VoskDir) -> None:
    if not vosk.words.exists():
        raise RnnlmError(f"{vosk.words}: this file is missing; give the folder of a Vosk model that has it.")
    for path in vosk.ngram_files:
        if not path.exists():
            raise RnnlmError(
                f"{path}: without this file Vosk would silently ignore the RNNLM; use a Vosk model that has a "
                "rescore folder, as the large ones do."
            )


def export_vosk(source: Path, vosk: VoskDir, unk_penalty: float | None) -> Iterator[str]:
    """Yields what the user should know."""
    _check(vosk)
    model, tokenizer = load_final_model(source)
    if tokenizer.reverse:
        raise RnnlmError(f"{source}: this is a backward model, which Vosk cannot use; train one without --reverse.")
    vocabulary = extended_vocabulary(read_symbols(vosk.words), None)
    word_map = map_words(vocabulary.words, tokenizer, unk_penalty)
    ids, penalties = word_map.ids[:-1].copy(), word_map.penalties[:-1]
    ids[list(vars(vocabulary.special).values())] = list(vars(tokenizer.vocabulary.special).values())
    if penalties.any():
        # One more feature, which the words that the model lacks have, lowers their bias.
        model = _with_word_bias(model)
        model = replace(model, table=np.pad(model.table, ((0, 1), (0, 0))))
        model.table[-1, -1] = -penalties[np.abs(penalties).argmax()]
    size = len(tokenizer.vocabulary)
    features = model.features or SparseRows(np.arange(size + 1), np.arange(size), np.ones(size, np.float32))
    rows = (
        row | ({len(model.table) - 1: 1.0} if penalty else {})
        for row, penalty in zip(features.take(ids).rows(), penalties)
    )
    absent = [word for word in tokenizer.vocabulary.words if word not in vocabulary.ids and is_ordinary(word)]
    absent = [word for word in absent if word != tokenizer.unknown]

    staged = WorkDir(vosk.path / ".rnnlm.partial")
    shutil.rmtree(staged.path, ignore_errors=True)
    write_lines(staged.word_feats, sparse_row_lines(rows, exactly))
    write_lines(symbols_file(staged.path), vocabulary.special.options_line().split())
    unknown = tokenizer.unknown if tokenizer.unknown in vocabulary.ids else usual_unknown_word(vocabulary.words)
    write_lines(ConfigDir(staged.path).oov, filter(None, [unknown]))
    write_lines(staged.path / "words_not_in_graph.txt", absent)
    save_model(staged, FINAL, replace(model, nnet=in_test_mode(model.nnet)))
    if vosk.rnnlm.exists():
        backup = next(
            path for count in itertools.count(1) if not (path := Path(f"{vosk.rnnlm}.backup.{count}")).exists()
        )
        vosk.rnnlm.rename(backup)
        yield f"The earlier RNNLM is now {backup}."
    staged.path.rename(vosk.rnnlm)

    megabytes = len(vocabulary) * model.table.shape[1] * 4 / 1e6
    yield f"Wrote {vosk.rnnlm}."
    yield f"Vosk will need {megabytes:,.1f} MB more memory, and {2 * megabytes:,.1f} MB while loading."
    if absent:
        yield (
            f"Vosk can never recognise {len(absent)} of the model's words, because its graph lacks them: "
            f"{' '.join(absent[:_WORDS_SHOWN])}{' ...' * (len(absent) > _WORDS_SHOWN)} "
            f"(all are in {vosk.rnnlm / 'words_not_in_graph.txt'})."
        )
    if warning := Graph(model.nnet).delay_warning():
        yield f"Warning: {warning}"
