"""Opening the model that a folder offers for use, whoever wrote the folder."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.settings import write_settings
from rnnlm.formats.symbols import usual_unknown_word
from rnnlm.formats.vosk import VoskDir, read_rnnlm_vocabulary
from rnnlm.model.storage import Model, load_model
from rnnlm.options.declaration import parse_settings, read_settings_file
from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.text import TextOptions
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import load_unknown_word, load_vocabulary, load_word_features
from rnnlm.workdir.layout import FINAL, ConfigDir, ModelName, WorkDir


def _vosk_dir(path: Path) -> VoskDir | None:
    if not WorkDir(path).config.words.exists():
        for vosk in (VoskDir(path), VoskDir(path.resolve().parent)):
            if vosk.exists and (vosk.path == path or vosk.rnnlm == path.resolve()):
                return vosk
    return None


def model_folder(path: Path) -> WorkDir:
    """Where the files are of the model that `path` offers."""
    return WorkDir(vosk.rnnlm if (vosk := _vosk_dir(path)) else path)


def write_text_conf(config: ConfigDir, tokenizer: Tokenizer) -> None:
    """How the model reads text, where that is not just as it stands."""
    style = tokenizer.style
    kept = {"reverse": tokenizer.reverse, "lowercase": style.lowercase, "clean_text": style.clean_text}
    if any(kept.values()):
        write_settings(config.text_conf, {name: "true" for name, is_on in kept.items() if is_on})
    else:
        config.text_conf.unlink(missing_ok=True)


def load_tokenizer(work: WorkDir) -> Tokenizer:
    vocabulary, conf = load_vocabulary(work), work.config.text_conf
    how = parse_settings(PrepareOptions, read_settings_file(PrepareOptions, conf) if conf.exists() else {})
    style = TextOptions(lowercase=how.lowercase, clean_text=how.clean_text)
    return Tokenizer(vocabulary, load_unknown_word(work.config, vocabulary), how.reverse, style)


def _load_vosk_model(vosk: VoskDir) -> tuple[Model, Tokenizer]:
    # The folder names its files as a working directory does.
    work = WorkDir(vosk.rnnlm)
    if not work.network(FINAL).exists():
        raise RnnlmError(f"{vosk.path}: this Vosk model has no RNNLM; add one with rnnlm export-vosk.")
    size = len(load_word_features(work))
    vocabulary = read_rnnlm_vocabulary(vosk, size)
    unknown = load_unknown_word(ConfigDir(vosk.rnnlm), vocabulary) or usual_unknown_word(vocabulary.words)
    return load_model(work, FINAL, num_words=size), Tokenizer(vocabulary, unknown)


def load_final_model(path: Path, name: ModelName = FINAL) -> tuple[Model, Tokenizer]:
    """`path` is a working directory, a Vosk model, or the `rnnlm` folder in one."""
    if vosk := _vosk_dir(path):
        return _load_vosk_model(vosk)
    work = WorkDir(path)
    if not work.network(name).exists():
        raise RnnlmError(f"{path}: there is no {work.network(name).name}; train a model here first.")
    return load_model(work, name), load_tokenizer(work)
