"""`rnnlm export`: writing a slim model."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.export.exporter import probe_sentences, write_checked
from rnnlm.formats.files.output import check_output_folder, check_outputs
from rnnlm.model.final_model import load_final_model, model_files, model_folder
from rnnlm.model.slim import SlimDir, load_slim_model, save_slim_model
from rnnlm.model.storage import Model
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.text.splits import Split
from rnnlm.text.storage import files_in_use
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.owned_folder import OwnedFolder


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
    tolerance: float = 1e-4

    def write(self, folder: Path) -> None:
        save_slim_model(SlimDir(folder), self.model, self.tokenizer)

    def score_difference(self, folder: Path) -> float:
        written = _probe_scores(*load_slim_model(SlimDir(folder)))
        return float(np.abs(written - _probe_scores(self.model, self.tokenizer)).max())


def _older_slim_model(slim: SlimDir) -> list[Path]:
    return [slim.record, slim.network, slim.vectors, *files_in_use(slim.config)] if slim.record.exists() else []


def export_slim(source: Path, out: Path) -> int:
    """Returns the size of the files in bytes."""
    target = SlimDir(out)
    check_output_folder(out, "the slim model")
    if out.resolve() in (source.resolve(), model_folder(source).path.resolve()):
        raise RnnlmError(f"{out}: this is the model's own folder; choose another OUT_DIR.")
    check_outputs(target.files(), model_files(source))
    folder = OwnedFolder(out, "slim model", target.record, partial(_older_slim_model, target))
    folder.check_room([target.record, target.network, target.vectors, *files_in_use(target.config)])
    model, tokenizer = load_final_model(source)
    with folder.replacing() as new:
        write_checked(SlimExporter(_with_row_for_every_word(model, tokenizer), tokenizer), new)
        return sum(path.stat().st_size for path in SlimDir(new).files() if path.exists())
