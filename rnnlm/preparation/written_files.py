"""The files that preparing writes. It replaces no others, since DIR may be a folder that holds the user's own."""

from dataclasses import replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.preparation.config_folder import is_same_file
from rnnlm.preparation.context import OLD_CORPUS, Preparation
from rnnlm.preparation.record import PrepareRecord, read_prepare_record, write_prepare_record
from rnnlm.text.corpus import DEV, corpus_files, corpus_name
from rnnlm.text.counts import read_data_weights
from rnnlm.text.split_writer import check_splits_are_ours
from rnnlm.text.storage import tokenizer_files
from rnnlm.workdir.layout import FINAL, WorkDir, counts_file
from rnnlm.workdir.ownership import refuse_foreign_files


def was_prepared_without_a_record(work: WorkDir) -> bool:
    """By Kaldi's own script, for instance."""
    return work.special_symbol_opts.exists() and work.config.words.exists()


def claim_files(preparation: Preparation, record: PrepareRecord | None) -> list[str]:
    """All that will be ours to replace, by their names in the record. Another's file in the way is an error."""
    work = preparation.work
    ours = _our_files(work, record)
    if preparation.has_config_in_place:  # which may be a copy of another directory's
        ours |= {work.config.text_conf, work.config.rare_words, work.config.letter_counts, work.config.known_words}
    left = _left_as_they_are(preparation)
    targets = [path for path in _targets(preparation) if path not in left]
    for path in targets:
        if is_same_file(preparation.source, path):
            raise RnnlmError(f"{path}: preparing would overwrite the text in it; choose another DIR.")
    refuse_foreign_files(targets, ours)
    if work.special_symbol_opts not in ours:  # Nothing was prepared here, so nothing was trained.
        refuse_foreign_files([work.network(FINAL)])
    check_splits_are_ours(work.splits)
    return sorted(path.relative_to(work.path).as_posix() for path in ours.union(targets))


def release_unwritten_files(work: WorkDir) -> None:
    """So that a file that the user later gives one of the claimed names is not taken for ours."""
    record = read_prepare_record(work)
    if record and record.files:
        written = [name for name in record.files if (work.path / name).exists()]
        write_prepare_record(work, replace(record, files=written))


def _files_with_fixed_names(work: WorkDir) -> list[Path]:
    config = work.config
    return [
        *tokenizer_files(config),
        *(config.data_weights, config.features, config.xconfig, config.train_conf, config.budget_conf),
        *(work.special_symbol_opts, work.unigram_probs, work.word_feats, work.sampling_lm),
        *(work.splits.num_splits, work.splits.num_repeats, work.old_pool, work.old_lines_per_split),
        *(work.network(0), work.embedding(0, features=True), work.embedding(0, features=False)),
    ]


def _targets(preparation: Preparation) -> list[Path]:
    """What may be written or deleted, apart from the splits."""
    work, source = preparation.work, preparation.source
    targets = _files_with_fixed_names(work)
    if source.is_dir():
        names = list(preparation.given_text.files)
    else:
        names = [corpus_name(source), DEV]
        # Any other text in that folder would be taken for a corpus.
        targets += [*(work.held_out / f"{name}.txt" for name in names), *corpus_files(work.held_out)]
    if preparation.options.old_share:
        names.append(OLD_CORPUS)
        targets.append(work.old_text)
    return targets + [counts_file(work.counts, name) for name in names]


def _left_as_they_are(preparation: Preparation) -> set[Path]:
    """The user's inputs that already lie where their copies would go."""
    config, options = preparation.work.config, preparation.options
    left = set()
    if is_same_file(preparation.xconfig, config.xconfig):
        left.add(config.xconfig)
    if is_same_file(options.data_weights, config.data_weights) and not options.old_share:
        left.add(config.data_weights)
    if preparation.keeps_its_models:
        left.add(config.train_conf)
    if preparation.has_config_in_place:
        left |= {config.words, config.oov}
        if config.features.exists():
            left.add(config.features)
        if not options.data_weights:
            left.add(config.data_weights)
        if not options.preset_name:
            left.add(config.train_conf)
    return left


def _our_files(work: WorkDir, record: PrepareRecord | None) -> set[Path]:
    if record and record.files is not None:
        return {work.path / name for name in record.files}
    if not (record or was_prepared_without_a_record(work)):
        return set()
    # Neither Kaldi nor the first release listed its files, but the weights name the corpora.
    names = [DEV]
    if work.config.data_weights.exists():
        names += read_data_weights(work.config.data_weights)
    held_out = [work.held_out / f"{name}.txt" for name in names if counts_file(work.counts, name).exists()]
    return {*_files_with_fixed_names(work), work.old_text, *held_out, *work.counts.glob("*.counts")}
