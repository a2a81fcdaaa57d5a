"""Opening the model that a folder offers for use, whoever wrote the folder."""

import logging
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import usual_unknown_word
from rnnlm.formats.vosk import VoskDir, checksum_file, read_rnnlm_vocabulary, symbols_file
from rnnlm.model.slim import SlimDir, load_slim_model
from rnnlm.model.storage import Model, load_model
from rnnlm.text.storage import load_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import load_unknown_word, load_word_features
from rnnlm.workdir.layout import FINAL, ConfigDir, ModelName, WorkDir
from rnnlm.workdir.owned_folder import finish_replacing
from rnnlm.workdir.records import best_model_so_far

_log = logging.getLogger(__name__)


def pretrained_name(path: Path) -> str | None:
    """The name or the folder after `hf:`, if that is how the model is given."""
    return str(path).removeprefix("hf:") if str(path).startswith("hf:") and not path.exists() else None


def _vosk_dir(path: Path) -> VoskDir | None:
    """The Vosk model that `path` is, or whose `rnnlm` folder it is."""
    if WorkDir(path).config.words.exists():
        return None
    if VoskDir(path).exists:
        return VoskDir(path)
    parent = VoskDir(path.resolve().parent)
    return parent if parent.exists and parent.rnnlm == path.resolve() else None


def model_folder(path: Path) -> WorkDir:
    """Where the files are of the model that `path` offers."""
    vosk = _vosk_dir(path)
    return WorkDir(vosk.rnnlm if vosk else path)


def _offered_model(work: WorkDir) -> ModelName | None:
    """The final model, or else the best so far of a run that has stopped or is still going."""
    if work.network(FINAL).exists():
        return FINAL
    best = best_model_so_far(work)
    return best.iteration if best else None


def model_weight_files(path: Path) -> tuple[Path, Path]:
    """The network and the embedding of the model that `path` offers."""
    slim = SlimDir(path)
    if slim.exists:
        return slim.network, slim.vectors
    work = model_folder(path)
    name = _offered_model(work)
    if name is None:
        name = FINAL
    return work.network(name), work.embedding(name)


def model_files(path: Path) -> list[Path]:
    """All that loading the model at `path` may read, whether or not it exists."""
    if not path.is_dir():
        return [path]
    work, vosk = model_folder(path), _vosk_dir(path)
    files = [*model_weight_files(path), work.word_feats, work.metrics, *SlimDir(work.path).files()]
    if vosk:
        files += [vosk.words, vosk.graph, symbols_file(vosk.rnnlm), checksum_file(vosk.rnnlm)]
    return files


def _load_vosk_model(vosk: VoskDir) -> tuple[Model, Tokenizer]:
    # The folder names its files as a working directory does.
    work = WorkDir(vosk.rnnlm)
    if not work.network(FINAL).exists():
        raise RnnlmError(f"{vosk.path}: this Vosk model has no RNNLM; add one with rnnlm export-vosk.")
    size = len(load_word_features(work))
    vocabulary = read_rnnlm_vocabulary(vosk, size)
    unknown = load_unknown_word(ConfigDir(vosk.rnnlm), vocabulary) or usual_unknown_word(vocabulary.words)
    return load_model(work, FINAL, num_words=size), Tokenizer(vocabulary, unknown)


def _load_from_work_dir(work: WorkDir, name: ModelName) -> tuple[Model, Tokenizer]:
    if name == FINAL:
        offered = _offered_model(work)
        if offered is not None and offered != FINAL:
            _log.warning("%s: its training has not finished, so model %s is used, the best so far.", work.path, offered)
            name = offered
    if not work.network(name).exists():
        raise RnnlmError(f"{work.path}: there is no {work.network(name).name}; train a model here first.")
    return load_model(work, name), load_tokenizer(work.config)


def load_final_model(path: Path, name: ModelName = FINAL) -> tuple[Model, Tokenizer]:
    """`path` is a working directory, a slim model, a Vosk model, or the `rnnlm` folder in one."""
    if pretrained_name(path):
        raise RnnlmError(f"{path}: a pretrained model only scores text and n-best lists; give a model of rnnlm train.")
    if not path.exists():
        raise RnnlmError(f"{path}: there is no such folder; check the path, or train a model here first.")
    if not path.is_dir():
        raise RnnlmError(f"{path}: this is a file; give the folder that holds the model.")
    finish_replacing(path)
    if SlimDir(path).exists:
        return load_slim_model(SlimDir(path))
    vosk = _vosk_dir(path)
    return _load_vosk_model(vosk) if vosk else _load_from_work_dir(WorkDir(path), name)
