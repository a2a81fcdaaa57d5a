"""A `.mat` file: one matrix."""

from pathlib import Path

from rnnlm.arrays import Floats
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.kaldi.stream import Reader, Writer


def read_matrix(path: Path) -> Floats:
    return Reader.open(path).matrix()


def write_matrix(path: Path, matrix: Floats) -> None:
    with atomic_file(path) as file:
        Writer(file).matrix(matrix)
