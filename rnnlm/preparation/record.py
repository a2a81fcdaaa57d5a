"""`prepare.json`: what a directory was prepared from, so that preparing again cannot spoil a trained run."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

from rnnlm.formats.files.encoding import to_bytes
from rnnlm.model.final_model import model_weight_files
from rnnlm.options.declaration import Settings, as_text, declared_options, flag
from rnnlm.options.preparing import PrepareOptions
from rnnlm.text.corpus import find_corpora
from rnnlm.text.vocabulary import read_decoder_symbols
from rnnlm.workdir.layout import ConfigDir, WorkDir
from rnnlm.workdir.records import checksum, read_typed_record, write_typed_record

NUM_STAGES = 7
VOCABULARY_STAGE = 2  # the first whose files training reads
NOT_STORED = ("stage", "overwrite")
_DATA_WEIGHTS = "the data weights"
# The first stage that reads each source. All the others, the text among them, are read from stage 0 on.
_SOURCES_BY_STAGE = {
    1: (_DATA_WEIGHTS, "--data-weights", "data_weights.txt", "--old-share"),
    2: (
        *("--vocab", "--max-vocab", "--min-count", "--unk-word", "words.txt", "oov.txt"),
        *("--tokens", "--bpe-model", "--space-characters", "--units", "--num-units", "--reverse"),
    ),
    3: ("--preset", "--features", "features.txt"),
    4: ("--words-per-split", "--for-gpu"),
    5: ("--dim", "--num-epochs", "--budget", "--xconfig", "xconfig", "--seed"),
    6: ("--sampling", "--unigram-factor"),
}


@dataclass(frozen=True)
class PrepareRecord:
    settings: Settings = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # as `describe_sources` gives them
    complete: bool = True  # False while the files that training reads do not belong together
    # The first release wrote neither of these.
    stages_done: int | None = None  # how many of the stages have left files made from `sources`
    files: list[str] | None = None  # those that are ours to replace, relative to the directory

    def changes(self, sources: dict[str, str]) -> list[str]:
        """The names of the sources that differ from those recorded."""
        return [name for name in self.sources | sources if self.sources.get(name) != sources.get(name)]

    @property
    def num_stages_done(self) -> int:
        if not self.sources:
            return 0
        if self.stages_done is not None:
            return self.stages_done
        return NUM_STAGES if self.complete else VOCABULARY_STAGE  # The first release wrote the record after counting.

    def first_stale_stage(self, sources: dict[str, str]) -> int:
        """The first whose files are missing or would now come out otherwise."""
        return min([self.num_stages_done, *map(_first_stage_reading, self.changes(sources))])


def _first_stage_reading(source: str) -> int:
    return next((stage for stage, sources in _SOURCES_BY_STAGE.items() if source in sources), 0)


def only_changes_batches(changes: list[str]) -> bool:
    """Other splits, or another sampling LM, leave a trained model as usable as it was."""
    return set(changes) <= {*_SOURCES_BY_STAGE[4], *_SOURCES_BY_STAGE[6]}


def read_prepare_record(work: WorkDir) -> PrepareRecord | None:
    return read_typed_record(work.preparation, PrepareRecord)


def write_prepare_record(work: WorkDir, record: PrepareRecord) -> None:
    write_typed_record(work.preparation, record)


def is_half_prepared(work: WorkDir) -> bool:
    record = read_prepare_record(work)
    return record is not None and not record.complete


def describe_sources(text: Path, options: PrepareOptions) -> dict[str, str]:
    """All that the result depends on, by a name for messages. Files count by their content, not by their path."""
    files = _source_files(text, options)
    sources = {flag("preset"): as_text(options.preset_name)}
    for name, declared in declared_options(PrepareOptions).items():
        value = getattr(options, name)
        if value == declared.default or name in (*NOT_STORED, "preset"):
            continue
        if declared.kind is Path:
            files[declared.flag] = value
        else:
            sources[declared.flag] = as_text(value)
    if options.vocab and options.vocab.is_dir():
        words = "\n".join(read_decoder_symbols(options.vocab))
        sources[flag("vocab")] = f"{zlib.crc32(to_bytes(words)):08x}"
    return sources | {name: checksum(path) for name, path in files.items() if path.is_file()}


def _source_files(text: Path, options: PrepareOptions) -> dict[str, Path]:
    """Apart from those that an option names. Some may not exist."""
    files = {"the text": text}
    if text.is_dir():
        files = {f"the corpus {name}": path for name, path in find_corpora(text).files.items()}
    if options.config_dir:
        config = ConfigDir(options.config_dir)
        for path in (config.words, config.oov, config.data_weights, config.features, config.xconfig):
            files[path.name] = path
    elif text.is_dir():
        files[_DATA_WEIGHTS] = ConfigDir(text).data_weights
    if options.init_from:
        files["the old network"], files["the old embedding"] = model_weight_files(options.init_from)
    return files
