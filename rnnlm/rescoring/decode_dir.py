"""Kaldi's decode folders: `num_jobs`, and `lat.1.gz` onwards."""

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.atomic import atomic_file, write_lines
from rnnlm.formats.lattice_writer import lattice_bytes
from rnnlm.formats.lattices import Lattice, read_lattices
from rnnlm.formats.symbols import read_symbols
from rnnlm.rescoring.paths import SortedLattice, sort_lattice
from rnnlm.workdir.inputs import read_count


def lang_words(lang: Path) -> list[str]:
    return read_symbols(lang / "words.txt" if lang.is_dir() else lang)


def required_lang(lang: Path | None, decode: Path) -> Path:
    if lang is None:
        raise RnnlmError(f"{decode}: lattices hold word ids; give the folder with their words.txt as --lang.")
    return lang


class DecodeDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._num_jobs = path / "num_jobs"

    def archive(self, job: int) -> Path:
        return self.path / f"lat.{job}.gz"

    def log(self, job: int) -> Path:
        return self.path / "log" / f"rescorelm.{job}.log"

    def nbest_tables(self, job: int) -> Path:
        return self.path / f"archives.{job}"

    def _present_jobs(self) -> list[int]:
        return [
            int(match[1]) for path in self.path.glob("lat.*") if (match := re.fullmatch(r"lat\.(\d+)\.gz", path.name))
        ]

    def jobs(self) -> range:
        count = read_count(self._num_jobs) if self._num_jobs.exists() else max(self._present_jobs(), default=1)
        for job in range(1, count + 1):
            if not self.archive(job).exists():
                raise RnnlmError(f"{self.archive(job)}: this file is missing; give a folder that a decoder finished.")
        return range(1, count + 1)

    def lattices(self, job: int, num_words: int) -> Iterator[SortedLattice]:
        for lattice in read_lattices(self.archive(job)):
            with located(self.archive(job)):
                if (highest := lattice.words.max(initial=0)) >= num_words:
                    raise RnnlmError(
                        f"utterance {quoted(lattice.key, 80)} has word {highest}, which words.txt lacks; "
                        "give the lang folder that it was decoded with."
                    )
                result = sort_lattice(lattice)
            yield result

    def all_lattices(self, num_words: int) -> Iterator[SortedLattice]:
        return (graph for job in self.jobs() for graph in self.lattices(job, num_words))

    def check_is_not(self, source: "DecodeDir") -> None:
        if self.path.resolve() == source.path.resolve():
            raise RnnlmError(f"{self.path}: rescoring would overwrite the lattices that it reads; give another folder.")

    def write(self, job: int, lattices: Iterable[Lattice], binary: bool) -> None:
        # Higher levels take longer than the rescoring itself, for a tenth less space.
        with atomic_file(self.archive(job)) as file, gzip.GzipFile("", "wb", 2, file, mtime=0) as packed:
            for lattice in lattices:
                packed.write(lattice_bytes(lattice, binary))

    def finish(self, jobs: range) -> None:
        """Kaldi's scoring reads `lat.*.gz`, so none may be left from an earlier run with more jobs."""
        for job in set(self._present_jobs()) - set(jobs):
            self.archive(job).unlink()
        write_lines(self._num_jobs, [str(len(jobs))])
