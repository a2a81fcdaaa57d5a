"""`prepare.json`: what a directory was prepared from, so that preparing again cannot spoil a trained run."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.model.final_model import model_folder
from rnnlm.options.declaration import Settings, as_text, declared_options, flag
from rnnlm.options.preparing import PrepareOptions
from rnnlm.text.corpus import find_corpora
from rnnlm.workdir.layout import FINAL, ConfigDir, WorkDir
from rnnlm.workdir.records import checksum, read_record, write_record

_NOT_STORED = ("stage", "overwrite")


def describe_sources(text: Path, options: PrepareOptions) -> dict[str, str]:
    """All that the result depends on, by a name for messages. Files count by their content, not by their path."""
    files = {"the text": text}
    if text.is_dir():
        files = {f"the corpus {name}": path for name, path in find_corpora(text).files.items()}
    if options.config_dir:
        config = ConfigDir(options.config_dir)
        files |= {
            path.name: path for path in (config.words, config.oov, config.data_weights, config.features, config.xconfig)
        }
    elif text.is_dir():
        files["the data weights"] = ConfigDir(text).data_weights
    if options.init_from:
        old = model_folder(options.init_from)
        files |= {"the old network": old.network(FINAL), "the old embedding": old.embedding(FINAL)}
    sources = {flag("preset"): as_text(options.preset_name)}
    for name, declared in declared_options(PrepareOptions).items():
        if (value := getattr(options, name)) != declared.default and name not in (*_NOT_STORED, "preset"):
            if declared.kind is Path:
                files[declared.flag] = value
            else:
                sources[declared.flag] = as_text(value)
    return sources | {name: checksum(path) for name, path in files.items() if path.is_file()}


def record_preparation(work: WorkDir, settings: Settings, sources: dict[str, str], is_complete: bool) -> None:
    stored = {name: text for name, text in settings.items() if name not in _NOT_STORED}
    write_record(work.preparation, {"settings": stored, "sources": sources, "complete": is_complete})


def stored_settings(work: WorkDir) -> Settings:
    return (read_record(work.preparation) or {}).get("settings", {})


def is_half_prepared(work: WorkDir) -> bool:
    return not (read_record(work.preparation) or {}).get("complete", True)


def is_prepared_from(work: WorkDir, sources: dict[str, str], insist: bool) -> bool:
    """For a directory that has trained models. With `insist`, other sources are an error."""
    record = read_record(work.preparation)
    old = record["sources"] if record else {}
    changed = [name for name in old | sources if old.get(name) != sources.get(name)]
    if changed and insist:
        reason = f" and {changed[0]} has changed since" if record else ""
        raise RnnlmError(f"{work.path}: it has trained models{reason}; choose another DIR, or add --overwrite true.")
    return not changed
