"""A model with the files that tell how it was made, read from any folder and written to a new one."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.output import check_output_folder, check_outputs
from rnnlm.formats.sparse_rows import exactly, sparse_row_lines
from rnnlm.formats.text_file import read_lines
from rnnlm.model.final_model import load_final_model, model_files, model_folder
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.text.features import Feature, feature_lines, read_features
from rnnlm.text.storage import save_tokenizer, tokenizer_files
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import read_unigram_probs, unigram_lines
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import locked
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


def _files_of_final_model(work: WorkDir) -> list[Path]:
    """All that `write_final_model` may write, with the network last."""
    config = [*tokenizer_files(work.config), work.config.features, work.config.xconfig]
    embeddings = [work.embedding(FINAL, features=True), work.embedding(FINAL, features=False)]
    return [*config, work.special_symbol_opts, work.unigram_probs, work.word_feats, *embeddings, work.network(FINAL)]


def check_apart(old: Path, work: WorkDir) -> None:
    if work.path.resolve() in (model_folder(old).path.resolve(), old.resolve()):
        raise RnnlmError(
            f"{work.path}: this is the old model's own folder, which is never changed; choose another DIR."
        )


def check_room_for_final_model(old: Path, work: WorkDir, other_inputs: Iterable[Path | None] = ()) -> None:
    """Only a model that was itself written by `write_final_model` is replaced."""
    check_output_folder(work.path, "the new model")
    check_apart(old, work)
    is_replaceable = work.vocabulary_record.exists()
    if work.model_files() or work.preparation.exists() or (work.network(FINAL).exists() and not is_replaceable):
        raise RnnlmError(f"{work.path}: it holds another model; choose another DIR.")
    if not is_replaceable:
        refuse_foreign_files(_files_of_final_model(work))
    check_outputs(_files_of_final_model(work), [*model_files(old), *other_inputs])


def write_final_model(old: Path, work: WorkDir, described: DescribedModel) -> None:
    """A directory that only offers a model. An earlier one there stays until all the new files are written."""
    check_room_for_final_model(old, work)
    work.config.path.mkdir(parents=True, exist_ok=True)
    with locked(work), tempfile.TemporaryDirectory(prefix=".rnnlm-", dir=work.path) as temporary:
        new = WorkDir(Path(temporary))
        write_description(new, described)
        save_model(new, FINAL, replace(described.model, nnet=in_test_mode(described.model.nnet)))
        write_record(work.vocabulary_record, {"from": str(old)})
        # The network goes first and comes last, so that a kill leaves no mixture of two models that could be used.
        work.network(FINAL).unlink(missing_ok=True)
        for report in (work.analysis, work.report, work.report_json, work.report_page):
            if is_ours(work, report):
                report.unlink()
        for source, target in zip(_files_of_final_model(new), _files_of_final_model(work)):
            if source.exists():
                source.replace(target)
            else:
                target.unlink(missing_ok=True)
