"""Which files in a directory are its run's, whether we or Kaldi trained it. We replace or delete no others."""

import re
from collections.abc import Container, Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.output import check_outputs, is_output_stream
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import read_metrics

_BYTES_READ = 2000
_NUM_ITERS = re.compile(rb"^num_iters=(\d{1,9})\s*$", re.MULTILINE)


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_BYTES_READ)


def _marks(work: WorkDir) -> dict[Path, bytes]:
    """Something that stands near the start of each of these files, if we or Kaldi wrote it."""
    return {
        work.run_record: b'"format_version"',
        work.info: b"num_iters=",
        work.metrics: b'{"iteration":',
        work.final_record: b'"format_version"',
        work.analysis: b'"format_version"',
        work.report: b"Train objf:",
        work.report_json: b'"format_version"',
        work.report_page: b"<title>Perplexity report",
    }


def is_ours(work: WorkDir, path: Path) -> bool:
    """For one of the records or reports of `work`. False if it is absent."""
    return _marks(work)[path] in _first_bytes(path)


def was_trained_in(work: WorkDir) -> bool:
    return is_ours(work, work.run_record) or is_ours(work, work.info)


def last_model_begun(work: WorkDir) -> int:
    """The numbered models, logs and tasks up to this one are the run's. Those with a higher number are the user's."""
    last = max(read_metrics(work), default=0)
    planned = _NUM_ITERS.search(_first_bytes(work.info))
    if planned and not work.metrics.exists():  # Kaldi keeps no other account
        last = int(planned[1])
    with_jobs = {number for number, _ in work.log_files() + work.task_files()} if was_trained_in(work) else set()
    while last + 1 in with_jobs or work.has_model(last + 1):
        last += 1
    return last


def has_trained_models(work: WorkDir) -> bool:
    last = last_model_begun(work)
    return work.network(FINAL).exists() or any(0 < number <= last for number, _ in work.model_files())


def refuse_foreign_files(paths: Iterable[Path], ours: Container[Path] = ()) -> None:
    """`paths` are about to be written or deleted. Each must be absent, or one of `ours`."""
    for path in paths:
        if path not in ours and (path.exists() or path.is_symlink()):
            raise RnnlmError(
                f"{path}: this would be replaced, and rnnlm did not write it so; move it, or choose another folder."
            )


def _holds_anything(path: Path) -> bool:
    return path.exists() and not is_output_stream(path) and path.stat().st_size > 0


def check_replaceable(work: WorkDir, paths: Iterable[Path]) -> None:
    """For records and reports of `work`."""
    refuse_foreign_files(path for path in paths if _holds_anything(path) and not is_ours(work, path))


def check_room_to_train(work: WorkDir, num_iterations: int) -> None:
    """Refuses if a file of the user's has a name that a run of this length would write, the report's apart."""
    check_replaceable(work, [work.run_record, work.info, work.final_record, work.analysis])
    refuse_foreign_files(folder for folder in (work.logs, work.tasks) if not folder.is_dir())
    last = last_model_begun(work)
    numbered = work.model_files() + work.log_files() + work.task_files()
    refuse_foreign_files(path for number, path in sorted(numbered) if last < number <= num_iterations)
    if last == 0 and not was_trained_in(work):
        check_replaceable(work, [work.metrics])  # Later it is ours however damaged, and is made again.
        refuse_foreign_files([work.network(FINAL), work.embedding(FINAL), work.dev_log(0), work.dev_log(FINAL)])


def _files_of_run(work: WorkDir) -> list[Path]:
    """All but its reports, which can be made again."""
    named = [path for path in vars(work).values() if isinstance(path, Path) and path != work.path]
    folders = [work.config.path, work.splits.path, work.old_text.parent, *filter(Path.is_dir, named)]
    models = [*(path for _, path in work.model_files()), *work.path.glob("*final*.mat"), work.network(FINAL)]
    files = [*named, *models, work.path / "vectors.npy", *(path for folder in folders for path in folder.glob("*"))]
    return [path for path in files if path not in (work.report, work.report_json, work.report_page)]


def check_named_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """`check_outputs`, for files that the user names. Nor may one be a file of any model or run."""
    outputs = list(outputs)
    check_outputs(outputs, inputs)
    for path in outputs:
        if path is not None and path.is_file():
            for work in map(WorkDir, path.resolve().parents[:2]):
                if work.config.words.exists() and path.resolve() in _files_of_run(work):
                    raise RnnlmError(f"{path}: the model in {work.path} needs this file; name another for the output.")
