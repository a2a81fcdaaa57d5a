"""A back-off model to and from an ARPA file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from rnnlm.errors import RnnlmError, located
from rnnlm.formats.arpa import Ngrams, read_ngrams, write_ngrams
from rnnlm.formats.files.text import source_name
from rnnlm.formats.symbols import BOS, EOS
from rnnlm.ngram.model import NgramModel


def read_arpa(path: Path) -> NgramModel:
    words, orders = read_ngrams(path)
    with located(source_name(path)):
        for mark in (BOS, EOS):
            if mark not in words:
                remedy = f"respell {mark.upper()} so" if mark.upper() in words else "make it again with sentence marks"
                raise RnnlmError(f"{mark} is missing from its 1-grams; {remedy}.")
        return NgramModel.from_ngrams(words, orders)


def write_arpa(file: BinaryIO, model: NgramModel, on_progress: Callable[[float], None] = lambda share: None) -> None:
    def parts_of(order: int) -> Iterator[Ngrams]:
        for nodes in model.batches_of_order(order):
            yield model.ngrams(order, nodes)
            on_progress((nodes.stop - 1) / len(model))

    write_ngrams(file, model.words, model.counts, map(parts_of, range(1, model.order + 1)))
