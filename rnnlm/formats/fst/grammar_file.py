"""A small Vosk model's `Gr.fst`, in any of the three types of FST that it comes in."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.fst.backoff import NO_LABEL, SENTENCE_START, BackoffFst, from_plain
from rnnlm.formats.fst.ngram import NGRAM_TYPE, read_ngram_fst, write_ngram_fst
from rnnlm.formats.fst.openfst import STANDARD_ARCS, read_any_header, reading_fst
from rnnlm.formats.fst.plain import PLAIN_TYPES, PlainFst, read_plain_fst, write_plain_fst
from rnnlm.formats.symbols import MAX_WORDS

_LOWEST_COST = -50  # a back-off weight may be above one, but never so far


@dataclass(frozen=True)
class GrammarFile:
    fst: BackoffFst  # over the output labels
    fst_type: str
    symbols: dict[str, int] | None = None
    # By output label, the label that the lexicon's graph knows the word by, or NO_LABEL. None if the two are the same.
    input_labels: Ints | None = None

    def can_have(self, label: int) -> bool:
        """Only the old arcs show how a word was relabelled, so a word that had none can get none."""
        if self.input_labels is None:
            return True
        return label < len(self.input_labels) and self.input_labels[label] != NO_LABEL


def _input_labels(fst: PlainFst) -> Ints | None:
    inputs, outputs = fst.arcs["input"], fst.arcs["output"]
    if np.array_equal(inputs, outputs):
        return None
    if min(inputs.min(), outputs.min()) < 0 or outputs.max() > MAX_WORDS:
        raise ValueError("not a label")
    labels = np.full(outputs.max() + 1, NO_LABEL, np.int32)
    labels[0] = 0  # for a unigram grammar, which has no back-off arc to show its label
    labels[outputs] = inputs
    if not np.array_equal(labels[outputs], inputs):
        raise RnnlmError("a word has several input labels; use the Gr.fst that the model came with.")
    return labels


def read_grammar(path: Path) -> GrammarFile:
    with reading_fst(path), located(path):
        data = path.read_bytes()
        file = io.BytesIO(data)
        header = read_any_header(file.read)
        if header.arc_type != STANDARD_ARCS or header.fst_type not in (NGRAM_TYPE, *PLAIN_TYPES):
            raise RnnlmError(
                f"this is a {quoted(header.fst_type)} FST with {quoted(header.arc_type)} arcs; "
                "a grammar is an ngram, const or vector FST with standard arcs."
            )
        if header.fst_type == NGRAM_TYPE:
            fst, input_labels = read_ngram_fst(data, file.tell()), None
        else:
            plain = read_plain_fst(header, data, file.tell())
            fst, input_labels = from_plain(plain), _input_labels(plain)
        fst.check()
        for costs in (fst.arcs.values, fst.final_costs, fst.backoff_costs[SENTENCE_START:]):
            if not (costs > _LOWEST_COST).all():
                raise ValueError("not a cost")
    return GrammarFile(fst, header.fst_type, header.output_symbols, input_labels)


def write_grammar(path: Path, grammar: GrammarFile) -> None:
    with atomic_file(path) as file:
        if grammar.fst_type == NGRAM_TYPE:
            write_ngram_fst(file, grammar.fst, grammar.symbols)
        else:
            write_plain_fst(file, grammar.fst.to_plain(grammar.input_labels), grammar.fst_type, grammar.symbols)
