"""`rnnlm export`: writing a slim model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.export.exporter import export, probe_sentences
from rnnlm.formats.output import check_output_folder, check_outputs
from rnnlm.model.final_model import load_final_model, model_files, model_folder
from rnnlm.model.slim import SlimDir, load_slim_model, save_slim_model
from rnnlm.model.storage import Model
from rnnlm.scoring.scorer import Scorer
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Tokenizer


def _probe_scores(model: Model, tokenizer: Tokenizer) -> Floats:
    special = tokenizer.vocabulary.special
    text = Split.of(probe_sentences(list(range(1, model.num_words))), special.eos)
    return Scorer(model, special).score(text, normalize=False).raw


def _with_row_for_every_word(model: Model, tokenizer: Tokenizer) -> Model:
    """A Vosk model may have none for `<brk>`. It is never predicted, and nor is `<s>`, whose vector it takes."""
    vectors, vocabulary = model.word_vectors(), tokenizer.vocabulary
    missing = np.full(len(vocabulary) - len(vectors), vocabulary.special.bos)
    return Model(model.nnet, np.concatenate([vectors, vectors[missing]]), None)


@dataclass(frozen=True)
class SlimExporter:
    model: Model
    tokenizer: Tokenizer
    target: SlimDir
    tolerance: float = 1e-4

    def write(self, folder: Path) -> None:
        save_slim_model(SlimDir(folder), self.model, self.tokenizer)

    def score_difference(self, folder: Path) -> float:
        written = _probe_scores(*load_slim_model(SlimDir(folder)))
        return float(np.abs(written - _probe_scores(self.model, self.tokenizer)).max())

    def install(self, folder: Path) -> None:
        """The record goes first and comes back last, so a kill leaves no mixture of two models that would load."""
        self.target.record.unlink(missing_ok=True)
        self.target.config.path.mkdir(exist_ok=True)
        for written, path in zip(SlimDir(folder).files(), self.target.files()):
            if written.exists():
                written.replace(path)
            else:
                path.unlink(missing_ok=True)


def _check_target(source: Path, target: SlimDir) -> None:
    check_output_folder(target.path, "the slim model")
    if target.path.resolve() in (source.resolve(), model_folder(source).path.resolve()):
        raise RnnlmError(f"{target.path}: this is the model's own folder; choose another OUT_DIR.")
    if not target.exists:
        for path in target.files():
            if path.exists():
                raise RnnlmError(f"{path}: this file is not of a slim model, so it is kept; choose another OUT_DIR.")
    check_outputs(target.files(), model_files(source))


def export_slim(source: Path, out: Path) -> int:
    """Returns the size of the files in bytes."""
    target = SlimDir(out)
    _check_target(source, target)
    model, tokenizer = load_final_model(source)
    export(SlimExporter(_with_row_for_every_word(model, tokenizer), tokenizer, target), workspace=out)
    return sum(path.stat().st_size for path in target.files() if path.exists())
