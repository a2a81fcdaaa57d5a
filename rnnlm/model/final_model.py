"""Opening the model that a folder offers for use, whoever wrote the folder."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.model.storage import Model, load_model
from rnnlm.model.vosk import VoskDir, load_vosk_model
from rnnlm.text.vocabulary import Encoder
from rnnlm.workdir.inputs import is_backward, load_unknown_word, load_vocabulary
from rnnlm.workdir.layout import FINAL, WorkDir


def load_final_model(path: Path) -> tuple[Model, Encoder]:
    """`path` is a working directory, a Vosk model, or the `rnnlm` folder in one."""
    work = WorkDir(path)
    if not work.config.words.exists():
        for vosk in (VoskDir(path), VoskDir(path.resolve().parent)):
            if vosk.exists and (vosk.path == path or vosk.rnnlm == path.resolve()):
                return load_vosk_model(vosk)
    if not work.network(FINAL).exists():
        raise RnnlmError(f"{path}: there is no {work.network(FINAL).name}; train a model here first.")
    vocabulary = load_vocabulary(work)
    return load_model(work, FINAL), Encoder(vocabulary, load_unknown_word(work.config, vocabulary), is_backward(work))
