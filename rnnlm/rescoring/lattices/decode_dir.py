"""Kaldi's decode folders: `num_jobs`, and `lat.1.gz` onwards."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.output import check_output_folder, open_output
from rnnlm.formats.kaldi.lattices import read_lattices
from rnnlm.formats.symbols import read_symbols
from rnnlm.rescoring.lattices.paths import SortedLattice, sort_lattice
from rnnlm.workdir.inputs import read_count
from rnnlm.workdir.owned_folder import OwnedFolder, finish_replacing

ARCHIVE_NAME = re.compile(r"lat\.([1-9][0-9]*)\.gz")


def lang_symbols(lang: Path) -> Path:
    return lang / "words.txt" if lang.is_dir() else lang


def lang_words(lang: Path) -> list[str]:
    return read_symbols(lang_symbols(lang))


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

    @property
    def was_rescored(self) -> bool:
        """By us, or by Kaldi's scripts, which leave the same files."""
        return self.log(1).exists() or self.nbest_tables(1).exists()

    def _older_results(self) -> list[Path]:
        others = [*self.path.glob("log/rescorelm.*.log"), *self.path.glob("archives.*/*")]
        return [*self.files(), *filter(Path.is_file, others)] if self.was_rescored else []

    @property
    def _owned(self) -> OwnedFolder:
        return OwnedFolder(self.path, "lattices", self.archive(1), self._older_results)

    def _present_jobs(self) -> list[int]:
        matches = [ARCHIVE_NAME.fullmatch(path.name) for path in self.path.glob("lat.*")]
        return sorted(int(match[1]) for match in matches if match)

    def files(self) -> list[Path]:
        return [self._num_jobs, *map(self.archive, self._present_jobs())]

    def jobs(self) -> range:
        if self.path.is_file():
            raise RnnlmError(f"{self.path}: this is a file; give the decode folder that holds lat.1.gz.")
        finish_replacing(self.path)
        count = read_count(self._num_jobs) if self._num_jobs.exists() else max(self._present_jobs(), default=1)
        jobs = range(1, count + 1)
        for job in jobs:
            if not self.archive(job).exists():
                raise RnnlmError(f"{self.archive(job)}: this file is missing; give a folder that a decoder finished.")
        return jobs

    def lattices(self, job: int, num_words: int) -> Iterator[SortedLattice]:
        for lattice in read_lattices(self.archive(job)):
            with located(self.archive(job)):
                highest = lattice.words.max(initial=0)
                if highest >= num_words:
                    raise RnnlmError(
                        f"utterance {quoted(lattice.key, 80)} has word {highest}, which words.txt lacks; "
                        "give the lang folder that it was decoded with."
                    )
                graph = sort_lattice(lattice)
            yield graph

    def all_lattices(self, num_words: int) -> Iterator[SortedLattice]:
        return (graph for job in self.jobs() for graph in self.lattices(job, num_words))

    def check_can_take_results(self, source: "DecodeDir") -> None:
        holds_inputs = self.path.resolve() in {path.resolve().parent for path in source.files()}
        if holds_inputs or self.path.resolve() == source.path.resolve():
            raise RnnlmError(f"{self.path}: rescoring would overwrite the lattices that it reads; give another folder.")
        check_output_folder(self.path, "the rescored lattices")
        if set(map(self.archive, self._present_jobs())) - self._owned.our_files():
            raise RnnlmError(
                f"{self.path}: it holds lattices that are not from an earlier rescoring, which would be overwritten; "
                "give another folder."
            )

    def write(self, job: int, entries: Iterable[bytes]) -> None:
        """Each is from `lattice_bytes`."""
        with open_output(self.archive(job)) as file:
            for entry in entries:
                file.write(entry)

    @contextmanager
    def replacing(self, jobs: range) -> Iterator["DecodeDir"]:
        with self._owned.replacing() as aside:
            yield (new := DecodeDir(aside))
            write_lines(new._num_jobs, [str(len(jobs))])
