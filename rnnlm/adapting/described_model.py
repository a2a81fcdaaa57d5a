"""A model with the files that tell how it was made, read from any folder and written to a new one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.output import check_output_folder, check_outputs
from rnnlm.formats.files.text import read_lines
from rnnlm.formats.kaldi.sparse_rows import exactly, sparse_row_lines
from rnnlm.model.final_model import load_final_model, model_files, model_folder
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.text.features import Feature, feature_lines, read_features
from rnnlm.text.storage import files_in_use, save_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import read_unigram_probs, unigram_lines
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.owned_folder import OwnedFolder
from rnnlm.workdir.ownership import is_ours, refuse_foreign_files
from rnnlm.workdir.records import write_record


@dataclass(frozen=True)
class DescribedModel:
    """What its folder does not tell is None."""

    model: Model
    tokenizer: Tokenizer
    definitions: list[Feature] | None
    unigram: list[float] | None
    xconfig: list[str] | None


def load_described_model(path: Path) -> DescribedModel:
    model, tokenizer = load_final_model(path)
    folder = model_folder(path)
    definitions = unigram = xconfig = None
    if model.features is not None and folder.config.features.exists():
        definitions = read_features(folder.config.features)
        if len(definitions) != len(model.table):
            raise RnnlmError(
                f"{folder.config.features}: it defines {len(definitions)} features but the model has "
                f"{len(model.table)}; restore the file, or remove it."
            )
        if folder.unigram_probs.exists():
            unigram = read_unigram_probs(folder.unigram_probs, model.num_words)
    if folder.config.xconfig.exists():
        xconfig = [line for _, line in read_lines(folder.config.xconfig)]
    return DescribedModel(model, tokenizer, definitions, unigram, xconfig)


def write_description(work: WorkDir, described: DescribedModel) -> None:
    """All but the network and the embedding. What the model lacks is removed."""
    for path in (work.config.features, work.config.xconfig, work.unigram_probs, work.word_feats):
        path.unlink(missing_ok=True)
    save_tokenizer(work.config, described.tokenizer)
    write_lines(work.special_symbol_opts, [described.tokenizer.vocabulary.special.options_line()])
    if described.definitions:
        write_lines(work.config.features, feature_lines(described.definitions))
    if described.xconfig:
        write_lines(work.config.xconfig, described.xconfig)
    if described.unigram:
        write_lines(work.unigram_probs, unigram_lines(described.unigram))
    if described.model.features is not None:
        write_lines(work.word_feats, sparse_row_lines(described.model.features.rows(), exactly))


def _older_final_model(work: WorkDir) -> list[Path]:
    if not work.vocabulary_record.exists():
        return []
    config = [*files_in_use(work.config), work.config.features, work.config.xconfig, work.config.data_weights]
    model = [work.network(FINAL), *(work.embedding(FINAL, features) for features in (True, False))]
    return [*config, *model, work.special_symbol_opts, work.unigram_probs, work.word_feats, work.vocabulary_record]


def check_apart(old: Path, work: WorkDir) -> None:
    if work.path.resolve() in (model_folder(old).path.resolve(), old.resolve()):
        raise RnnlmError(
            f"{work.path}: this is the old model's own folder, which is never changed; choose another DIR."
        )


def folder_for_final_model(old: Path, work: WorkDir, other_inputs: Iterable[Path | None] = ()) -> OwnedFolder:
    """Only a model that was itself written by `writing_final_model` is replaced."""
    check_output_folder(work.path, "the new model")
    check_apart(old, work)
    folder = OwnedFolder(work.path, "changed vocabulary", work.network(FINAL), partial(_older_final_model, work))
    ours = folder.our_files()
    if work.model_files() or work.preparation.exists() or (work.network(FINAL).exists() and not ours):
        raise RnnlmError(f"{work.path}: it holds another model; choose another DIR.")
    read_by_loading = [*files_in_use(work.config), work.word_feats, work.network(FINAL)]
    read_by_loading += [work.embedding(FINAL, features) for features in (True, False)]
    refuse_foreign_files(read_by_loading, ours)
    check_outputs({*read_by_loading, *ours}, [*model_files(old), *other_inputs])
    return folder


@contextmanager
def writing_final_model(old: Path, folder: OwnedFolder, described: DescribedModel) -> Iterator[WorkDir]:
    """A directory that only offers a model. The caller may add files to it."""
    with folder.replacing() as aside:
        new, work = WorkDir(aside), WorkDir(folder.path)
        write_description(new, described)
        save_model(new, FINAL, replace(described.model, nnet=in_test_mode(described.model.nnet)))
        write_record(new.vocabulary_record, {"from": str(old)})
        yield new
        for report in (work.analysis, work.report, work.report_json, work.report_page):
            if is_ours(work, report):
                report.unlink()
