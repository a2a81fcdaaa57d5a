"""The folder that `average_rnnlm.sh` leaves beside a working directory."""

import filecmp
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.owned_folder import OwnedFolder


def write_averaged_folder(work: WorkDir, model: Model) -> None:
    out = WorkDir(Path(f"{work.path}_averaged"))
    if out.model_files() or out.preparation.exists() or out.vocabulary_record.exists():
        raise RnnlmError(f"{out.path}: it holds another model; move it away, since the average goes there.")
    folder = OwnedFolder(out.path, "average", out.network(FINAL), partial(_older_average, out, work))
    folder.check_room([out.word_feats])  # which loading would read, even where the average has none
    with folder.replacing() as new:
        _write_files(work, WorkDir(new), model)


def _write_files(work: WorkDir, out: WorkDir, model: Model) -> None:
    shutil.copytree(work.config.path, out.config.path)
    if work.info.exists():
        shutil.copyfile(work.info, out.info)
    if work.has_features:
        shutil.copyfile(work.word_feats, out.word_feats)
    write_lines(out.special_symbol_opts, [load_vocabulary(work).special.options_line()])
    save_model(out, FINAL, replace(model, nnet=in_test_mode(model.nnet)))


def _older_average(out: WorkDir, work: WorkDir) -> list[Path]:
    """Kaldi's script leaves no record, so such a folder is known by its copy of the vocabulary."""
    if not (out.config.words.is_file() and filecmp.cmp(out.config.words, work.config.words, shallow=False)):
        return []
    config = [out.config.path / path.name for path in work.config.path.iterdir() if path.is_file()]
    return [*config, out.info, out.word_feats, out.special_symbol_opts, out.network(FINAL), out.embedding(FINAL)]
