"""The folder that `average_rnnlm.sh` leaves beside a working directory."""

import filecmp
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import FINAL, WorkDir


def write_averaged_folder(work: WorkDir, model: Model) -> None:
    """All is written aside first, so an earlier average stays usable until the new one is whole."""
    out = WorkDir(Path(f"{work.path}_averaged"))
    if out.model_files() or out.preparation.exists() or out.vocabulary_record.exists():
        raise RnnlmError(f"{out.path}: it holds another model; move it away, since the average goes there.")
    out.path.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rnnlm-average-", dir=out.path) as temporary:
        staged = WorkDir(Path(temporary))
        _write_files(work, staged, model)
        names = [path.relative_to(staged.path) for path in staged.path.rglob("*") if path.is_file()]
        if not _is_earlier_average(out, work):
            _refuse_to_replace([out.word_feats, *(out.path / name for name in names)])
        if not staged.has_features:
            out.word_feats.unlink(missing_ok=True)
        # The vocabulary is first, since it marks the folder as ours, and the network last, since it makes it usable.
        first, last = out.config.words.relative_to(out.path), out.network(FINAL).relative_to(out.path)
        others = [name for name in names if name not in (first, last)]
        for name in (first, *others, last):
            (out.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staged.path / name).replace(out.path / name)


def _write_files(work: WorkDir, out: WorkDir, model: Model) -> None:
    shutil.copytree(work.config.path, out.config.path)
    if work.info.exists():
        shutil.copyfile(work.info, out.info)
    if work.has_features:
        shutil.copyfile(work.word_feats, out.word_feats)
    write_lines(out.special_symbol_opts, [load_vocabulary(work).special.options_line()])
    save_model(out, FINAL, replace(model, nnet=in_test_mode(model.nnet)))


def _is_earlier_average(out: WorkDir, work: WorkDir) -> bool:
    """Kaldi's script leaves no record, so such a folder is known by its copy of the vocabulary."""
    return out.config.words.is_file() and filecmp.cmp(out.config.words, work.config.words, shallow=False)


def _refuse_to_replace(paths: list[Path]) -> None:
    for path in sorted(paths):
        if path.exists():
            raise RnnlmError(f"{path}: it is not from an earlier average of this model; move its folder away.")
